package kv

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"github.com/dgraph-io/badger/v4"
)

// Options say how to open a store on disk.
type Options struct {
	// Sync makes Commit return only once the writes are on the disk.
	Sync   bool
	Logger *slog.Logger
}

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
		// The memtable sets the largest transaction, 9.6 MiB, and a store cannot
		// be reopened with a smaller one.
		WithMemTableSize(64 << 20).
		WithNumMemtables(3).
		WithValueLogFileSize(16 << 20). // it stays empty
		WithBlockCacheSize(64 << 20).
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
