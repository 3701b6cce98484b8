package tlog

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"

	"github.com/sjnode/sjnode/internal/kv"
)

// checkHead checks the rows of the head and the checkpoint keys, and gives l its state. ok is
// false if there is no head to check the leaves against.
func (c Check) checkHead(l *Log) (faults []Fault, ok bool, err error) {
	var st *state
	var headOK, keysOK bool
	writes := kv.NewOverlay(c.Storage)
	examine := func() error {
		if st, headOK, keysOK, err = c.storedState(l); err != nil {
			return err
		}
		if c.Log != nil { // which still has in memory what it wrote
			live := *c.Log.state.Load()
			stored, _ := json.Marshal(st)
			wanted, _ := json.Marshal(live)
			headOK, keysOK = headOK && bytes.Equal(stored, wanted), keysOK && bytes.Equal(st.keys, live.keys)
			st, ok = &live, true
		} else {
			ok = (headOK || c.recoverHead(l, st)) && (keysOK || c.recoverKeys(l, st))
		}
		if headOK && keysOK || !ok || !c.Repair {
			return nil
		}
		writes.Set(l.prefix+rowKeys, st.keys)
		return l.commit(writes, st)
	}
	if c.Log != nil {
		err = c.Freeze(func(uint64) error { return examine() })
	} else {
		err = examine()
	}
	if err != nil {
		return nil, false, err
	}
	if !headOK {
		faults = append(faults, Fault{"its signed head is damaged", ok && c.Repair})
	}
	if !keysOK {
		faults = append(faults, Fault{"its checkpoint keys are damaged", ok && c.Repair})
	}
	l.state.Store(st)
	return faults, ok, nil
}

// storedState returns as much of the state as is sound.
func (c Check) storedState(l *Log) (st *state, headOK, keysOK bool, err error) {
	row, err := c.Storage.Get(l.prefix + rowState)
	keys, keysErr := c.Storage.Get(l.prefix + rowKeys)
	for _, err := range []error{err, keysErr} {
		if err != nil && !errors.Is(err, ErrDamaged) {
			return nil, false, false, err
		}
	}
	st = new(state)
	headOK = err == nil && (row == nil || kv.DecodeJSON(row, st) == nil) &&
		(st.Head == Head{} || l.VerifyHead(st.Head) == nil) && (st.Goal == nil || l.VerifyHead(*st.Goal) == nil) &&
		(st.Held == st.Head.Size || st.Goal != nil && st.Head.Size < st.Held && st.Held < st.Goal.Size) &&
		!c.hasAny(l, st.Held) // a head that has slipped back would be signed over
	if !headOK {
		*st = state{}
	}
	if keys != nil {
		return st, headOK, l.bindKeys(st, keys) == nil, nil
	}
	checkpoint, _ := c.Storage.Get(l.prefix + rowCheckpoint + kv.Uint(st.Head.Size))
	return st, headOK, keysErr == nil && checkpoint == nil, nil
}

// hasAny reports whether anything is left of an entry.
func (c Check) hasAny(l *Log, index uint64) bool {
	leaf, err := c.Storage.Get(l.prefix + rowLeaf + kv.Uint(index))
	signed, signedErr := c.Storage.Get(l.prefix + rowSigned + kv.Uint(index))
	_, hashErr := l.tree(c.Storage).leafHash(index)
	return leaf != nil || signed != nil || hashErr == nil || errors.Is(cmp.Or(err, signedErr), ErrDamaged)
}

// recoverHead takes a peer's head, if it is of exactly the leaves that are stored. A replica
// may also take a later one, as its goal. For the node's own log, that would be a head that
// this database never made.
func (c Check) recoverHead(l *Log, st *state) bool {
	if !c.Repair || c.Peers == nil {
		return false
	}
	var held uint64
	for c.hasAny(l, held) {
		held++
	}
	root, err := l.tree(c.Storage).root(held)
	if err != nil {
		return false
	}
	for x := range c.Peers(held, 0) {
		switch {
		case x.End() != held || x.Root != root || l.verify(x) != nil:
		case x.Head.Size == held:
			st.Head, st.Held = x.Head, held
			return true
		case c.CheckpointSeed == nil:
			var err error
			if st.GoalCheckpoint, err = l.verifyCheckpoint(st, x.Head, x.Checkpoint); err == nil {
				st.Goal, st.Held = &x.Head, held
				return true
			}
		}
	}
	return false
}

func (c Check) recoverKeys(l *Log, st *state) bool {
	if !c.Repair || c.Peers == nil {
		return false
	}
	for x := range c.Peers(0, 0) {
		if l.bindKeys(st, x.CheckpointKeys) == nil {
			return true
		}
	}
	return false
}
