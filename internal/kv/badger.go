package kv

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"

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

type disk struct{ db *badger.DB }

// Open opens or creates the badger store in dir.
func Open(dir string, opts Options) (Store, error) {
	if opts.Logger == nil {
		opts.Logger = slog.New(slog.DiscardHandler)
	}
	db, err := badger.Open(badger.DefaultOptions(dir).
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
		WithBaseTableSize(memtables[opts.Size] / 4).
		WithBaseLevelSize(memtables[opts.Size] * 4).
		WithNumCompactors(2).
		WithDetectConflicts(false). // each key has one writer
		WithMetricsEnabled(false))
	if err != nil {
		return nil, fmt.Errorf("opening the database in %s: %w", dir, err)
	}
	return disk{db}, nil
}

func (d disk) Get(key string) (value []byte, err error) {
	err = d.db.View(func(txn *badger.Txn) error {
		item, err := txn.Get([]byte(key))
		if err == nil {
			value, err = item.ValueCopy([]byte{}) // an empty value is not nil
		}
		return err
	})
	if errors.Is(err, badger.ErrKeyNotFound) {
		return nil, nil
	}
	return value, err
}

func (d disk) Scan(prefix, from string, visit func(string, []byte) bool) error {
	return d.db.View(func(txn *badger.Txn) error {
		it := txn.NewIterator(badger.IteratorOptions{Prefix: []byte(prefix)})
		defer it.Close()
		for it.Seek([]byte(prefix + from)); it.Valid(); it.Next() {
			value, err := it.Item().ValueCopy([]byte{})
			if err != nil || !visit(string(it.Item().Key()[len(prefix):]), value) {
				return err
			}
		}
		return nil
	})
}

func (d disk) Commit(writes map[string][]byte) error {
	if err := checkSizes(writes); err != nil {
		return err
	}
	return d.db.Update(func(txn *badger.Txn) (err error) {
		for key, value := range writes {
			if value == nil {
				err = txn.Delete([]byte(key))
			} else {
				err = txn.Set([]byte(key), value)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func (d disk) Close() error { return d.db.Close() }

type badgerLogger struct{ log *slog.Logger }

func line(format string, args []any) string { return strings.TrimSpace(fmt.Sprintf(format, args...)) }

func (l badgerLogger) Errorf(f string, args ...any)   { l.log.Error("badger: " + line(f, args)) }
func (l badgerLogger) Warningf(f string, args ...any) { l.log.Warn("badger: " + line(f, args)) }
func (l badgerLogger) Infof(string, ...any)           {}
func (l badgerLogger) Debugf(string, ...any)          {}
