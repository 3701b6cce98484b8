package kv

import (
	"context"
	"errors"
	"time"

	"github.com/dgraph-io/badger/v4"

	"github.com/sjnode/sjnode/internal/diskfree"
	"github.com/sjnode/sjnode/internal/wake"
)

const (
	collectEvery = 10 * time.Minute
	// A store is compacted by force when it has had at most quietCommits since the last look,
	// and has deleted at least minDeleted rows and a quarter of those in its tables.
	quietCommits = 100
	minDeleted   = 10_000
	// flushKey is written only to be dropped, which is the one way to have badger flush its
	// memtable while it is open.
	flushKey = "\x00flush"
)

// collect gives back the space of deleted rows, until ctx ends.
func (d *disk) collect(ctx context.Context, every time.Duration) {
	for last := d.version.Load(); wake.Sleep(ctx, every, nil); last = d.version.Load() {
		if Room(d.dir) != nil {
			continue
		}
		// Each call rewrites one file. No value that Commit takes is large enough to be in one.
		var err error
		for err == nil && ctx.Err() == nil {
			err = d.db.RunValueLogGC(0.5)
		}
		if errors.Is(err, badger.ErrNoRewrite) {
			err = nil
		}
		if err == nil && d.version.Load()-last <= quietCommits && d.worthCompacting() {
			err = d.compact()
		}
		if err != nil {
			d.logger.Warn("cannot give back a database's unused space", "dir", d.dir, "error", err)
		}
	}
}

func (d *disk) worthCompacting() bool {
	var rows, bytes uint64
	for _, table := range d.db.Tables() {
		rows, bytes = rows+uint64(table.KeyCount), bytes+uint64(table.OnDiskSize)
	}
	free, err := diskfree.At(d.dir)
	return d.deleted.Load() >= max(minDeleted, rows/4) && (err != nil || free.Bytes > bytes+2*Reserve)
}

// compact is for a quiet store. Badger compacts only as writes fill its levels, and until then
// a deletion only adds to them.
func (d *disk) compact() error {
	if err := d.flush(); err != nil {
		return err
	}
	return d.db.Flatten(1)
}

func (d *disk) flush() error {
	d.committing.Lock() // badger refuses writes meanwhile
	defer d.committing.Unlock()
	d.deleted.Store(0)
	// Skipping versions lets the last commits' old rows go too. Reads under way begin again.
	version := d.version.Add(keptVersions + 1)
	d.db.SetDiscardTs(version - keptVersions)
	txn := d.db.NewTransactionAt(0, true)
	defer txn.Discard()
	if err := txn.SetEntry(summed([]byte(flushKey), []byte{})); err != nil {
		return err
	}
	if err := txn.CommitAt(version+1, nil); err != nil { // beyond what any read sees
		return err
	}
	return d.db.DropPrefix([]byte(flushKey))
}
