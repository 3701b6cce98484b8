package record

import (
	"errors"
	"slices"

	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// VerdictsEnd returns one more than the index of an operator's last attestation, challenge review,
// citation check or duplicate check below end in a log, or 0 if it has none there.
func (r *Record) VerdictsEnd(operator, log string, end uint64) (uint64, error) {
	verdicts, err := r.lastEnd(ofVerifier, operator, log, end)
	checks, checksErr := r.lastEnd(ofChecker, operator, log, end)
	return max(verdicts, checks), errors.Join(err, checksErr)
}

func (r *Record) lastEnd(t topic, operator, log string, end uint64) (uint64, error) {
	return whole(r, func() (found uint64, err error) {
		row, err := r.store.Get(t.prefix(operator))
		onShelf, _, parseErr := parseShelf(row)
		for _, s := range onShelf {
			if index := kv.ParseUint(s.place[wire.ScopeSize:]); s.log() == wire.Scope(log) && index < end {
				found = max(found, index+1)
			}
		}
		err = errors.Join(err, parseErr)
		// Scans only go forwards, so it bisects. None lies in [end, the end that was given).
		for from := found; found < end && err == nil; from = found + (end-found)/2 {
			next := end
			err = r.store.Scan(t.prefix(operator)+wire.Scope(log), kv.Uint(from), func(index string, _ []byte) bool {
				next = kv.ParseUint(index)
				return false
			})
			if next < end {
				found = next + 1
			} else {
				end = from
			}
		}
		return found, err
	})
}

// Accepts reports whether one of those is its signer's, on work that
// has opened, at the log that decides that work.
func (r *Record) Accepts(at rules.Ref, entry wire.Object) (bool, error) {
	return whole(r, func() (bool, error) {
		if t, ok := map[string]topic{"citation_check": ofCitations, "duplicate_check": ofDuplicates}[entry.Type()]; ok {
			return r.acceptsCheck(t, at, entry.Str("bundle"))
		}
		claims, err := r.judged(rules.Fact{Ref: at, Type: entry.Type()})
		if len(claims) == 0 || err != nil {
			return false, err
		}
		is := func(v rules.Verdict) bool { return v.Ref == at }
		if entry.Type() == "challenge_review" {
			challenges, err := r.challenges(claims[0])
			return slices.ContainsFunc(challenges, func(c rules.Challenge) bool { return slices.ContainsFunc(c.Reviews, is) }), err
		}
		b, err := r.bundle(entry.Str("bundle"))
		if b == nil || err != nil {
			return false, err
		}
		verdicts, err := r.verdicts(claims[0], []*rules.Bundle{b})
		return slices.ContainsFunc(verdicts, is), err
	})
}

func (r *Record) acceptsCheck(t topic, at rules.Ref, hash string) (bool, error) {
	b, err := r.bundle(hash)
	if b == nil || !r.hosts(at.Log, b) {
		return false, err
	}
	facts, err := r.facts(t, hash)
	i := slices.IndexFunc(facts, func(f rules.Fact) bool { return f.Ref == at })
	if i < 0 {
		return false, err
	}
	v, err := r.verdict(facts[i])
	return v != nil, err
}
