package record

import (
	"slices"

	"github.com/sjnode/sjnode/internal/audit"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// evidenceTypes are the entries that name files by an "evidence" digest.
var evidenceTypes = []string{"attestation", "challenge", "challenge_review", "citation_check", "duplicate_check", "goal_check", "x_rating"}

// EvidenceFiles is the standing of the files that a verdict or a challenge names.
// They stand and fall with the bundle that they are about.
type EvidenceFiles struct {
	Digest string
	Bundle string // "" if they are about none
	// Allowed is set when this node may hold them, and Down when it must not.
	Allowed, Down bool
}

// EvidenceOf returns the standing of an entry's evidence, or nil if it has none.
func (r *Record) EvidenceOf(ref rules.Ref, entry wire.Object) (*EvidenceFiles, error) {
	if !slices.Contains(evidenceTypes, entry.Type()) {
		return nil, nil
	}
	e := &EvidenceFiles{Digest: entry.Str("evidence"), Bundle: entry.Str("bundle")}
	var about *rules.Bundle
	var err error
	if claim := entry.Str("claim"); claim != "" {
		var bundles []*rules.Bundle
		if bundles, err = r.Claim(claim); len(bundles) > 0 {
			about = bundles[max(0, slices.IndexFunc(bundles, func(b *rules.Bundle) bool { return !b.Down() }))]
			e.Bundle = about.Hash
		}
	} else if e.Bundle != "" {
		about, err = r.Bundle(e.Bundle)
	}
	// A log may withdraw a bundle that never opened, or the evidence itself.
	for _, log := range append(r.heeded(), ref.Log) {
		for _, digest := range []string{e.Bundle, e.Digest} {
			if err == nil && !e.Down && digest != "" {
				e.Down, err = audit.Withdrawn(r.ledger.Audit(log), digest)
			}
		}
	}
	e.Down = e.Down || about != nil && about.Down() && !about.Doubtful
	e.Allowed = !e.Down && (about == nil || !about.Down()) && (r.Screens() == 0 || about != nil && about.Screened)
	if entry.Type() == "goal_check" && err == nil { // it repeats the words that were checked
		var p *Posed
		p, err = r.Posed(entry.Str("proof"))
		e.Down = e.Down || p != nil && p.Lost()
		e.Allowed = !e.Down && p != nil && p.Up()
	}
	return e, err
}

// ReviewEvidence queues the evidence about some bundles or claims, whose standing
// has changed.
func (r *Record) ReviewEvidence(subjects ...string) error {
	for _, subject := range subjects {
		if err := r.each(ofEvidence, subject, func(f rules.Fact) error { return r.Evidence.add(f.Place()) }); err != nil {
			return err
		}
	}
	return nil
}
