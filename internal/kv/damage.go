package kv

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"strings"

	"github.com/dgraph-io/badger/v4"
)

// Badger can check a block as it reads it, but then takes the rows of a bad one for absent,
// and compaction gives damaged rows a fresh checksum. So each row has a sum of its own, which
// it keeps for life.

// ErrDamaged means that a database no longer holds what was written to it.
var ErrDamaged = errors.New(`the database is damaged; run "sjnode fsck"`)

// A RowError is a row that does not give its sum. A scan can go on after it.
type RowError struct{ Key string }

// Error leaves out all of the key but its family, since the rest may name sealed work.
func (e *RowError) Error() string {
	family, _, _ := strings.Cut(e.Key, "/")
	return fmt.Sprintf("a row under %.12q fails its checksum: %v", family+"/", ErrDamaged)
}

func (e *RowError) Unwrap() error { return ErrDamaged }

// rowSum is the sum of a row's bytes modulo 255, which every flipped bit changes, and all but
// one in 255 other faults. It fits the byte that badger stores anyway, and is never 0, which
// marks a row that was written without one.
func rowSum(key, value []byte) byte {
	var sum, carry uint64
	for _, b := range [][]byte{key, value} {
		for ; len(b) >= 8; b = b[8:] {
			sum, carry = bits.Add64(sum, binary.LittleEndian.Uint64(b), carry)
		}
		for _, c := range b {
			sum, carry = bits.Add64(sum, uint64(c), carry)
		}
	}
	return byte((sum%255+carry+uint64(len(value)))%255 + 1)
}

func summed(key, value []byte) *badger.Entry {
	return badger.NewEntry(key, value).WithMeta(rowSum(key, value))
}

// checkedValue copies a row's value. An empty one is not nil.
func checkedValue(item *badger.Item) ([]byte, error) {
	value, err := item.ValueCopy([]byte{})
	if sum := item.UserMeta(); err != nil || sum != 0 && sum != rowSum(item.Key(), value) {
		return nil, errors.Join(&RowError{string(item.Key())}, err)
	}
	return value, nil
}

// survive is deferred around a read, since badger panics on a block whose lengths are damaged.
// A panic while *outside is set is the caller's own.
func survive(err *error, outside *bool) {
	if !*outside && recover() != nil {
		*err = fmt.Errorf("a table cannot be read: %w", ErrDamaged)
	}
}

type uncached struct{ *cached }

func (u uncached) Get(key string) ([]byte, error) { return u.Store.Get(key) }

// Uncached returns the store with reads that pass its cache by, as scans always do. They see
// what is on the disk, and push nothing out.
func Uncached(store Store) Store {
	if c, ok := store.(*cached); ok {
		return uncached{c}
	}
	return store
}

// ScanPast is [Store.Scan] that tells damaged of each bad row, and goes on after it.
func ScanPast(store Store, prefix, from string, damaged func(*RowError), visit func(rest string, value []byte) bool) error {
	for {
		err := store.Scan(prefix, from, visit)
		bad, ok := errors.AsType[*RowError](err)
		if !ok {
			return err
		}
		rest, within := strings.CutPrefix(bad.Key, prefix)
		if !within || rest < from { // a damaged key has put the table out of order
			return err
		}
		damaged(bad)
		from = rest + "\x00"
	}
}
