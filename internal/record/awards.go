package record

import (
	"errors"
	"slices"
	"time"

	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// Awards come from three kinds of subject: a claim, the proof of a goal, and a bundle's case, which is
// the hazard concerns about it and the misses of its canary.

const (
	rowTwin = "twin/" // <log>, <a canary's bundle>

	ofCase  topic = "C" // under a bundle
	ofCased topic = "D" // the same, and the checks of proofs, under their signer

	// Only a flooded subject has more than maxAwards. Its first ones count, so nothing is washed out.
	maxAwards = 256
	// maxFoundations is how many of a claim's dependencies it credits: the first by ID.
	maxFoundations = 100
)

// A twin is a canary that its log has revealed. Its verdicts are logged after it.
type twin struct {
	Source string
	Moved  []string `json:",omitempty"`
}

func twinKey(log, hash string) string { return rowTwin + wire.Scope(log) + wire.Scope(hash) }

// canary files a "canary", or the "x_moved" that follows it.
func (f *filer) canary(fact rules.Fact, entry wire.Object) error {
	key := twinKey(fact.Log, entry.Str("bundle"))
	known, err := kv.GetJSON[twin](f.writes, key)
	switch {
	case fact.Type == "canary" && known == nil:
		kv.SetJSON(f.writes, key, twin{Source: entry.Str("source")})
	case fact.Type == "x_moved" && known != nil && known.Moved == nil:
		kv.SetJSON(f.writes, key, twin{known.Source, first(entry.Strs("claims"), bundle.MaxClaims)})
	}
	return err
}

// missed reports whether verdicts on the twin's claims miss it. Where a log does not say
// which claims read the moved result, only calling them all reproduced is surely a miss.
func (t *twin) missed(claims wire.Object) bool {
	reproduced := func(claim string) bool { return claims.Str(claim) == "reproduced" }
	if t.Moved != nil {
		return slices.ContainsFunc(t.Moved, reproduced)
	}
	return !slices.ContainsFunc(claims.Names(), func(claim string) bool { return !reproduced(claim) })
}

// cased files a concern, or the miss of a canary, under the bundle whose round it was part of.
func (f *filer) cased(fact rules.Fact, entry wire.Object) error {
	source := fact.Bundle
	if entry.Str("job") == "reproduction" {
		t, err := kv.GetJSON[twin](f.writes, twinKey(fact.Log, fact.Bundle))
		if err != nil {
			return err
		}
		if t != nil {
			if source = t.Source; t.missed(entry.Obj("claims")) {
				fact.Verdict = rules.CanaryMissed
			}
		}
	}
	if rules.IsConcern(fact.Hazard) || fact.Verdict == rules.CanaryMissed {
		f.file(ofCase, source, fact)
		f.file(ofCased, fact.Operator, rules.Fact{Ref: fact.Ref, Bundle: source})
	}
	return nil
}

// claimAwards returns what a claim brings anyone, given its statuses.
func (r *Record) claimAwards(id string, bundles []*rules.Bundle, c *rules.Claim, statuses []string, now time.Time) ([]rules.Award, error) {
	awards := first(c.Awards(bundles[0].Author.ID, statuses, now), maxAwards)
	// A rebuild would not know the dependencies of a claim whose files are gone.
	if !slices.Contains(statuses, "reproduced") || contentsOfAny(bundles) == nil {
		return awards, nil
	}
	foundations, err := r.linked(rowRests, id, maxFoundations)
	var by builder
	if len(foundations) > 0 && err == nil {
		by, err = r.builderOf(bundles[0])
	}
	for _, item := range foundations {
		holders, err := r.Claim(item)
		if err != nil {
			return nil, err
		}
		if len(holders) > 0 && by.credits(holders[0].Author) {
			awards = append(awards, rules.Award{Operator: holders[0].Author.ID, Kind: rules.BuiltOn, Item: item, Builder: by.name})
		}
	}
	onPosts, postsErr := r.postAwards(bundles)
	return append(awards, onPosts...), errors.Join(err, postsErr)
}

// A builder is the author of a study, as it counts for those whose work the study rests on.
type builder struct {
	organization string
	then         rules.Group // when the study was sealed
	// name is its group's now, so that one that is renamed or merged is still one.
	name string
}

func (r *Record) builderOf(b *rules.Bundle) (builder, error) {
	organization := b.Author.Organization
	then, err := r.GroupAt(organization, b.Host.Fact)
	now, nowErr := r.Group(organization)
	return builder{organization, then, now.Name(organization)}, errors.Join(err, nowErr)
}

func (b builder) credits(o *rules.Operator) bool {
	return b.organization != "" && !b.then.Joins(b.organization, o.Organization)
}

// linked returns the first claims that one rests on, or that rest on it.
func (r *Record) linked(row, id string, most int) (claims []string, err error) {
	err = r.store.Scan(row+wire.Scope(id), "", func(scope string, _ []byte) bool {
		claims = append(claims, "claim:"+unscope(scope))
		return len(claims) < most
	})
	return claims, err
}

// caseAwards returns what a bundle's case brings anyone, and whether it has one.
func (r *Record) caseAwards(hash string) (awards []rules.Award, found bool, err error) {
	facts, err := r.facts(ofCase, hash)
	if err != nil || len(facts) == 0 {
		return nil, false, err
	}
	b, err := r.Bundle(hash)
	screens, screensErr := r.facts(ofScreens, hash)
	withdrawals, withdrawalsErr := r.facts(ofWithdrawals, hash)
	if err := errors.Join(err, screensErr, withdrawalsErr); err != nil {
		return nil, true, err
	}
	// A bundle that was withdrawn while sealed has no host, and only that log can speak of it.
	var withdrawn []string
	for _, f := range withdrawals {
		if (f.Reason == "hazard" || f.Reason == "private_data") && (b == nil || r.hosts(f.Log, b)) {
			withdrawn = append(withdrawn, f.Log)
		}
	}
	var voices []rules.Verdict
	for _, f := range append(facts, slices.DeleteFunc(screens, func(f rules.Fact) bool { return rules.IsConcern(f.Hazard) })...) {
		if b != nil && !r.hosts(f.Log, b) || b == nil && !slices.Contains(withdrawn, f.Log) {
			continue
		}
		v, err := r.verdict(f)
		if err != nil {
			return nil, true, err
		}
		if v == nil {
			continue
		}
		if f.Hazard != "" {
			voices = append(voices, *v)
		}
		if miss := (rules.Award{Operator: f.Operator, Kind: rules.CanaryMissed}); f.Verdict == rules.CanaryMissed && b != nil && !slices.Contains(awards, miss) {
			// Or a host could call real work a canary, and so frame those who reproduced it.
			if genuine, err := r.Bundle(f.Bundle); err != nil {
				return nil, true, err
			} else if genuine == nil || !r.hosts(f.Log, genuine) {
				awards = append(awards, miss)
			}
		}
	}
	return first(append(awards, rules.ConcernAwards(voices, len(withdrawn) > 0)...), maxAwards), true, nil
}
