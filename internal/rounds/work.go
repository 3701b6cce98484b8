package rounds

import (
	"slices"
	"time"

	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// newWork reads from a submission what its jobs depend on.
func (r *Rounds) newWork(s Submission) (rules.Work, error) {
	manifest := s.Bundle.Manifest
	compute := manifest.Obj("compute")
	w := rules.Work{Author: s.Operator, Organization: s.Organization, Families: manifest.Strs("model_families"), Screens: r.Record.Screens(), Sealed: r.Ledger.Now()}
	if len(w.Families) == 0 && manifest.Str("written_by") != "person" {
		w.Families = s.Families // the manifest does not say, so any that its author runs
	}
	w.Needs = rules.Capacity{Software: compute.Strs("software")}
	w.Needs.Minutes, _ = compute["minutes"].(float64)
	w.Needs.GPU, _ = compute["gpu"].(bool)
	for _, c := range s.Bundle.Claims {
		claim := rules.WorkClaim{ID: c.ID}
		for _, item := range c.Value.List("evidence") {
			evidence, _ := item.(wire.Object)
			claim.Computed, claim.Proved = claim.Computed || evidence.Has("produced_by"), claim.Proved || evidence.Has("proof")
			if checker := evidence.Str("checker"); checker != "" && !slices.Contains(w.Needs.Checkers, checker) {
				w.Needs.Checkers = append(w.Needs.Checkers, checker)
			}
		}
		w.Claims = append(w.Claims, claim)
	}
	for _, data := range s.Inline {
		if w.Needs.Bytes += int64(len(data)); len(data) <= bundle.MaxListBytes && s.Bundle.Files["data/external.json"] != "" {
			w.Needs.Pointed = max(w.Needs.Pointed, pointed(s.Bundle, data))
		}
	}
	for _, digest := range s.Uploaded {
		held, _, err := r.Sealed.Progress(holderUpload+r.token(s.Operator, digest), digest)
		if w.Needs.Bytes += held; err != nil {
			return w, err
		}
	}
	return w, nil
}

// pointed returns the bytes that a file points to, if it is the bundle's list of those.
func pointed(b *bundle.Bundle, data []byte) (total int64) {
	if wire.DigestBytes(data) != b.Files["data/external.json"] {
		return 0
	}
	list, _ := wire.Parse(data)
	items, _ := list.([]any)
	for _, item := range items {
		pointer, _ := item.(wire.Object)
		total += int64(pointer.Uint("bytes"))
	}
	return total
}

// save writes a round, and lists it among those with jobs for as long as it has any.
func save(tx *ledger.Tx, round *Round, now time.Time) {
	digits := wire.Hex(round.Bundle)
	kv.SetJSON(tx, rowRound+digits, round)
	listed := func(prefix string, is bool) {
		if is {
			tx.Set(prefix+digits, []byte{})
		} else {
			tx.Set(prefix+digits, nil)
		}
	}
	listed(rowSealedWork, !round.Open && !round.Withdrawn)
	listed(rowPublicWork, round.Open && !round.Withdrawn && len(round.Wanted(now)) > 0)
}

// deadline gives a lease its whole time again if this node has been down since it
// began: the host's downtime counts against no verifier.
func (r *Rounds) deadline(round *Round, lease rules.Lease) time.Time {
	if renewed := r.started.Add(round.LeaseTime(lease.Kind)); lease.Assigned.Before(r.started) && renewed.After(lease.Deadline) {
		return renewed
	}
	return lease.Deadline
}

// lapse ends a round's leases that are past their deadline, and returns them.
func (r *Rounds) lapse(round *Round, now time.Time) (lapsed []rules.Lease) {
	round.Leases = slices.DeleteFunc(round.Leases, func(lease rules.Lease) bool {
		late := now.After(r.deadline(round, lease))
		if late {
			lapsed, round.Barred = append(lapsed, lease), append(round.Barred, lease.Operator, lease.Organization)
		}
		return late
	})
	return lapsed
}
