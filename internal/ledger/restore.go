package ledger

import (
	"errors"
	"fmt"
	"time"

	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/lasthead"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/tlog"
)

const rowRestored = "ledger/restored"

// Restored says that the database may be older than what the node has signed. Until
// [Ledger.Release], the own log takes its entries back from peers like a replica, and the node
// signs nothing.
type Restored struct {
	Reason string
	Since  time.Time
	// From is the own log's size when the other rows last agreed with it.
	From uint64
	// Signed is the largest tree that the file outside the database has shown.
	Signed lasthead.Tree
}

// ErrRestored is what every change gets meanwhile.
var ErrRestored = wire.Refuse(wire.CodeUnavailable, "this node has been restored, and waits for its administrator; use another member").After(60)

// MarkRestored marks a database that has come from a backup, and is not open.
func MarkRestored(store kv.Store, publicKey, reason string, now time.Time) (*tlog.Head, error) {
	log, err := tlog.Open(store, publicKey)
	if err != nil {
		return nil, err
	}
	r, err := kv.GetJSON[Restored](store, rowRestored)
	if err != nil {
		return nil, err
	} else if r == nil { // or else the backup is of a node that was itself still waiting
		r = &Restored{From: log.Size()}
	}
	r.Reason, r.Since = reason, now
	return new(log.Head()), saveRestored(store, r)
}

func saveRestored(store kv.Store, r *Restored) error {
	writes := kv.NewOverlay(store)
	kv.SetJSON(writes, rowRestored, r)
	return store.Commit(writes.Writes())
}

// Restored returns nil unless the node is waiting. The caller must not change it.
func (l *Ledger) Restored() *Restored { return l.restored.Load() }

// Holds reports whether the own log has a tree.
func (l *Ledger) Holds(t lasthead.Tree) bool {
	return t.Size == 0 || l.own.holds(&Until{t.Size, t.Root})
}

func (l *Ledger) grown() {
	l.signed.Store(true)
	l.keepHead()
	l.changed.Fire()
}

func (l *Ledger) keepHead() {
	head := l.own.Head()
	if head.Size == 0 {
		head.Root = wire.EmptyRoot
	}
	l.lastHead.Keep(lasthead.Tree{Size: head.Size, Root: head.Root})
}

// checkLastHead takes a database that lacks the last signed head for a restored one.
func (l *Ledger) checkLastHead() error {
	r, err := kv.GetJSON[Restored](l.store, rowRestored)
	last, lastErr := l.lastHead.Read()
	fresh := &Restored{Since: l.Now(), From: l.own.Size()}
	switch {
	case err != nil:
		return err
	case lastErr != nil && !errors.Is(lastErr, lasthead.ErrDamaged):
		return lastErr
	case r != nil:
	case lastErr != nil:
		r, fresh.Reason = fresh, lastErr.Error()+", so the database may be an old copy"
	case !l.Holds(last):
		r, fresh.Reason = fresh, fmt.Sprintf("its database is an old copy: it has %d entries, and lacks the head of size %d that the node last signed", l.own.Size(), last.Size)
	default:
		l.keepHead() // a crash may have left it behind
		return nil
	}
	if last.Size > r.Signed.Size {
		r.Signed = last
	}
	l.restored.Store(r)
	return saveRestored(l.store, r)
}

// checkOwn takes a peer's copy of the own log. One that is ahead of a node that has signed nothing
// since it started shows an old copy of the directory, which can be refilled. Any other head that
// the database never made stops the node for good.
func (l *Ledger) checkOwn(x *tlog.Extension) error {
	l.refilling.Lock()
	defer l.refilling.Unlock()
	err := l.own.Compare(x)
	if ahead := err == nil && x.Head.Size > l.own.Size(); ahead && l.signed.Load() {
		err = &tlog.ForkError{}
	} else if ahead {
		err = l.refill(x)
	}
	var halt *Halt
	switch {
	case errors.As(err, new(*tlog.ForkError)):
		return l.halt(l.own, &Halt{Reason: fmt.Sprintf("a peer holds a head of size %d that this node's key signed but this database never made; "+
			"the data directory is a stale copy or the key is in use elsewhere, and signing more would fork the log", x.Head.Size)})
	case errors.As(err, &halt):
		return l.halt(l.own, halt)
	}
	return err
}

func (l *Ledger) refill(x *tlog.Extension) error {
	defer l.changed.Fire()
	if l.Restored() == nil {
		r := &Restored{Since: l.Now(), From: l.own.Size()}
		r.Reason = fmt.Sprintf("its directory is an old copy: it had %d entries, and a peer holds a head of size %d that its key signed", r.From, x.Head.Size)
		l.restored.Store(r)
		if err := saveRestored(l.store, r); err != nil {
			return err
		}
	}
	return l.own.Extend(x, func(st tlog.State, start uint64, entries []tlog.Entry) error {
		kv.SetJSON(st, rowRestored, l.Restored()) // again, since that commit may have failed
		if err := l.audit(l.own, x, st, start, entries); err != nil {
			return err
		}
		l.sequencer.StampAfter(wire.Head(x.Head).Time())
		for _, e := range entries {
			if entry, _ := wire.ParseObject(e.Signed); entry.Type() == "x_cross_log" {
				for _, item := range entry.List("heads") {
					head, _ := item.(wire.Object)
					kv.SetUint(st, rowCovered+wire.Scope(head.Str("log")), head.Uint("size"))
				}
			}
		}
		return nil
	})
}

// Mend is [Ledger.Do] for a node that is waiting. fn can change rows, and must append nothing.
func (l *Ledger) Mend(fn func(*Tx) error) error {
	l.refilling.Lock()
	defer l.refilling.Unlock()
	if l.Restored() == nil {
		return errors.New("the node is not waiting after a restore")
	}
	writes := kv.NewOverlay(l.store)
	if err := fn(&Tx{ledger: l, rows: writes, failed: ErrRestored}); err != nil || len(writes.Writes()) == 0 {
		return err
	}
	return l.store.Commit(writes.Writes())
}

// ErrRefilling means that more of the own log has arrived, or is arriving.
var ErrRefilling = wire.Refuse(wire.CodeConflict, "more of this node's log is still arriving; try again shortly")

const retiredReason = "its administrator retired it after a restore"

// Ended reports whether a log is the node's own, and was stopped by choice and for no fault.
func (l *Ledger) Ended(id string) bool {
	h := l.haltOf(l.tracked(id))
	return id == l.own.ID() && h != nil && h.Reason == retiredReason
}

// Release ends the wait, if the own log still has the size that the other rows were mended to.
// With retire, the log is stopped for good.
func (l *Ledger) Release(size uint64, retire bool) error {
	l.refilling.Lock()
	defer l.refilling.Unlock()
	if l.own.Size() != size || l.own.Held() != size && !retire {
		return ErrRefilling
	}
	writes := kv.NewOverlay(l.store)
	writes.Set(rowRestored, nil)
	if retire {
		halt, _ := errors.AsType[*Halt](l.halt(l.own, &Halt{Reason: retiredReason}))
		kv.SetJSON(writes, rowHalt+wire.Scope(l.own.ID()), halt) // again, since that commit may have failed
	}
	l.keepHead() // first, or a crash could leave a head there that begins the wait again
	if err := l.store.Commit(writes.Writes()); err != nil {
		return err
	}
	l.restored.Store(nil)
	l.changed.Fire()
	return nil
}
