package monitor

import (
	"github.com/sjnode/sjnode/internal/audit"
	"github.com/sjnode/sjnode/internal/remote"
)

// A draft holds the audit's writes apart from the state until they are committed.
type draft struct {
	base    audit.Rows
	changes map[string][]byte // nil deletes
}

func newDraft(base audit.Rows) draft { return draft{base, map[string][]byte{}} }

func (d draft) Get(key string) ([]byte, error) {
	if value, changed := d.changes[key]; changed {
		return value, nil
	}
	return d.base.Get(key)
}

func (d draft) Set(key string, value []byte) { d.changes[key] = value }

func (d draft) commit() {
	for key, value := range d.changes {
		d.base.Set(key, value)
	}
}

func auditable(entries []remote.Entry) []audit.Entry {
	out := make([]audit.Entry, len(entries))
	for i, e := range entries {
		out[i] = audit.Entry{Leaf: e.Leaf, Signed: e.Signed}
	}
	return out
}
