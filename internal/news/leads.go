package news

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/sjnode/sjnode/internal/record"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	// MaxLeads bounds an answer, and MaxSkipped the studies that a desk may ask to have left out.
	MaxLeads   = 100
	MaxSkipped = 500

	// So many pages of the claims that changed last are weighed, whatever the size of the record.
	leadPages, leadPage = 10, 100
)

// A Lead is a study with no article, and its most important claim.
type Lead struct {
	Bundle string  `json:"bundle"`
	Claim  string  `json:"claim_id"`
	Score  float64 `json:"score"`
}

// Leads are the most important first.
type Leads struct {
	Leads []Lead `json:"leads"`
}

var leadsSchema = wire.Closed(wire.Members{"consider": wire.Array(wire.ID("claim"), 0, MaxLeads), "skip": wire.Array(wire.DigestText, 0, MaxSkipped)})

// Leads weighs the claims that changed last, and those that the desk asks it to consider: its
// runners-up of the night before, so that a busy day cannot bury an important study.
func (s *Store) Leads(ctx context.Context, body wire.Object) (*Leads, error) {
	if issues := leadsSchema.Check(body); len(issues) > 0 {
		return nil, wire.RefuseIssues(wire.CodeBadRequest, "the request", issues)
	}
	shelf, err := s.all()
	if err := cmp.Or(err, s.Record.AwaitIndex(ctx)); err != nil {
		return nil, err
	}
	claims, covered, best := body.Strs("consider"), map[string]bool{}, map[string]Lead{}
	for _, bundle := range body.Strs("skip") {
		covered[bundle] = true
	}
	for _, at := range shelf {
		covered[at.bundle] = true
	}
	for pages, before := 0, ""; pages == 0 || pages < leadPages && before != ""; pages++ {
		page, err := s.Record.Search(record.Query{Before: before, Limit: leadPage})
		if err != nil {
			return nil, err
		}
		for _, hit := range page.Hits {
			claims = append(claims, hit.Claim)
		}
		before = page.Before
	}
	for _, claim := range claims {
		lead, err := s.lead(claim, covered)
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		} else if lead == nil {
			continue
		}
		if other, known := best[lead.Bundle]; !known || byImportance(*lead, other) < 0 {
			best[lead.Bundle] = *lead
		}
	}
	leads := slices.SortedFunc(maps.Values(best), byImportance)
	return &Leads{append([]Lead{}, leads[:min(len(leads), MaxLeads)]...)}, nil
}

func byImportance(a, b Lead) int {
	return cmp.Or(cmp.Compare(b.Score, a.Score), cmp.Compare(a.Claim, b.Claim))
}

// lead returns nil unless a claim is rated, is not in doubt, and is in the newest version of a
// study of which no version is covered.
func (s *Store) lead(claim string, covered map[string]bool) (*Lead, error) {
	bundles, err := s.Record.Claim(claim)
	if len(bundles) == 0 || err != nil {
		return nil, err
	}
	score, err := s.Record.ImportanceIn(claim, bundles)
	if score == nil || err != nil {
		return nil, err
	}
	versions, err := s.Record.Versions(bundles[0])
	if len(versions) == 0 || err != nil {
		return nil, err
	}
	newest := versions[len(versions)-1].Hash
	for _, version := range versions {
		if covered[version.Hash] {
			return nil, nil
		}
	}
	if shown, _, err := s.standing(newest); !shown || !slices.ContainsFunc(bundles, func(b *rules.Bundle) bool { return b.Hash == newest }) {
		return nil, err
	}
	dossier, err := s.Record.Dossier(claim, bundles)
	if err != nil {
		return nil, err
	}
	for _, status := range dossier.StandingAt(s.Now()).Statuses {
		if status == "contested" || status == "refuted" || status == "retracted" {
			return nil, nil
		}
	}
	return &Lead{newest, claim, score.Points.Float()}, nil
}
