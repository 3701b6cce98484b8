package kv

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/options"
)

// Options say how to open a store on disk.
type Options struct {
	// Sync makes Commit return only once the writes are on the disk.
	Sync   bool
	Size   Size
	Logger *slog.Logger
}

// A Size is that of a store's memtable, of which a commit may take 15%. A store cannot be
// reopened with a smaller one.
type Size int

// The sizes, with the largest commit of each.
const (
	Large Size = iota // 9.6 MiB
	Small             // 1.2 MiB
)

var memtables = map[Size]int64{Large: 64 << 20, Small: 8 << 20}

// keptVersions is how many commits back a read may begin. One that finds itself further back
// begins again, since compaction may have dropped what it was to see.
const keptVersions = 16

// disk numbers its own commits. Left to itself, badger has every read wait for the commit that
// is under way, sync and all.
type disk struct {
	db         *badger.DB
	synced     bool
	committing sync.Mutex
	version    atomic.Uint64 // of the last commit that has ended
	deleted    atomic.Uint64 // rows, since the last forced compaction

	dir       string
	logger    *slog.Logger
	stop      context.CancelFunc
	collector sync.WaitGroup
}

// Open opens or creates the badger store in dir.
func Open(dir string, opts Options) (Store, error) {
	if opts.Logger == nil {
		opts.Logger = slog.New(slog.DiscardHandler)
	}
	if err := roomToOpen(dir); err != nil {
		return nil, err
	}
	if err := errors.Join(dropEmptyLogs(dir), checkOpenable(dir)); err != nil {
		return nil, err
	}
	db, err := badger.OpenManaged(badger.DefaultOptions(dir).
		WithLogger(badgerLogger{opts.Logger}).
		WithSyncWrites(opts.Sync).
		WithVerifyValueChecksum(true).
		WithValueThreshold(MaxValue + 1).
		WithValueLogFileSize(2 << 20). // it stays empty
		WithMemTableSize(memtables[opts.Size]).
		WithNumMemtables(2).
		// Most bytes are hashes and signatures, which do not compress. Plain blocks are read
		// where they are mapped, so the system's page cache is the only one.
		WithCompression(options.None).
		WithBlockCacheSize(0).
		// Each table that is being built takes twice its size, and badger keeps that for the next.
		WithBaseTableSize(4 << 20).
		WithBaseLevelSize(memtables[opts.Size] * 4).
		WithNumCompactors(2).
		WithDetectConflicts(false). // each key has one writer
		WithMetricsEnabled(false))
	if err != nil {
		return nil, fmt.Errorf("opening the database in %s: %w", dir, err)
	}
	ctx, stop := context.WithCancel(context.Background())
	d := &disk{db: db, synced: opts.Sync, dir: dir, logger: opts.Logger, stop: stop}
	d.version.Store(db.MaxVersion())
	d.collector.Go(func() { d.collect(ctx, collectEvery) })
	return d, nil
}

// dropEmptyLogs clears what badger would refuse to open. It sizes a log only after creating it, and
// empties one before removing it, so a crash can leave one with no bytes.
func dropEmptyLogs(dir string) (err error) {
	entries, _ := os.ReadDir(dir) // badger says what is wrong with that
	for _, entry := range entries {
		if kind := filepath.Ext(entry.Name()); kind == ".mem" || kind == ".vlog" {
			if info, statErr := entry.Info(); statErr == nil && info.Size() == 0 {
				err = errors.Join(err, os.Remove(filepath.Join(dir, entry.Name())))
			}
		}
	}
	return err
}

func (d *disk) recent(txn *badger.Txn) bool { return d.version.Load()-txn.ReadTs() <= keptVersions }

func (d *disk) Get(key string) (value []byte, err error) {
	defer survive(&err, new(false))
	for again := true; again; {
		txn := d.db.NewTransactionAt(d.version.Load(), false)
		var item *badger.Item
		if item, err = txn.Get([]byte(key)); err == nil {
			value, err = checkedValue(item)
		}
		again = !d.recent(txn)
		txn.Discard()
	}
	if errors.Is(err, badger.ErrKeyNotFound) {
		return nil, nil
	}
	return value, err
}

func (d *disk) Scan(prefix, from string, visit func(string, []byte) bool) (err error) {
	visiting := false
	defer survive(&err, &visiting)
	if d.db.IsClosed() { // an iterator would panic
		return badger.ErrDBClosed
	}
	txn := d.db.NewTransactionAt(d.version.Load(), false)
	defer txn.Discard()
	it := txn.NewIterator(badger.IteratorOptions{Prefix: []byte(prefix)}) // it holds its tables
	defer it.Close()
	if !d.recent(txn) {
		visiting = true
		return d.Scan(prefix, from, visit)
	}
	for it.Seek([]byte(prefix + from)); it.Valid(); it.Next() {
		value, err := checkedValue(it.Item())
		if visiting = true; err != nil || !visit(string(it.Item().Key()[len(prefix):]), value) {
			return err
		}
		visiting = false
	}
	return nil
}

func (d *disk) Commit(writes map[string][]byte) (err error) {
	if err := checkSizes(writes); err != nil {
		return err
	} else if d.db.IsClosed() {
		return badger.ErrDBClosed
	} else if err := Room(d.dir); err != nil {
		return err
	}
	txn := d.db.NewTransactionAt(0, true) // it reads nothing
	defer txn.Discard()
	for key, value := range writes {
		if value == nil {
			d.deleted.Add(1)
			err = txn.Delete([]byte(key))
		} else {
			err = txn.SetEntry(summed([]byte(key), value))
		}
		if err != nil {
			return err
		}
	}
	d.committing.Lock()
	defer d.committing.Unlock()
	err = txn.CommitAt(d.version.Load()+1, nil)
	if d.synced && err == nil {
		d.adviseJournal()
	}
	version := d.version.Add(1) // even after an error, since some of it may have been written
	d.db.SetDiscardTs(version - min(version, keptVersions))
	return err
}

func (d *disk) sync() error {
	if d.synced {
		return nil
	}
	return d.db.Sync()
}

// Close leaves the store as a crash would if there is no room to flush its memtable. It then
// stays locked until the process ends.
func (d *disk) Close() error {
	d.stop()
	d.collector.Wait()
	if err := Room(d.dir); err != nil {
		return err
	}
	d.committing.Lock()
	defer d.committing.Unlock()
	return d.db.Close()
}

type badgerLogger struct{ log *slog.Logger }

func line(format string, args []any) string { return strings.TrimSpace(fmt.Sprintf(format, args...)) }

func (l badgerLogger) Errorf(f string, args ...any)   { l.log.Error("badger: " + line(f, args)) }
func (l badgerLogger) Warningf(f string, args ...any) { l.log.Warn("badger: " + line(f, args)) }
func (l badgerLogger) Infof(string, ...any)           {}
func (l badgerLogger) Debugf(string, ...any)          {}
