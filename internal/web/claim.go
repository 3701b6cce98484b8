package web

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/view"
	"github.com/sjnode/sjnode/internal/wire"
)

// perPage is how many verdicts, and a fifth of it how many challenges, a claim's page holds.
const perPage = 50

type claimPage struct {
	*client.Claim
	Brief      view.Brief
	Confidence string
	Hallmarks  []hallmark
	Evidence   []evidence
	Verdicts   []verdict
	Challenges []challenge
	Ratings    []rating
	Graph      *graph
	// Next is the number of the page with more verdicts and challenges, or 0.
	Next int
}

type hallmark struct {
	Name, Means, Waiting string
	Earned, Barred       bool
}

type evidence struct {
	wire.Object
	Value, Tolerance, Path, Address string
}

type challenge struct {
	client.Challenge
	Report  report
	Reviews []verdict
}

var hallmarks = []hallmark{
	{Name: "reproduced", Means: "Two other organizations re-ran the code, and got the declared results."},
	{Name: "reviewed", Means: "Of its methods, domain and adversarial reviews, at least two were favourable."},
	{Name: "formally_verified", Means: "Two other organizations checked its proof by machine."},
	{Name: "replicated", Means: "Two organizations matched it with a new measurement."},
}

func (v *visit) claim() (any, error) {
	c, err := v.reader.Claim(v.request.Context(), v.request.PathValue("id"))
	if err != nil {
		return nil, err
	}
	briefs, err := v.reader.Briefs(c.ID)
	if err != nil {
		return nil, err
	}
	p := &claimPage{Claim: c, Brief: briefs[0]}
	if confidence, ok := p.Brief.Claim["confidence"].(float64); ok {
		p.Confidence = fmt.Sprintf("%.6g%%", 100*confidence)
	}
	for _, h := range hallmarks {
		h.Earned, h.Waiting = slices.Contains(c.Statuses, h.Name), c.Waiting[h.Name]
		h.Barred = strings.HasPrefix(h.Waiting, rules.Barred)
		p.Hallmarks = append(p.Hallmarks, h)
	}
	c.RestsOnFallen, c.Bundles, c.Cluster.Claims = first(maxListed, c.RestsOnFallen), first(maxListed, c.Bundles), first(maxListed, c.Cluster.Claims)
	if err := errors.Join(v.listEvidence(p), v.listVerdicts(p)); err != nil {
		return nil, err
	}
	if p.Ratings, err = v.ratings(c); err != nil {
		return nil, err
	}
	p.Graph, err = v.graph(p.Brief)
	return p, err
}

func (v *visit) listEvidence(p *claimPage) error {
	shelf := v.reader.Shelf(p.Brief.Files)
	for _, item := range first(maxListed, p.Brief.Claim.List("evidence")) {
		var e evidence
		e.Object, _ = item.(wire.Object)
		e.Path = e.Str("produced_by") + e.Str("measured") + e.Str("proof")
		e.Address = fileAddress(p.Brief.Bundle, "files", e.Path)
		if e.Value, _ = shelf.Result(e.Str("result")); e.Has("tolerance") {
			e.Tolerance = string(wire.Canonical(e.Object["tolerance"]))
		}
		p.Evidence = append(p.Evidence, e)
	}
	return shelf.Err
}

func (v *visit) listVerdicts(p *claimPage) error {
	number, err := v.number("page", 1)
	if err != nil {
		return err
	}
	page := int(min(max(number, 1), 1<<20))
	var verdicts []client.DuplicateCheck // the others have no earlier claim
	for _, verdict := range p.Claim.Verdicts {
		verdicts = append(verdicts, client.DuplicateCheck{Verdict: verdict})
	}
	verdicts, challenges := append(verdicts, p.Cluster.Checks...), p.Claim.Challenges
	if len(verdicts) > page*perPage || len(challenges) > page*perPage/5 {
		p.Next = page + 1
	}
	reports := &reports{reader: v.reader}
	for _, c := range first(perPage/5, challenges[min(len(challenges), (page-1)*perPage/5):]) {
		shown := challenge{Challenge: c, Report: reports.read(c.Log, c.Index, maxReportBytes)}
		for _, review := range first(perPage, c.Reviews) {
			shown.Reviews = append(shown.Reviews, reports.verdict(review, p.ID))
		}
		p.Challenges = append(p.Challenges, shown)
	}
	for _, verdict := range first(perPage, verdicts[min(len(verdicts), (page-1)*perPage):]) {
		shown := reports.verdict(verdict.Verdict, p.ID)
		shown.Earlier = verdict.Earlier
		p.Verdicts = append(p.Verdicts, shown)
	}
	return reports.err
}
