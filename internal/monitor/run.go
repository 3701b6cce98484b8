package monitor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/sjnode/sjnode/internal/audit"
	"github.com/sjnode/sjnode/internal/remote"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	defaultStep = 1000
	// Saving costs as much as the state is large. It waits until one part in
	// saveShare of the entries is unsaved, so all of a run's saves cost about
	// saveShare times the last.
	saveShare = 8
	// maxTypes bounds the entry types that a report counts, and maxTypeName each name.
	maxTypes    = 200
	maxTypeName = 60
)

// Options say how to audit a log. The zero value audits all of it.
type Options struct {
	// Plain passes over "x_" entries, as the reference monitor does.
	Plain bool
	// Trusted are further log keys, for rules 19 and 20.
	Trusted   []string
	Witnesses []Witness
	// MaxEntries, if set, bounds the entries read from each log.
	MaxEntries *uint64
	// Step is how many entries are read, audited and proven at a time; 1000.
	Step uint64
	// Progress, if set, is told of each step of a run that has several.
	Progress func(log string, done, size uint64)
}

// end returns the size at which a run that starts from one size stops.
func (o Options) end(from, size uint64) uint64 {
	if o.MaxEntries != nil {
		return from + min(size-from, *o.MaxEntries)
	}
	return size
}

func (o Options) step() uint64 { return cmp.Or(o.Step, defaultStep) }

func (o Options) progress(log string, from, done, end uint64) {
	if o.Progress != nil && end-from > o.step() {
		o.Progress(log, done, end)
	}
}

// A Keeper stores what a run has found sound.
type Keeper interface {
	// Keep is given each step that passed the audit and lies under the signed
	// head. If it finds a problem or fails, the step does not enter the state.
	Keep(ctx context.Context, entries []remote.Entry) ([]Problem, error)
	// Save stores the state part of the way through a run.
	Save() error
}

// Follow audits the log at a node from where state ends, for a caller that
// keeps the entries and the state itself. If the result is OK the caller saves
// the state once more; otherwise it discards it.
func Follow(ctx context.Context, node *remote.Client, state *State, keeper Keeper, opts Options) *Report {
	r := newRun(node, opts)
	r.state, r.keep, r.save, r.callerEnds = state, keeper.Keep, keeper.Save, true
	d, err := node.Describe(ctx)
	if err == nil {
		err = r.audit(ctx, d)
	}
	r.End(err)
	return r.Report
}

// A run is one audit of one log.
type run struct {
	*Report
	node  *remote.Client
	opts  Options
	state *State

	keep       func(context.Context, []remote.Entry) ([]Problem, error) // may be nil
	save       func() error
	callerEnds bool   // the last save is the caller's
	saved      uint64 // the size of the state when it was last saved

	member *Member     // in the audit of a federation
	roots  []tlog.Hash // for a member, those of the sizes after From

	verifier *wire.Verifier
	unknown  map[string]int // entries by type, for those that went unchecked
	unrooted bool           // rule 46 has failed
	late     bool           // rule 47 has
}

func newRun(node *remote.Client, opts Options) *run {
	return &run{
		Report: &Report{Node: node.URL(), Types: map[string]int{}, Cosigned: []Cosignature{}},
		node:   node, opts: opts, verifier: wire.NewVerifier(), unknown: map[string]int{},
	}
}

func (r *run) audit(ctx context.Context, d *remote.Description) error {
	r.Log, r.PublicKey = d.Log, d.PublicKey
	if err := r.heads(ctx, d); err != nil || !r.clean() {
		return err
	}
	s := r.state
	if s.Size() > 0 && (s.x.Skipped && !r.opts.Plain || r.member != nil && !s.x.Federation) {
		r.Note("the saved state lacks what the x_ rules need, so the audit started again from the first entry")
		s.restart()
	}
	if s.rows == nil {
		s.rows = audit.Rows{}
	}
	if s.x.Federation = r.member != nil; !s.x.Federation {
		s.x.Claims, s.x.Accusations = nil, nil
	}
	r.From, r.Size, r.saved = s.Size(), s.Size(), s.Size()

	err := r.leaves(ctx)
	for _, typ := range slices.Sorted(maps.Keys(r.unknown)) {
		r.Note("entries of the unknown type %s went unchecked: %d", wire.Quote(typ), r.unknown[typ])
	}
	if err != nil || !r.clean() {
		return err
	}
	if err := r.checkpoints(ctx, d); err != nil || !r.clean() || r.callerEnds {
		return err
	}
	return r.save()
}

// heads is rules 1 to 8. If they pass, the state takes the head.
func (r *run) heads(ctx context.Context, d *remote.Description) error {
	s := r.state
	if r.add(s.admit(d, s.Nodes[r.Node])...); !r.clean() {
		return nil
	}
	if r.Head = d.Head; s.Head != nil {
		prove := r.node.Consistency
		if r.Trailing = d.Head.Size < s.Head.Size; r.Trailing {
			prove = r.proveAhead
		}
		problems, err := joinHeads(ctx, s.Head, d.Head, prove)
		if r.add(problems...); err != nil || !r.clean() {
			return err
		}
	}
	if s.Nodes == nil {
		s.Nodes = map[string]uint64{}
	}
	served := Pin{d.Log, d.PublicKey, d.Head}
	if s.Nodes[r.Node] = served.size(); r.Trailing {
		r.Note("this address serves size %d and trails size %d, seen at another, so no entries were audited", d.Head.Size, s.Head.Size)
	} else {
		s.Pin = served
	}
	return nil
}

// proveAhead gets a proof from an address that has served the larger size.
func (r *run) proveAhead(ctx context.Context, first, second uint64) ([]string, error) {
	failures := []error{fmt.Errorf("this address trails size %d, and no address that has served that size gave the proof; try again once it has caught up", second)}
	for _, url := range slices.Sorted(maps.Keys(r.state.Nodes)) {
		if r.state.Nodes[url] < second {
			continue
		}
		ahead, err := r.node.At(url)
		if err == nil {
			var proof []string
			if proof, err = ahead.Consistency(ctx, first, second); err == nil {
				return proof, nil
			}
		}
		failures = append(failures, err)
	}
	return nil, errors.Join(failures...)
}

// leaves is rules 9 to 47. Every step but the last is saved here, even if a
// later one fails; the last waits for the checkpoints.
func (r *run) leaves(ctx context.Context) error {
	if r.Head == nil || r.Trailing {
		return nil
	}
	size := r.Head.Size
	if r.member != nil && r.member.Until.Size > 0 {
		size = min(size, r.member.Until.Size)
	}
	end := r.opts.end(r.From, size)
	if end == r.From && end > 0 { // a new head must still cover what was audited
		problems, err := under(ctx, r.state.tree, r.Head, r.node.Consistency)
		if r.add(problems...); err != nil {
			return err
		}
		r.checkTime(r.state.rows)
	}
	for r.Size < end && len(r.Problems) < maxProblems {
		// Steps end on multiples of their length, as a mirror's files do.
		next := min(end, (r.Size/r.opts.step()+1)*r.opts.step())
		if err := r.step(ctx, next, next == end); err != nil {
			if r.clean() {
				return errors.Join(err, r.flush())
			}
			return err
		}
		r.opts.progress(r.Log, r.From, r.Size, end)
	}
	if r.Size < size {
		r.Note("the last %d of the log's %d entries are not audited yet; run again to go on", size-r.Size, size)
	}
	return nil
}

func (r *run) flush() error {
	if r.state.Size() == r.saved {
		return nil
	}
	r.saved = r.state.Size()
	return r.save()
}

// checkTime is rule 47.
func (r *run) checkTime(rows audit.Reader) {
	if last, _ := audit.LastTime(rows); !r.late && last.After(r.Head.Time()) { // rows in memory cannot fail
		r.late = true
		r.add(Problemf("timestamp", "a leaf is stamped %s, after the head that covers it, stamped %s", wire.FormatTime(last), r.Head.Timestamp).
			with(evidence{Heads: []*wire.Head{r.Head}}))
	}
}

// step audits the entries up to end. Until there is a problem, the state changes
// by whole steps that are proven, so that it can be saved after any error.
func (r *run) step(ctx context.Context, end uint64, last bool) error {
	s, wasClean := r.state, r.clean()
	entries, err := r.node.Entries(ctx, s.Size(), end)
	if err != nil {
		return err
	}
	var roots []tlog.Hash
	tree, problems := grow(s.tree, entries, func(f Frontier) {
		if r.member != nil {
			roots = append(roots, hashOf(f.root()))
		}
	})
	draft := newDraft(s.rows)
	log := audit.Log{Key: r.PublicKey, Trusted: r.opts.Trusted, Federated: !r.opts.Plain, Verifier: r.verifier}
	result, err := log.Run(draft, s.Size(), auditable(entries))
	if err != nil {
		return err
	}
	for _, p := range result.Problems {
		problems = append(problems, Problem{Check: p.Check, Reason: p.Reason}.At(p.Index))
	}
	slices.SortStableFunc(problems, func(a, b Problem) int { return cmp.Compare(*a.Index, *b.Index) })
	r.add(problems...)
	err = r.prove(ctx, tree)
	r.checkTime(draft)
	if wasClean && last {
		// The last step may never be saved. Keep comes after, since saving lets a
		// Keeper drop whatever the state does not cover.
		err = errors.Join(err, r.flush())
	}
	if err == nil && r.clean() && r.keep != nil {
		problems, err = r.keep(ctx, entries)
		r.add(problems...)
	}
	if wasClean && !r.clean() {
		err = errors.Join(err, r.flush())
	}
	if err != nil {
		return err
	}
	draft.commit()
	s.tree, r.Size, r.roots = tree, end, append(r.roots, roots...)
	r.record(entries, result.Unchecked)
	if r.clean() && !last && (end-r.saved)*saveShare >= end {
		return r.flush()
	}
	return nil
}

// prove is rule 46, and holds a retired member to the root at which it ends.
func (r *run) prove(ctx context.Context, tree Frontier) error {
	if r.unrooted {
		return nil
	}
	problems, err := under(ctx, tree, r.Head, r.node.Consistency)
	if r.unrooted = len(problems) > 0; err != nil || r.unrooted {
		r.add(problems...)
		return err
	}
	if m := r.member; m != nil && m.Until.Size == tree.Size && m.Until.Root != tree.root() {
		r.add(Problemf("fork", "the log is retired at size %d with root %s, but the one served has root %s there", tree.Size, m.Until.Root, tree.root()))
	}
	return nil
}

// record notes what a step held, beyond the audit's own state.
func (r *run) record(entries []remote.Entry, unchecked []audit.Unchecked) {
	for _, e := range entries {
		entry := e.Leaf.Obj("entry")
		name := fmt.Sprintf("%.*s", maxTypeName, entry.Type())
		if r.Types[name] == 0 && len(r.Types) >= maxTypes {
			name = "(others)"
		}
		r.Types[name]++
		known := len(unchecked) == 0 || unchecked[0].Index != e.Index
		if !known {
			r.unknown[name]++
			unchecked = unchecked[1:]
		}
		if strings.HasPrefix(entry.Type(), "x_") {
			r.state.x.Seen, r.state.x.Skipped = true, r.state.x.Skipped || r.opts.Plain
			if known && r.clean() {
				r.collect(e.Index, entry)
			}
		} else if known {
			r.state.timestamp = new(e.Leaf.Str("timestamp"))
		}
	}
}
