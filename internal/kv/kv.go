// Package kv is the ordered key-value store under a node: badger on disk, or
// a tree in memory for simulation.
package kv

import (
	"encoding/binary"
	"encoding/json"
	"fmt"

	"github.com/sjnode/sjnode/internal/quickjson"
)

// MaxValue is the largest value. Badger keeps larger ones in its value log,
// where a failed sync is not reported.
const MaxValue = 1<<20 - 1

// A Getter returns a key's value, or nil if there is none. Callers must not
// change the value.
type Getter interface {
	Get(key string) ([]byte, error)
}

// A Setter sets a key's value; nil deletes the key.
type Setter interface {
	Set(key string, value []byte)
}

// A Store is safe for concurrent use.
type Store interface {
	Getter
	// Scan visits, in order, the keys that start with prefix and are not below
	// prefix+from, until visit returns false. visit gets each key without the
	// prefix, and may read the store.
	Scan(prefix, from string, visit func(rest string, value []byte) bool) error
	// Commit applies all the writes or none; a nil value deletes. After an
	// error the caller cannot know which.
	Commit(writes map[string][]byte) error
	Close() error
}

// Sync returns once a store that is buffered, or not synced, has its commits on the disk.
func Sync(store Store) error {
	if s, ok := store.(interface{ sync() error }); ok {
		return s.sync()
	}
	return nil
}

// Uint encodes a number so that keys sort by it.
func Uint(n uint64) string { return string(binary.BigEndian.AppendUint64(nil, n)) }

// ParseUint decodes the start of what [Uint] wrote; anything shorter is 0.
func ParseUint[T string | []byte](s T) uint64 {
	if len(s) < 8 {
		return 0
	}
	return binary.BigEndian.Uint64([]byte(s[:8]))
}

// GetUint reads a number, 0 if absent.
func GetUint(g Getter, key string) (uint64, error) {
	value, err := g.Get(key)
	return ParseUint(value), err
}

// SetUint writes a number.
func SetUint(s Setter, key string, n uint64) { s.Set(key, []byte(Uint(n))) }

// GetJSON reads a row, nil if absent.
func GetJSON[T any](g Getter, key string) (*T, error) {
	value, err := g.Get(key)
	if err != nil || value == nil {
		return nil, err
	}
	row := new(T)
	if err := DecodeJSON(value, row); err != nil {
		return nil, fmt.Errorf("row %q is damaged: %w", key, err)
	}
	return row, nil
}

// DecodeJSON reads what [SetJSON] wrote.
func DecodeJSON(value []byte, row any) error { return quickjson.Unmarshal(value, row) }

// SetJSON writes a row. Rows are our own plain structs, which always encode.
func SetJSON(s Setter, key string, row any) {
	value, err := json.Marshal(row)
	if err != nil {
		panic(err)
	}
	s.Set(key, value)
}

func checkSizes(writes map[string][]byte) error {
	for key, value := range writes {
		if len(value) > MaxValue {
			return fmt.Errorf("the value of %q has %d bytes; the most is %d", key, len(value), MaxValue)
		}
	}
	return nil
}
