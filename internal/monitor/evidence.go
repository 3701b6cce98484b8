package monitor

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"

	"github.com/sjnode/sjnode/internal/audit"
	"github.com/sjnode/sjnode/internal/wire"
)

// What a monitor makes of a piece of evidence.
const (
	Proven    = "proven"    // a problem of the accused log
	Unfounded = "unfounded" // a problem of the accuser
	Unchecked = "unchecked"
)

// Evidence is an "x_evidence" entry, and the monitor's verdict on it.
type Evidence struct {
	Accuser string `json:"accuser"`
	Index   uint64 `json:"index"` // on the accuser's log
	Accused string `json:"accused"`
	Kind    string `json:"kind"`
	Reason  string `json:"reason"` // the accuser's
	Verdict string `json:"verdict"`
}

// An accusation is an "x_evidence" entry that passed the audit. It is judged on every run.
type accusation struct {
	Index uint64          `json:"index"`
	Entry json.RawMessage `json:"entry"`
}

// A judgment is a verdict and its grounds. Only a proven one has a check.
type judgment struct {
	verdict string
	Problem
}

func (f federationRun) judgeAll(ctx context.Context, r *memberRun) error {
	for _, a := range r.state.x.Accusations {
		entry, err := wire.ParseObject(a.Entry)
		e := wire.ParseEvidence(entry)
		if err != nil || len(e.Extensions) == 0 || e.Verify(nil) != nil {
			return fmt.Errorf("the saved copy of entry %d of %s is damaged; move that log's state away to start again", a.Index, r.Log)
		}
		accused := wire.LogID(e.Key)
		j, err := judge(ctx, e, f.runs[accused])
		if err != nil {
			return err
		}
		f.Evidence = append(f.Evidence, Evidence{r.Log, a.Index, accused, e.Kind, e.Reason, j.verdict})
		switch retired := f.runs[accused] != nil && f.runs[accused].member.Until != (Tree{}); {
		case retired && j.verdict == Proven:
			f.Note("%s: entry %d proves that %s misbehaved, and it has been retired", r.member.Name, a.Index, accused)
		case j.verdict == Proven:
			j.Reason = fmt.Sprintf("%s; the evidence is entry %d of %s", j.Reason, a.Index, r.Log)
			f.add(j.of(accused))
		case j.verdict == Unfounded:
			f.add(Problemf("evidence", "the entry accuses %s, but %s", accused, j.Reason).At(a.Index).of(r.Log))
		default:
			f.Note("%s: entry %d accuses %s, and went unchecked: %s", r.member.Name, a.Index, accused, j.Reason)
		}
	}
	return nil
}

// judge decides on evidence whose heads and proofs verify. accused may be nil.
func judge(ctx context.Context, e wire.Evidence, accused *memberRun) (judgment, error) {
	x := e.Extensions[0]
	end := x.Start + uint64(len(x.Entries))
	switch {
	case e.Kind == wire.EvidenceFork:
		return judgment{Proven, Problemf("fork", "the log has signed two roots for size %d", x.Start)}, nil
	case !accused.sound() || accused.Size < x.Start:
		return judgment{Unchecked, Problemf("", "the first %d entries of that log are not audited", x.Start)}, nil
	case accused.Size < end:
		return retrial(e.Key, x, accused.state)
	}
	switch root, err := accused.rootAt(ctx, end); root {
	case "":
		return judgment{Unchecked, Problemf("", "the node does not serve the first %d entries of that log", end)}, err
	case x.Root:
		return judgment{Unfounded, Problemf("", "its first %d entries pass the audit", end)}, nil
	default:
		return judgment{Proven, Problemf("fork", "the log has signed two roots for size %d", end)}, nil
	}
}

// retrial audits those of an exhibit's entries that follow the accused's state.
func retrial(key string, x wire.Exhibit, s *State) (judgment, error) {
	raw, tree := x.Entries[s.Size()-x.Start:], s.tree
	for _, e := range raw {
		tree = tree.with(wire.LeafHash(e.Leaf))
	}
	if tree.root() != x.Root {
		return judgment{Unchecked, Problemf("", "its entries do not follow those audited here: they are false, or that log has forked")}, nil
	}
	// From here on the accused has signed the leaves. It has not signed the
	// entries beside them, so a mismatch between the two proves nothing.
	var entries []audit.Entry
	for i, e := range raw {
		leaf, err := wire.ParseObject(e.Leaf)
		if err != nil || !bytes.Equal(wire.Canonical(leaf), e.Leaf) {
			return judgment{Proven, Problemf("leaf", "the leaf is not an object in canonical JSON").At(s.Size() + uint64(i))}, nil
		}
		signed, _ := wire.ParseObject(e.Signed)
		entries = append(entries, audit.Entry{Leaf: leaf, Signed: signed})
	}
	draft := newDraft(s.rows)
	result, err := audit.Log{Key: key, Federated: true}.Run(draft, s.Size(), entries)
	if err != nil {
		return judgment{}, err
	}
	for _, p := range result.Problems {
		switch {
		case p.Schema: // and what follows it was judged without its effects
			return judgment{Unchecked, Problemf("", "entry %d fits no schema, and may be of a newer protocol version", p.Index)}, nil
		case p.Check != "signed_entry":
			return judgment{Proven, Problem{Check: p.Check, Reason: p.Reason}.At(p.Index)}, nil
		}
	}
	if last, _ := audit.LastTime(draft); last.After(x.Head.Time()) {
		return judgment{Proven, Problemf("timestamp", "a leaf is stamped %s, after the head that covers it, stamped %s", wire.FormatTime(last), x.Head.Timestamp)}, nil
	}
	return judgment{Unfounded, Problemf("", "nothing in it that the accused signed fails the audit")}, nil
}
