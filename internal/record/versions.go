package record

import (
	"slices"

	"github.com/sjnode/sjnode/internal/rules"
)

// maxVersions is how many corrections are followed in either direction.
const maxVersions = 100

// Versions returns a bundle with those that it corrects and those that correct it,
// oldest first.
func (r *Record) Versions(b *rules.Bundle) ([]*rules.Bundle, error) {
	later, err := r.corrections(b)
	versions := append([]*rules.Bundle{b}, later...)
	for range maxVersions {
		oldest := versions[0]
		if err != nil || oldest.Replaces() == "" {
			break
		}
		var before *rules.Bundle
		if before, err = r.Bundle(oldest.Replaces()); before == nil || before.Author.ID != b.Author.ID {
			break
		}
		versions = slices.Insert(versions, 0, before)
	}
	return versions, err
}

// corrections returns the chain of bundles that replace one.
func (r *Record) corrections(b *rules.Bundle) (chain []*rules.Bundle, err error) {
	for range maxVersions {
		if b, err = r.correction(b); b == nil {
			break
		}
		chain = append(chain, b)
	}
	return chain, err
}

// correction returns the bundle that replaces one, or nil. Each log allows only one
// at a time, but two logs may each have opened one.
func (r *Record) correction(b *rules.Bundle) (*rules.Bundle, error) {
	rivals, err := r.pointedTo(ofCorrections, b.Hash)
	rivals = slices.DeleteFunc(rivals, func(c *rules.Bundle) bool {
		return c.Replaces() != b.Hash || c.Author.ID != b.Author.ID || c.Withdrawn != ""
	})
	if rules.RankAuthors(rivals); err != nil || len(rivals) == 0 {
		return nil, err
	}
	return rivals[0], nil
}

// pointedTo returns the bundles whose openings are filed under a subject.
func (r *Record) pointedTo(t topic, subject string) ([]*rules.Bundle, error) {
	facts, err := r.facts(t, subject)
	if err != nil {
		return nil, err
	}
	var bundles []*rules.Bundle
	seen := map[string]bool{}
	for _, fact := range facts {
		if seen[fact.Bundle] {
			continue
		}
		seen[fact.Bundle] = true
		b, err := r.Bundle(fact.Bundle)
		if err != nil {
			return nil, err
		}
		if b != nil {
			bundles = append(bundles, b)
		}
	}
	return bundles, nil
}

// hosts reports whether a log decides for a bundle.
func (r *Record) hosts(log string, b *rules.Bundle) bool {
	return slices.Contains(r.policy.Load().lineage(b.Host.Log), log)
}

// Decider returns the log that decides for a bundle now: its host's, or its last successor's.
func (r *Record) Decider(b *rules.Bundle) string {
	lineage := r.policy.Load().lineage(b.Host.Log)
	return lineage[len(lineage)-1]
}

// Retired reports whether a log has been ended.
func (r *Record) Retired(log string) bool {
	_, retired := r.policy.Load().Retired[log]
	return retired
}
