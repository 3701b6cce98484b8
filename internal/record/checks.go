package record

import (
	"errors"
	"slices"
	"time"

	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/rules"
)

// maxExamined is how many of an operator's verdicts are examined: its first ones, which
// have had the longest to be settled.
const maxExamined = 256

// maxChecks is how many organizations' checks of a whole bundle are read: the first ones.
const maxChecks = 8

// HeldUp counts, up to most, an operator's verdicts on claims that have held up, as
// [rules.Claim.HeldUp] defines it.
func (r *Record) HeldUp(operator string, most int, now time.Time) (int, error) {
	return whole(r, func() (held int, err error) {
		facts, err := r.firstFacts(ofVerifier, operator, maxExamined)
		examined := 0
		for _, f := range facts {
			claims, err := r.judged(f)
			if err != nil {
				return 0, err
			}
			for _, id := range claims {
				if examined++; held >= most || examined > maxExamined {
					return held, nil
				}
				c, err := r.dossierOf(id)
				if err != nil {
					return 0, err
				}
				if c != nil && c.HeldUp(f.Ref, now) {
					held++
				}
			}
		}
		return held, err
	})
}

// judged returns the claims that an attestation or a challenge review is about.
func (r *Record) judged(f rules.Fact) ([]string, error) {
	leaf, err := r.ledger.Leaf(f.Log, f.Index)
	if err != nil || f.Type == "attestation" {
		claims := leaf.Obj("entry").Obj("claims").Names()
		return claims[:min(len(claims), bundle.MaxClaims)], err
	}
	challenge, err := r.ledger.Leaf(f.Log, leaf.Obj("entry").Uint("challenge"))
	return []string{challenge.Obj("entry").Str("claim")}, err
}

// dossierOf returns nil for a claim that is unknown.
func (r *Record) dossierOf(id string) (*rules.Claim, error) {
	bundles, err := r.Claim(id)
	if err != nil || len(bundles) == 0 {
		return nil, err
	}
	return r.Dossier(id, bundles)
}

// Prompted reports whether other organizations' checks found something to correct in a
// bundle, as [rules.Claim.Faulted] defines it. Verdicts on its earlier versions do not
// count, so one finding prompts one correction.
func (r *Record) Prompted(b *rules.Bundle) (bool, error) {
	return whole(r, func() (bool, error) {
		ids, err := r.Claims(b)
		citations, citationsErr := r.Citations(b)
		all := rules.Claim{Organization: b.Author.Organization, Verdicts: citations}
		err = errors.Join(err, citationsErr)
		for _, id := range ids {
			verdicts, verdictsErr := r.verdicts(id, []*rules.Bundle{b})
			matches, matchesErr := r.matches(id)
			challenges, challengesErr := r.challenges(id)
			all.Verdicts, all.Matches, all.Challenges = append(all.Verdicts, verdicts...), append(all.Matches, matches...), append(all.Challenges, challenges...)
			err = errors.Join(err, verdictsErr, matchesErr, challengesErr)
		}
		return all.Faulted(r.ledger.Now()), err
	})
}

// Citations returns the citation checks of a bundle that count, each with its worst
// verdict.
func (r *Record) Citations(b *rules.Bundle) ([]rules.Verdict, error) { return r.checks(ofCitations, b) }

// checks returns each other organization's first check of a whole bundle, at its host.
func (r *Record) checks(t topic, b *rules.Bundle) (checks []rules.Verdict, err error) {
	facts, err := r.facts(t, b.Hash)
	for _, f := range slices.DeleteFunc(facts, func(f rules.Fact) bool { return !r.hosts(f.Log, b) }) {
		v, err := r.verdict(f)
		if err != nil {
			return nil, err
		}
		if v != nil {
			checks = append(checks, *v)
		}
	}
	if len(checks) == 0 {
		return nil, err
	}
	votes := rules.Votes(checks, checks[0].Job, b.Author.Organization)
	return votes[:min(len(votes), maxChecks)], nil
}
