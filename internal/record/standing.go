package record

import (
	"errors"
	"slices"
	"time"

	"github.com/sjnode/sjnode/internal/rules"
)

// Dossier gathers what a claim's statuses depend on. bundles are those that
// [Record.Claim] returned for it.
//
// Only its author's bundles count. Anyone can publish a copy of a claim at a host of
// their choosing, and verdicts on that must not decide for the original.
func (r *Record) Dossier(id string, bundles []*rules.Bundle) (*rules.Claim, error) {
	return whole(r, func() (*rules.Claim, error) {
		author := bundles[0].Author
		c := &rules.Claim{
			Organization: author.OrganizationAt(bundles[0].Host.Time),
			Unavailable:  !slices.ContainsFunc(bundles, func(b *rules.Bundle) bool { return b.Withdrawn == "" && b.Screened }),
		}
		if contents := contentsOfAny(bundles); contents != nil {
			c.Evidence = new(contents.Evidence[id])
		}
		own := slices.DeleteFunc(slices.Clone(bundles), func(b *rules.Bundle) bool { return b.Author.ID != author.ID })
		slices.SortFunc(own, func(a, b *rules.Bundle) int { return rules.Compare(a.Host.Fact, b.Host.Fact) })
		var errs [4]error
		c.Verdicts, errs[0] = r.verdicts(id, own)
		c.Matches, errs[1] = r.matches(id)
		c.Challenges, errs[2] = r.challenges(id)
		errs[3] = r.history(c, id, own)
		return c, errors.Join(errs[:]...)
	})
}

// contentsOfAny returns what the first of some bundles that has been read says, or nil.
// A claim's ID fixes its evidence and dependencies, so any that holds it will do.
func contentsOfAny(bundles []*rules.Bundle) *rules.Contents {
	if i := slices.IndexFunc(bundles, func(b *rules.Bundle) bool { return b.Contents != nil }); i >= 0 {
		return bundles[i].Contents
	}
	return nil
}

// history notes a claim's versions, and whether its author has given it up.
func (r *Record) history(c *rules.Claim, id string, own []*rules.Bundle) error {
	for _, b := range own {
		retracted, err := r.Retracted(b)
		if err != nil {
			return err
		}
		c.Versions, c.Retracted = append(c.Versions, b.Hash), c.Retracted || retracted
	}
	// It is dropped only once every bundle that still asserts it has been corrected.
	var dropped time.Time
	for _, b := range own {
		correction, err := r.correction(b)
		if err != nil || correction == nil && b.Withdrawn == "" {
			return err
		}
		if correction != nil && correction.Host.Time.After(dropped) && !slices.Contains(c.Versions, correction.Hash) {
			dropped = correction.Host.Time
		}
	}
	c.Dropped = dropped
	return nil
}

// verdict returns a fact as a verdict, or nil if its verifier does not stand by it.
func (r *Record) verdict(f rules.Fact) (*rules.Verdict, error) {
	o, err := r.counted(f)
	if o == nil || o.Disowned(f) {
		return nil, err
	}
	v := &rules.Verdict{Fact: f, Organization: o.OrganizationAt(f.Entered())}
	v.Group, err = r.GroupAt(v.Organization, f)
	return v, err
}

// verdicts returns those on a claim that are about the given bundles, at their hosts.
func (r *Record) verdicts(id string, bundles []*rules.Bundle) (verdicts []rules.Verdict, err error) {
	facts, err := r.facts(ofVerdicts, id)
	for _, f := range facts {
		i := slices.IndexFunc(bundles, func(b *rules.Bundle) bool { return b.Hash == f.Bundle })
		if i < 0 || !r.hosts(f.Log, bundles[i]) {
			continue
		}
		v, err := r.verdict(f)
		if err != nil {
			return nil, err
		}
		if host := bundles[i].Host; v != nil {
			if v.Claim = id; v.In(bundles[i].Author.OrganizationAt(f.Entered())) && !v.In(bundles[i].Author.OrganizationAt(host.Time)) {
				continue // the author had joined that organization since
			}
			v.Blind = f.Seal != nil && f.Log == host.Log && f.Seal.Index < host.Index && !f.Knew
			verdicts = append(verdicts, *v)
		}
	}
	return verdicts, err
}

// matches returns the verdicts on whether replications of a claim matched it.
func (r *Record) matches(id string) (matches []rules.Verdict, err error) {
	replications, err := r.pointedTo(ofReplications, id)
	for _, b := range replications {
		if b.Contents == nil {
			continue
		}
		for _, claim := range b.Contents.Claims {
			if !slices.Contains(b.Contents.Replicates[claim], id) {
				continue
			}
			verdicts, err := r.verdicts(claim, []*rules.Bundle{b})
			if err != nil {
				return nil, err
			}
			matches = append(matches, slices.DeleteFunc(verdicts, func(v rules.Verdict) bool {
				return v.Job != "replication_match" || v.In(b.Author.OrganizationAt(b.Host.Time))
			})...)
		}
	}
	slices.SortStableFunc(matches, func(a, b rules.Verdict) int { return rules.Compare(a.Fact, b.Fact) })
	return matches, err
}

func (r *Record) challenges(id string) (challenges []rules.Challenge, err error) {
	facts, err := r.facts(ofChallenges, id)
	for _, f := range facts {
		challenger, err := r.counted(f)
		reviews, reviewsErr := r.facts(ofPanel, panelOf(f.Ref))
		if err := errors.Join(err, reviewsErr); err != nil {
			return nil, err
		}
		if challenger == nil || challenger.Organization == "" {
			continue
		}
		c := rules.Challenge{Fact: f, Organization: challenger.OrganizationAt(f.Time), Disowned: challenger.Disowned(f), DisownedAt: challenger.DisownedAt(f)}
		for _, review := range reviews {
			v, err := r.verdict(review)
			if err != nil {
				return nil, err
			}
			if v != nil {
				c.Reviews = append(c.Reviews, *v)
			}
		}
		challenges = append(challenges, c)
	}
	return challenges, err
}
