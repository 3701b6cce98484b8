package ledger

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/sjnode/sjnode/internal/audit"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/tlog"
)

// OnDamage has fn told of each log that a reader or a writer finds damaged. fn must not block.
func (l *Ledger) OnDamage(fn func(log string)) { l.onDamage.Store(&fn) }

// Damaged is how a log tells its storage.
func (r rows) Damaged(log string) {
	if r.ledger == nil {
		return
	}
	if fn := r.ledger.onDamage.Load(); fn != nil {
		(*fn)(log)
	}
}

// Covered reports whether a key of the state database lies among those of the logs and their
// audit, where the checks of the copies put back every row that belongs.
func Covered(key string) bool {
	return strings.HasPrefix(key, "t/") || strings.HasPrefix(key, rowAudit)
}

// A Copy is the rows of one log, to be checked.
type Copy struct {
	tlog.Check
	ID string
	// Second is set for the copy of a log that was retired at another tree than the first's.
	Second bool

	rows    rows
	auditor audit.Log
}

// Copies returns the copies of the members' logs, and of the node's own, in a state database.
// open is the ledger that is open on it, or nil.
func Copies(config Config, members []Member, open *Ledger) (copies []Copy, err error) {
	store := kv.Uncached(config.Store)
	add := func(key, prefix string) {
		c := Copy{ID: wire.LogID(key), Second: prefix != "", rows: rows{Store: store, prefix: prefix}, auditor: audit.Log{Key: key, Federated: true}}
		c.Check = tlog.Check{Storage: c.rows, PublicKey: key, Pair: func(e tlog.Entry) bool { return wire.HoldsText(e.Leaf, e.Signed) }}
		if key == config.Key.Public() {
			c.CheckpointSeed = new(config.Key.Derive("checkpoint key"))
			if config.Upstream != "" {
				c.auditor = audit.Log{Key: key, Trusted: []string{config.Upstream}}
			}
		}
		if open != nil {
			open.mu.Lock()
			defer open.mu.Unlock()
			if r := open.opened[prefix+c.ID]; r != nil {
				c.Log = r.Log
			}
		}
		copies = append(copies, c)
	}
	add(config.Key.Public(), "")
	for _, m := range members {
		if m.Key == config.Key.Public() {
			continue
		}
		if add(m.Key, ""); m.Until == nil {
			continue
		}
		prefix, exists := rowRetired+m.Until.Root+"/", false
		err := store.Scan(prefix, "", func(string, []byte) bool { exists = true; return false })
		if exists || errors.Is(err, kv.ErrDamaged) {
			add(m.Key, prefix)
		} else if err != nil {
			return nil, err
		}
	}
	return copies, nil
}

// A replay's rows in its scratch store.
const (
	rowReplayed = "replayed" // how many entries
	rowReplay   = "audit/"   // then the audit's own key
)

// maxSuspects is how many rows are compared, and repaired, while a log waits.
const maxSuspects = 512

// An AuditError is an entry that a signed head covers, and that fails the audit.
type AuditError struct{ audit.Problem }

func (e *AuditError) Error() string {
	return fmt.Sprintf("entry %d fails the audit's %s check: %s", e.Index, e.Check, e.Reason)
}

// A Replay audits a log again from its start, and compares the outcome with the stored audit
// state. The log may grow meanwhile.
type Replay struct {
	Copy
	// Scratch is empty, or as an earlier replay of the log left it, which this one resumes.
	Scratch kv.Store
	// Pace is told of the bytes just read, and of the entries so far. Its error ends the replay.
	Pace func(bytes int, replayed, held uint64) error

	suspects []string
	wrong    int
}

// Run returns how many stored rows are wrong, missing or too many. With Repair, it has put
// them right. The leaves must have passed their own check.
func (r *Replay) Run() (wrong int, err error) {
	r.auditor.Verifier = wire.NewVerifier()
	if err := r.catchUp(); err != nil {
		return 0, err
	}
	stored := auditRows(r.ID, r.rows, nil)
	err = r.compare(r.Scratch, rowReplay, stored)
	if err == nil {
		err = r.compare(r.rows.Store, r.rows.prefix+stored.prefix, scoped{prefix: rowReplay, from: r.Scratch})
	}
	return r.wrong, err
}

func (r *Replay) catchUp() error {
	var held uint64
	if err := r.Freeze(func(n uint64) error { held = n; return nil }); err != nil {
		return err
	}
	return r.replay(held, r.Pace)
}

func (r *Replay) replay(held uint64, pace func(int, uint64, uint64) error) error {
	done, err := kv.GetUint(r.Scratch, rowReplayed)
	for err == nil && done < held {
		var raw []tlog.Entry
		if raw, err = r.Entries(done, held); err != nil {
			break
		}
		writes, read := kv.NewOverlay(r.Scratch), 0
		entries := make([]audit.Entry, len(raw))
		for i, e := range raw {
			entries[i].Leaf, _ = wire.ParseObject(e.Leaf) // the audit objects to nil
			entries[i].Signed, _ = wire.ParseObject(e.Signed)
			read += len(e.Leaf) + len(e.Signed)
		}
		var result audit.Result
		if result, err = r.auditor.Run(scoped{rowReplay, writes, writes}, done, entries); err != nil {
			break
		} else if len(result.Problems) > 0 {
			return &AuditError{result.Problems[0]}
		}
		done += uint64(len(entries))
		kv.SetUint(writes, rowReplayed, done)
		if err = r.Scratch.Commit(writes.Writes()); err == nil && pace != nil {
			err = pace(read, done, held)
		}
	}
	return err
}

// compare looks each row of one side up in the other. One that differs is only a suspect, since
// a new entry may have changed it.
func (r *Replay) compare(side kv.Store, prefix string, other kv.Getter) error {
	for from, more := "", true; more; {
		rows, read := 0, 0
		err := side.Scan(prefix, from, func(key string, value []byte) bool {
			if theirs, err := other.Get(key); err != nil || theirs == nil || side == r.Scratch && !bytes.Equal(theirs, value) {
				r.suspects = append(r.suspects, key)
			}
			rows, read, from = rows+1, read+len(key)+len(value), key+"\x00"
			return rows < maxSuspects
		})
		more = rows == maxSuspects
		if bad, ok := errors.AsType[*kv.RowError](err); ok && side != r.Scratch && len(bad.Key) >= len(prefix) && bad.Key[len(prefix):] >= from {
			key := bad.Key[len(prefix):]
			if replayed, _ := other.Get(key); replayed == nil { // or else it has been counted
				r.suspects = append(r.suspects, key)
			}
			from, more, err = key+"\x00", true, nil
		}
		if err == nil {
			err = r.settle()
		}
		if err == nil && r.Pace != nil {
			err = r.Pace(read, 0, 0)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// settle compares the suspects again, with both sides at the same entry.
func (r *Replay) settle() error {
	if len(r.suspects) == 0 {
		return nil
	}
	defer func() { r.suspects = nil }()
	var held uint64
	_ = r.Freeze(func(n uint64) error { held = n; return nil })
	if err := r.replay(held, nil); err != nil { // unpaced, so that little is left for the log to wait on
		return err
	}
	return r.Freeze(func(held uint64) error {
		if err := r.replay(held, nil); err != nil {
			return err
		}
		writes := kv.NewOverlay(r.rows)
		stored := auditRows(r.ID, r.rows, writes)
		for _, key := range r.suspects {
			right, err := r.Scratch.Get(rowReplay + key)
			if err != nil {
				return err
			}
			if value, err := stored.Get(key); err != nil && !errors.Is(err, kv.ErrDamaged) {
				return err
			} else if err != nil || (value == nil) != (right == nil) || !bytes.Equal(value, right) {
				stored.Set(key, right)
				r.wrong++
			}
		}
		if !r.Repair || writes.Size() == 0 {
			return nil
		}
		return r.rows.Commit(writes.Writes())
	})
}
