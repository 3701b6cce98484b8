package kv

import (
	"bytes"
	"strings"
	"sync"

	"github.com/google/btree"
)

type row struct {
	key   string
	value []byte
}

type memory struct {
	mu   sync.RWMutex
	rows *btree.BTreeG[row]
	// byKey has the same rows. Keys share long prefixes, so a search of the tree is slow.
	byKey map[string][]byte
}

// NewMemory returns an empty store that runs no goroutine. Closing it keeps its
// rows, so a simulated node can restart on it.
func NewMemory() Store {
	return &memory{rows: btree.NewG(16, func(a, b row) bool { return a.key < b.key }), byKey: map[string][]byte{}}
}

func (m *memory) Get(key string) ([]byte, error) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.byKey[key], nil
}

func (m *memory) Scan(prefix, from string, visit func(string, []byte) bool) error {
	m.mu.Lock()
	snapshot := m.rows.Clone() // copy on write, so visit runs without the lock
	m.mu.Unlock()
	snapshot.AscendGreaterOrEqual(row{key: prefix + from}, func(r row) bool {
		rest, ok := strings.CutPrefix(r.key, prefix)
		return ok && visit(rest, r.value)
	})
	return nil
}

func (m *memory) Commit(writes map[string][]byte) error {
	if err := checkSizes(writes); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for key, value := range writes {
		switch old, held := m.byKey[key]; {
		case value == nil && held:
			m.rows.Delete(row{key: key})
			delete(m.byKey, key)
		case value != nil && (!held || !bytes.Equal(old, value)):
			value = bytes.Clone(value)
			m.rows.ReplaceOrInsert(row{key, value})
			m.byKey[key] = value
		}
	}
	return nil
}

func (m *memory) Close() error { return nil }
