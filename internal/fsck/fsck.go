// Package fsck checks that a node still holds what it stored, and repairs what peers can
// supply or what can be worked out again.
//
// It signs no head, and takes nothing from a peer but what a hash that it already has bears
// out. It deletes only what is withdrawn, derived or replaced. The node may be running.
package fsck

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/archive"
	"github.com/sjnode/sjnode/internal/files"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/record"
	"github.com/sjnode/sjnode/internal/rounds"
	"github.com/sjnode/sjnode/internal/wake"
	"github.com/sjnode/sjnode/internal/words"
)

// A Node is what is checked.
type Node struct {
	// Stored has the state database, and what its ledger is opened with.
	Stored     ledger.Config
	Federation func() *federation.Config
	Transport  federation.Transport
	Disk

	// The rest is nil until the logs of a stopped node are known to open.
	Ledger  *ledger.Ledger
	Record  *record.Record
	Archive *archive.Archive
	Rounds  *rounds.Rounds
	Words   *words.Store
	Sealed  files.Sealed
	// Derived is the record's database.
	Derived kv.Store

	reading sync.Map // the files and logs that a check is reading, whose damage it reports itself
}

// Disk is what only a node on a real disk has.
type Disk struct {
	// Dirs has the folder of each database, by the name of its check.
	Dirs map[string]string
	// Scratch is a folder for the audit's replays; with "", they are kept in memory.
	Scratch string
	// Replace repairs a damaged public file.
	Replace func(ctx context.Context, digest string) error
	// Bucket is nil for none.
	Bucket Bucket
	// Stopped says that no worker runs.
	Stopped bool
}

// The checks, but for each log's.
const (
	StateTables  = "state tables"
	RecordTables = "record"
	PublicIndex  = "public index"
	SealedIndex  = "sealed index"
	publicFiles  = "public files"
	namedFiles   = "files of entries"
	strayFiles   = "stray files"
	sealedFiles  = "sealed files"
	creditBook   = "credit"
	stateRows    = "state rows"
	startCheck   = "start"
)

// A Fault is some damage. It may name sealed work, so it is only for the node's administrator.
type Fault struct {
	Detail   string `json:"detail"`
	Repaired bool   `json:"repaired"`
	// Remedy says what is left to do.
	Remedy string `json:"remedy,omitempty"`
}

// A Result is the outcome of one check.
type Result struct {
	Check string `json:"check"`
	// Checked says what it read.
	Checked string `json:"checked"`
	// Faults has the first maxFaults of those that were Found.
	Faults   []Fault `json:"faults"`
	Found    int     `json:"found"`
	Repaired int     `json:"repaired"`
	// Error is why it could not finish.
	Error string `json:"error,omitempty"`
}

const maxFaults = 50

// Left returns how many faults have not been repaired.
func (r Result) Left() int { return r.Found - r.Repaired }

// A Report is the outcome of every check.
type Report []Result

// Left returns how many faults have not been repaired.
func (r Report) Left() (n int) {
	for _, result := range r {
		n += result.Left()
	}
	return n
}

// Finished reports whether every check ran to its end.
func (r Report) Finished() bool {
	return !slices.ContainsFunc(r, func(result Result) bool { return result.Error != "" })
}

// Remade reports whether a stopped node's record has been removed, to be made again.
func (r Report) Remade() bool {
	return slices.ContainsFunc(r, func(result Result) bool { return result.Check == RecordTables && result.Repaired > 0 })
}

// A Summary is a report as it is printed.
type Summary struct {
	// OK says that every check finished, and that no damage is left.
	OK      bool   `json:"ok"`
	Running bool   `json:"running"`
	Checks  Report `json:"checks"`
}

// Summary sums up the report of a node.
func (r Report) Summary(running bool) Summary {
	return Summary{r.Left() == 0 && r.Finished(), running, r}
}

// Progress is how far a check or a rebuild has come. Total is 0 if it is not known.
type Progress struct {
	Step  string `json:"step"`
	Done  uint64 `json:"done"`
	Total uint64 `json:"total"`
}

// Options say how to check.
type Options struct {
	Repair bool
	// Progress, if set, is called often.
	Progress func(Progress)

	// The rest is the scrub's.
	background bool
	pace       func(ctx context.Context, bytes int) error
	from       string            // a mark to resume from
	mark       func(mark string) // all before it is sound
	found      func()
}

// A check is one step of a pass. It can resume from any of its marks.
type check struct {
	name string
	run  func(*run) error
}

// A run is one check under way.
type run struct {
	*Node
	Options
	ctx    context.Context
	result Result
}

// Stage says what must be open for some checks.
type Stage int

// The stages, in order. A stopped node opens more before each.
const (
	Closed    Stage = iota // nothing
	StateOpen              // the state database
	AllOpen
)

func (n *Node) checks(stage Stage) []check {
	switch stage {
	case Closed:
		return n.tableChecks()
	case StateOpen:
		return n.logChecks()
	}
	// The rows come last, so that what is left of their damage is what nothing could repair.
	return []check{
		{publicFiles, (*run).publicFiles}, {namedFiles, (*run).namedFiles}, {strayFiles, (*run).strayFiles},
		{sealedFiles, (*run).sealedFiles}, {creditBook, (*run).credit}, {stateRows, (*run).stateRows},
	}
}

func (n *Node) allChecks() []check {
	return slices.Concat(n.checks(Closed), n.checks(StateOpen), n.checks(AllOpen))
}

// Check runs every check.
func (n *Node) Check(ctx context.Context, opts Options) Report {
	return n.runAll(ctx, opts, n.allChecks())
}

// CheckStage runs the checks of one stage.
func (n *Node) CheckStage(ctx context.Context, opts Options, stage Stage) Report {
	return n.runAll(ctx, opts, n.checks(stage))
}

func (n *Node) runAll(ctx context.Context, opts Options, checks []check) (report Report) {
	for _, c := range checks {
		report = append(report, n.runOne(ctx, opts, c))
	}
	return report
}

func (n *Node) runOne(ctx context.Context, opts Options, c check) Result {
	r := &run{Node: n, Options: opts, ctx: ctx, result: Result{Check: c.name, Faults: []Fault{}}}
	err := r.progress(0, 0, 0)
	if err == nil {
		err = c.run(r)
	}
	if errors.Is(err, kv.ErrDamaged) {
		r.fault(Fault{Detail: "it met a damaged row, and went no further: " + brief(err), Remedy: r.repairOr(restoreState)})
	} else if err != nil {
		r.result.Error = err.Error()
	}
	return r.result
}

func (r *run) fault(f Fault) {
	if r.result.Found++; f.Repaired {
		r.result.Repaired++
	}
	// One that is left matters more than one that is repaired.
	if i := slices.IndexFunc(r.result.Faults, func(f Fault) bool { return f.Repaired }); len(r.result.Faults) < maxFaults {
		r.result.Faults = append(r.result.Faults, f)
	} else if i >= 0 && !f.Repaired {
		r.result.Faults[i] = f
	}
	if r.found != nil {
		r.found()
	}
}

// mend notes a fault, having tried repair if that was asked for. otherwise is what to do if it fails.
func (r *run) mend(detail, otherwise string, repair func() error) {
	f := Fault{Detail: detail, Remedy: r.repairOr(otherwise)}
	if r.Repair {
		if err := repair(); err != nil {
			f.Detail += "; the repair failed: " + err.Error()
		} else {
			f.Repaired, f.Remedy = true, ""
		}
	}
	r.fault(f)
}

func (r *run) repairOr(otherwise string) string {
	if r.Repair {
		return otherwise
	}
	return `run "sjnode fsck --repair"`
}

// progress accounts for bytes that have been read, and waits if they came too fast.
func (r *run) progress(bytes int, done, total uint64) error {
	if r.Progress != nil {
		r.Progress(Progress{r.result.Check, done, total})
	}
	return r.read(bytes)
}

func (r *run) read(bytes int) error {
	if r.pace != nil {
		return r.pace(r.ctx, bytes)
	}
	return r.ctx.Err()
}

// reached notes a mark, unless a fault lies before it that a resumed check must find again.
func (r *run) reached(mark string) {
	if r.mark != nil && r.result.Left() == 0 {
		r.mark(mark)
	}
}

// grace is how long a check waits, in all, for a running node's workers to finish what they
// are in the middle of, such as an erasure that has only just been logged.
const grace = 10 * time.Second

// lasts reports whether a condition holds, and goes on holding for the grace that is left.
func (r *run) lasts(left *time.Duration, holds func() (bool, error)) (bool, error) {
	for tries := 1; ; tries++ {
		// Even with none left, a second look rules out a change between the reads of the first.
		if still, err := holds(); !still || err != nil || r.Stopped || tries > 1 && *left <= 0 {
			return still && err == nil, err
		}
		pause := wake.Backoff(tries, 10*time.Millisecond, time.Second)
		if *left -= pause; !wake.Sleep(r.ctx, pause, nil) {
			return false, r.ctx.Err()
		}
	}
}

func count[N int | uint64](n N, one string) string {
	switch {
	case n == 1:
		return "1 " + one
	case one == "entry":
		one = "entrie"
	}
	return fmt.Sprintf("%d %ss", n, one)
}

func size(bytes int64) string {
	switch {
	case bytes >= 1e9:
		return fmt.Sprintf("%.1f GB", float64(bytes)/1e9)
	case bytes >= 1e6:
		return fmt.Sprintf("%.1f MB", float64(bytes)/1e6)
	}
	return fmt.Sprintf("%.1f kB", float64(bytes)/1e3)
}
