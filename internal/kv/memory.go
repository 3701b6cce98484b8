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

// shortScan is how many rows are cheaper to copy than the tree's nodes that later commits would.
const shortScan = 192

func (m *memory) Scan(prefix, from string, visit func(string, []byte) bool) error {
	rows, rest := m.snapshot(prefix, from) // so that visit runs without the lock
	for _, r := range rows {
		if !visit(r.key[len(prefix):], r.value) {
			return nil
		}
	}
	if rest != nil {
		rest.AscendGreaterOrEqual(row{key: rows[len(rows)-1].key + "\x00"}, func(r row) bool {
			key, ok := strings.CutPrefix(r.key, prefix)
			return ok && visit(key, r.value)
		})
	}
	return nil
}

// snapshot returns the first rows of a scan and, if there may be more, the whole tree as it is now.
func (m *memory) snapshot(prefix, from string) (rows []row, rest *btree.BTreeG[row]) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.rows.AscendGreaterOrEqual(row{key: prefix + from}, func(r row) bool {
		if !strings.HasPrefix(r.key, prefix) {
			return false
		}
		rows = append(rows, r)
		return len(rows) < shortScan
	})
	if len(rows) == shortScan {
		rest = m.rows.Clone() // copy on write
	}
	return rows, rest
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
