package monitor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/sjnode/sjnode/internal/remote"
	"github.com/sjnode/sjnode/internal/wire"
)

// A Member is one log of a federation.
type Member struct {
	Name string
	Log  string // the ID, which pins its key
	// Until, unless zero, is where the log is retired.
	Until Tree
}

// A FederationReport is the audit of every member's log at one node. Its
// problems and notes include those of the members.
type FederationReport struct {
	Outcome
	Node    string         `json:"node,omitempty"`
	Members []MemberReport `json:"members"`
	// CrossLogged counts the heads in "x_cross_log" entries that this run found true.
	CrossLogged int        `json:"cross_logged"`
	Evidence    []Evidence `json:"evidence"`
}

// A MemberReport is the audit of one member's log by itself.
type MemberReport struct {
	Name string `json:"name"`
	*Report
}

// A claim is a head in an "x_cross_log" entry that is not yet found true.
type claim struct {
	Index uint64 `json:"index"`
	Log   string `json:"log"`
	Tree
}

// collect keeps the entries that can only be checked against other logs.
func (r *run) collect(index uint64, entry wire.Object) {
	x := &r.state.x
	switch typ := entry.Type(); {
	case typ == "x_evidence" && r.member == nil:
		r.Note("entry %d accuses %s; audit the whole federation to have the evidence judged", index, entry.Str("log"))
	case typ == "x_evidence":
		x.Accusations = append(x.Accusations, accusation{index, wire.Canonical(entry)})
	case typ == "x_cross_log" && r.member != nil:
		for _, item := range entry.List("heads") {
			head := item.(wire.Object)
			x.Claims = append(x.Claims, claim{index, head.Str("log"), Tree{head.Uint("size"), head.Str("root")}})
		}
	}
}

type federationRun struct {
	*FederationReport
	runs map[string]*memberRun // by log ID
}

type memberRun struct {
	*run
	proven map[uint64]string // roots by size, of those that took a proof
}

// CheckFederation audits a node's copy of each member's log, and then what the
// logs say of each other. Without members, it takes those that the node lists.
// The state of each log is a file in dir.
func CheckFederation(ctx context.Context, node *remote.Client, members []Member, dir string, opts Options) *FederationReport {
	f := federationRun{&FederationReport{Node: node.URL(), Members: []MemberReport{}, Evidence: []Evidence{}}, map[string]*memberRun{}}
	f.End(f.check(ctx, node, members, dir, opts))
	return f.FederationReport
}

func (f federationRun) check(ctx context.Context, node *remote.Client, members []Member, dir string, opts Options) error {
	if opts.Plain || len(opts.Trusted) > 0 {
		return errors.New("a member's log must pass with its x_ entries, and with no other log trusted; leave out those options")
	}
	if members == nil {
		listed, err := node.Members(ctx)
		if err != nil {
			return err
		}
		for _, m := range listed {
			members = append(members, Member{Name: wire.Printable(fmt.Sprintf("%.63s", m.Name)), Log: m.Log})
		}
	}
	if len(members) == 0 {
		return errors.New("the federation has no members; check the node's own log instead")
	}
	var failures []error
	for _, m := range members {
		r := newRun(node.Replica(m.Log), opts)
		r.Log, r.member = m.Log, &m
		r.End(r.checkMember(ctx, Store{Dir: dir}.path("", m.Log)))
		r.verifier = nil // its caches are of no more use
		f.runs[m.Log], f.Members = &memberRun{r, map[uint64]string{}}, append(f.Members, MemberReport{m.Name, r.Report})
		for _, p := range r.Problems {
			f.add(p.of(m.Log))
		}
		for _, note := range r.Unchecked {
			f.Note("%s: %s", m.Name, note)
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		} else if r.Error != nil {
			failures = append(failures, fmt.Errorf("%s: %s", m.Name, *r.Error))
		}
	}
	for _, m := range members {
		if r := f.runs[m.Log]; r.state != nil {
			failures = append(failures, f.checkClaims(ctx, r), f.judgeAll(ctx, r))
		}
	}
	return errors.Join(failures...)
}

func (r *run) checkMember(ctx context.Context, path string) (err error) {
	if r.state, err = loadState(path, false); err != nil {
		return err
	}
	// Retirement may cut off, or leave on a dead fork, what was audited before.
	if r.state.x.Until != r.member.Until {
		r.state = &State{x: sidecar{Until: r.member.Until}}
	}
	d, err := r.node.Describe(ctx)
	if err != nil {
		return err
	}
	if d.Log != r.member.Log {
		r.add(Problemf("log_changed", "the node serves %s as this member's log", d.Log))
		return nil
	}
	r.save = func() error { return r.state.save(path) }
	return r.audit(ctx, d)
}

// checkClaims holds a member to the heads that it cross-logged. A claim stays in
// the state until it is found true, so a false one fails every later run.
func (f federationRun) checkClaims(ctx context.Context, r *memberRun) (err error) {
	x, waiting := &r.state.x, map[string]int{}
	before := len(x.Claims)
	x.Claims = slices.DeleteFunc(x.Claims, func(c claim) bool {
		var root string
		if err == nil {
			root, err = f.runs[c.Log].rootAt(ctx, c.Size)
		}
		if root == "" {
			waiting[c.Log]++
		} else if root != c.Root && len(f.Problems) < maxProblems {
			f.add(Problemf("cross_log", "the entry gives %s the root %s at size %d, but its root there is %s: the entry is false, or that log has forked",
				c.Log, c.Root, c.Size, root).At(c.Index).of(r.Log))
		}
		return root == c.Root
	})
	for _, log := range slices.Sorted(maps.Keys(waiting)) {
		f.Note("%s: cross-logged heads of %s that lie beyond what was audited of it: %d", r.member.Name, log, waiting[log])
	}
	if f.CrossLogged += before - len(x.Claims); len(x.Claims) < before && r.Result == OK {
		err = errors.Join(err, r.save())
	}
	return err
}

// sound reports whether there is such a member, and its log passed by itself.
func (r *memberRun) sound() bool { return r != nil && r.Result == OK }

// rootAt returns the log's root at a size, or "" if the audit has not reached it.
func (r *memberRun) rootAt(ctx context.Context, size uint64) (string, error) {
	switch {
	case !r.sound() || size > r.Size:
		return "", nil
	case size == r.Size:
		return r.state.tree.root(), nil
	case size > r.From:
		return wire.FormatHash(r.roots[size-r.From-1]), nil
	case size > r.Head.Size: // the node trails
		return "", nil
	case r.proven[size] != "":
		return r.proven[size], nil
	}
	// An earlier run read those leaves. A consistency proof that failed would not
	// say whether the claim or the node is wrong; an inclusion proof gives the root.
	entries, err := r.node.Entries(ctx, size-1, size)
	if err != nil {
		return "", err
	}
	proof, err := r.node.Inclusion(ctx, size-1, r.Head.Size)
	if err != nil {
		return "", err
	}
	if !wire.VerifyInclusion(size-1, r.Head.Size, entries[0].LeafHash, r.Head.Root, proof) {
		return "", fmt.Errorf("the node's inclusion proof for entry %d of %s does not verify; use another node", size-1, r.Log)
	}
	r.proven[size] = rootThrough(size-1, r.Head.Size, entries[0].LeafHash, proof)
	return r.proven[size], nil
}
