package monitor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sjnode/sjnode/internal/remote"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	// copyPatience is how long an entry may be on one log only.
	copyPatience = 24 * time.Hour
	// receiptsAtOnce bounds the goroutines that fetch receipts.
	receiptsAtOnce = 8
)

// A LogsReport is the comparison of a log with one that copies it.
type LogsReport struct {
	Outcome
	First  Reading `json:"first,omitzero"`
	Second Reading `json:"second,omitzero"`
	// Matched counts the pairs of all runs. The others count the entries that
	// are on that log only, and not yet overdue on the other.
	Matched         int `json:"matched"`
	WaitingOnFirst  int `json:"waiting_on_first"`
	WaitingOnSecond int `json:"waiting_on_second"`
}

// A Reading says how far one of two logs has been read.
type Reading struct {
	Node string `json:"node"`
	Log  string `json:"log"`
	Read uint64 `json:"read"`
	Size uint64 `json:"size"`
}

// comparison is the state between runs.
type comparison struct {
	Sides    [2]side   `json:"sides"`
	Matched  int       `json:"matched"`
	Findings []Problem `json:"findings"` // about pairs, which nothing can mend
}

type side struct {
	Pin
	Frontier
	Unpaired map[string]single `json:"unpaired"` // by entry digest
}

// A single is an entry that is on one log only.
type single struct {
	Index   uint64            `json:"index"`
	Time    time.Time         `json:"time"`
	Members map[string]string `json:"members,omitempty"` // digests of the leaf's members that a copy must share
}

// A copyCheck asks that a receipt of the first log list no copy on the second,
// or the one at index second.
type copyCheck struct {
	first, second uint64
	paired        bool
}

type logsRun struct {
	*LogsReport
	nodes  [2]*remote.Client
	opts   Options
	state  comparison
	checks []copyCheck
}

// CompareLogs pairs the entries of a first log, which forwards all that it
// logs, with those of a second. Of opts it uses MaxEntries, Step and Progress.
func CompareLogs(ctx context.Context, first, second *remote.Client, store Store, now time.Time, opts Options) *LogsReport {
	r := &logsRun{LogsReport: new(LogsReport), nodes: [2]*remote.Client{first, second}, opts: opts}
	r.End(r.compare(ctx, store, now))
	return r.LogsReport
}

func (r *logsRun) compare(ctx context.Context, store Store, now time.Time) (err error) {
	var served [2]*remote.Description
	for i, node := range r.nodes {
		if served[i], err = node.Describe(ctx); err != nil {
			return err
		}
	}
	if served[0].Log == served[1].Log {
		return fmt.Errorf(`both addresses serve %s; give two logs, or use "monitor check" on each address`, served[0].Log)
	}
	path := store.path("compare_", served[0].Log, served[1].Log)
	if err := r.load(path); err != nil {
		return unusable(path, err)
	}
	kept := slices.Clone(r.state.Findings)
	for i, reading := range []*Reading{&r.First, &r.Second} {
		before := len(r.Problems)
		err = r.read(ctx, i, served[i])
		for j := before; j < len(r.Problems); j++ {
			r.Problems[j].Log = served[i].Log
		}
		*reading = Reading{r.nodes[i].URL(), served[i].Log, r.state.Sides[i].Size, r.state.Sides[i].size()}
		if err != nil {
			break
		}
	}
	if err != nil || !r.clean() { // what this run paired is unproven
		r.add(kept...)
		return err
	}
	r.Matched = r.state.Matched
	r.overdue(now)
	err = r.checkCopies(ctx)
	if r.add(r.state.Findings...); err != nil {
		return err
	}
	return WriteJSON(path, r.state)
}

func (r *logsRun) load(path string) error {
	err := ReadJSON(path, &r.state)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	for i := range r.state.Sides {
		s := &r.state.Sides[i]
		if err == nil && (!s.Pin.valid() || !s.Frontier.valid() || s.Size > s.size()) {
			return errors.New("its logs, keys, heads and ranges do not fit together")
		}
		if s.Unpaired == nil {
			s.Unpaired = map[string]single{}
		}
	}
	return nil
}

// read takes one log's new entries, under rules 1 to 9, 14 and 46.
func (r *logsRun) read(ctx context.Context, i int, d *remote.Description) (err error) {
	s, node := &r.state.Sides[i], r.nodes[i]
	problems := s.admit(d, s.size())
	if len(problems) == 0 && s.Head != nil {
		problems, err = joinHeads(ctx, s.Head, d.Head, node.Consistency)
	}
	if r.add(problems...); err != nil || len(problems) > 0 {
		return err
	}
	if s.Pin = (Pin{d.Log, d.PublicKey, d.Head}); d.Head == nil {
		return nil
	}
	from, end := s.Size, r.opts.end(s.Size, d.Head.Size)
	for s.Size < end && len(r.Problems) < maxProblems {
		entries, err := node.Entries(ctx, s.Size, min(end, s.Size+r.opts.step()))
		if err != nil {
			return err
		}
		s.Frontier, problems = grow(s.Frontier, entries, nil)
		r.add(problems...)
		for _, e := range entries {
			r.pair(i, e)
		}
		r.opts.progress(d.Log, from, s.Size, end)
	}
	if s.Size < d.Head.Size {
		r.Note("the last %d entries of %s are not read yet; run again to go on", d.Head.Size-s.Size, d.Log)
	}
	problems, err = under(ctx, s.Frontier, d.Head, node.Consistency)
	r.add(problems...)
	return err
}

func (r *logsRun) pair(i int, e remote.Entry) {
	entry := e.Leaf.Obj("entry")
	stamped, timed := wire.ParseTime(e.Leaf.Str("timestamp"))
	if _, typed := entry["type"].(string); !typed || !timed {
		r.add(Problemf("leaf", `the leaf has no valid timestamp, or no entry with a string "type"`).At(e.Index))
		return
	}
	if wire.Digest(wire.Detach(e.Signed)) != wire.Digest(entry) {
		r.add(Problemf("signed_entry", "the entry served as signed is not the one that the leaf holds").At(e.Index))
		return
	}
	own, other, digest := &r.state.Sides[i], &r.state.Sides[1-i], wire.Digest(e.Signed)
	if original, repeated := own.Unpaired[digest]; repeated {
		r.Note("entry %d of %s repeats its entry %d, and was not paired", e.Index, own.Log, original.Index)
		return
	}
	var pair [2]single
	pair[i] = single{e.Index, stamped, sharedMembers(e.Leaf)}
	var found bool
	if pair[1-i], found = other.Unpaired[digest]; !found {
		own.Unpaired[digest] = pair[i]
		return
	}
	delete(other.Unpaired, digest)
	r.state.Matched++
	var differ []string
	for name, value := range pair[0].Members {
		if copied, both := pair[1].Members[name]; both && copied != value {
			differ = append(differ, name)
		}
	}
	if slices.Sort(differ); len(differ) > 0 {
		r.state.Findings = append(r.state.Findings, Problemf("copies_differ", "the leaf and its copy, entry %d of the second log, differ in %.300s",
			pair[1].Index, fmt.Sprintf("%q", differ)).At(pair[0].Index).of(r.state.Sides[0].Log))
	}
	if entry.Type() == "bundle" {
		r.checks = append(r.checks, copyCheck{pair[0].Index, pair[1].Index, true})
	}
}

func sharedMembers(leaf wire.Object) map[string]string {
	members := map[string]string{}
	for name, value := range leaf {
		if seal, ok := value.(wire.Object); ok && name == "sealed" {
			value = seal["salt"] // the index is each log's own
		}
		if name != "timestamp" && name != "entry" {
			members[name] = wire.Digest(value)
		}
	}
	return members
}

// overdue reports the entries that the other log has had time to take.
func (r *logsRun) overdue(now time.Time) {
	checks, waiting := [2]string{"not_on_second", "not_on_first"}, [2]*int{&r.WaitingOnFirst, &r.WaitingOnSecond}
	for i, own := range r.state.Sides {
		other := r.state.Sides[1-i]
		for _, e := range slices.SortedFunc(maps.Values(own.Unpaired), func(a, b single) int { return cmp.Compare(a.Index, b.Index) }) {
			if now.Sub(e.Time) <= copyPatience || other.Size < other.size() {
				*waiting[i]++
				continue
			}
			r.add(Problemf(checks[i], "the entry was logged at %s, and over a day later %s does not hold it", wire.FormatTime(e.Time), other.Log).At(e.Index).of(own.Log))
			if i == 0 {
				r.checks = append(r.checks, copyCheck{first: e.Index})
			}
		}
	}
}

// checkCopies holds the first log to what its receipts say of the second.
func (r *logsRun) checkCopies(ctx context.Context) error {
	copies := make([][]remote.Copy, len(r.checks))
	g, ctx := errgroup.WithContext(ctx)
	g.SetLimit(receiptsAtOnce)
	for i, c := range r.checks {
		g.Go(func() (err error) {
			copies[i], err = r.nodes[0].Copies(ctx, c.first)
			return err
		})
	}
	err := g.Wait()
	for i, c := range r.checks {
		at := slices.IndexFunc(copies[i], func(c remote.Copy) bool { return c.Log == r.Second.Log })
		if at < 0 || c.paired && copies[i][at].Index == c.second {
			continue
		}
		p := Problemf("false_copy", "the receipt says that the second log holds the entry at %d, and it does not", copies[i][at].Index).At(c.first).of(r.First.Log)
		if c.paired {
			r.state.Findings = append(r.state.Findings, p)
		} else {
			r.add(p)
		}
	}
	return err
}
