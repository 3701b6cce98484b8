package fsck

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"strconv"

	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/tlog"
)

const (
	noPeerHasIt = `no peer in reach has it. Run "sjnode fsck --repair" again when "sjnode doctor" reaches the members; if none holds it, use "sjnode restore" with the last backup`
	// replaying is the mark of a log whose leaves are sound. The replay keeps its own place.
	replaying = "audit"
)

func (n *Node) copies() ([]ledger.Copy, error) {
	var members []ledger.Member
	for _, m := range n.Federation().Members {
		members = append(members, ledger.Member{Key: m.Key, Until: (*ledger.Until)(m.Until)})
	}
	return ledger.Copies(n.Stored, members, n.Ledger)
}

func (n *Node) nameOf(c ledger.Copy) string {
	m, _ := n.Federation().MemberByLog(c.ID)
	name := "log " + cmp.Or(m.Name, "of this node")
	if c.Second {
		name += ", as retired"
	}
	return name
}

func (n *Node) logChecks() (all []check) {
	copies, err := n.copies()
	if err != nil {
		return []check{{"logs", func(*run) error { return err }}}
	}
	for _, c := range copies {
		all = append(all, check{n.nameOf(c), func(r *run) error { return r.log(c) }})
	}
	return all
}

func (r *run) log(c ledger.Copy) error {
	var entries uint64
	if r.from != replaying {
		var err error
		if entries, err = r.leaves(c); err != nil {
			return err
		}
	}
	r.result.Checked = count(entries, "entry") + " against the signed head"
	if r.result.Left() > 0 {
		r.result.Checked += "; the audit waits for their repair"
		return nil
	}
	r.reached(replaying)
	r.result.Checked += ", and their audit"
	if r.from == replaying {
		// What an earlier run left in the scratch store is no ground for a repair.
		if wrong, err := r.replay(c, true); r.ctx.Err() != nil || wrong == 0 && err == nil {
			return err
		}
	}
	wrong, err := r.replay(c, false)
	if failed, ok := errors.AsType[*ledger.AuditError](err); ok {
		r.fault(Fault{
			Detail: failed.Error(),
			Remedy: "the entry is as its log signed it, so it passed the audit of another version of sjnode. Report this, and tell the members",
		})
		return nil
	}
	if wrong > 0 {
		r.mend(fmt.Sprintf("the stored audit state differs from a replay of the log in %s", count(wrong, "row")), restoreState, func() error { return nil })
	}
	return err
}

func (r *run) leaves(c ledger.Copy) (entries uint64, err error) {
	c.Repair = r.Repair
	c.From, _ = strconv.ParseUint(r.from, 10, 64)
	c.Peers = func(start uint64, count int) iter.Seq[*tlog.Extension] {
		return federation.Copies(r.ctx, r.Transport, c.ID, start, count)
	}
	c.Step = func(bytes int, checked, sound, size uint64) error {
		entries = size
		r.reached(strconv.FormatUint(sound, 10))
		return r.progress(bytes, checked, 2*size)
	}
	faults, err := c.Run()
	for _, f := range faults {
		if f.Repaired {
			r.fault(Fault{Detail: f.Detail, Repaired: true})
		} else {
			r.fault(Fault{Detail: f.Detail, Remedy: r.repairOr(noPeerHasIt)})
		}
	}
	return entries, err
}

func (r *run) replay(c ledger.Copy, resume bool) (wrong int, err error) {
	c.Repair = r.Repair && !resume
	replay := ledger.Replay{Copy: c, Scratch: kv.NewMemory(), Pace: func(bytes int, replayed, held uint64) error {
		if held == 0 {
			return r.read(bytes)
		}
		return r.progress(bytes, held+replayed, 2*held)
	}}
	if r.Scratch == "" {
		return replay.Run()
	}
	dir := filepath.Join(r.Scratch, "replay")
	if r.background {
		dir = filepath.Join(r.Scratch, "scrub")
	}
	if !resume {
		err = os.RemoveAll(dir)
	}
	if err = errors.Join(err, os.MkdirAll(dir, 0o700)); err == nil {
		replay.Scratch, err = kv.Open(dir, kv.Options{Sync: r.background})
	}
	if err != nil {
		return 0, fmt.Errorf("no room to replay the audit: %s", brief(err))
	}
	wrong, err = replay.Run()
	if err = errors.Join(err, replay.Scratch.Close()); !r.background || r.ctx.Err() == nil {
		err = errors.Join(err, os.RemoveAll(dir))
	}
	return wrong, err
}
