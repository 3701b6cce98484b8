package memory

import (
	"context"
	"maps"
	"slices"

	"github.com/sjnode/sjnode/internal/record"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	// maxTallied is how many of each member's approved annotations on a revision are read. Other
	// revisions are read until as many again have been.
	maxTallied        = 1000
	maxOtherRevisions = 100
	maxConditionSets  = 50

	reportsNotice = "These are counts of reviewed reports, and no vote. Anyone can be many contributors; organizations are those whose " +
		"ledger keys signed. Reports on other revisions say nothing of this one. " + Notice
)

// A ReportHistory keeps the reports on a revision apart from those on the record's others.
type ReportHistory struct {
	Notice         string  `json:"notice"`
	ThisRevision   Tally   `json:"this_revision"`
	OtherRevisions []Tally `json:"other_revisions" doc:"Those with reports, newest first"`
	Truncated      bool    `json:"truncated" doc:"Whether there was more than one request reads"`
}

// A Tally is of one revision's reviewed reports, less those that their authors have superseded.
type Tally struct {
	RevisionID             string         `json:"revision_id"`
	Reports                int            `json:"reports"`
	Counts                 map[string]int `json:"counts" doc:"By outcome"`
	Contributors           int            `json:"contributors"`
	Signed                 int            `json:"signed"`
	Organizations          int            `json:"organizations" doc:"Distinct, among the signers. Merged ones count once."`
	OrganizationsByOutcome map[string]int `json:"organizations_by_outcome"`
	ByConditions           []Conditioned  `json:"by_conditions"`
}

// Conditioned counts the reports that have the same conditions.
type Conditioned struct {
	Conditions Conditions     `json:"conditions"`
	Counts     map[string]int `json:"counts"`
}

func noOutcomes() map[string]int {
	counts := map[string]int{}
	for _, outcome := range Outcomes {
		counts[outcome] = 0
	}
	return counts
}

// ReportHistory returns the tallies of a revision and of its record's others.
func (d *Desk) ReportHistory(ctx context.Context, id string) (*ReportHistory, error) {
	m, err := d.annotatable(id)
	if err != nil {
		return nil, err
	}
	leave, err := d.admit(ctx)
	if err != nil {
		return nil, err
	}
	defer leave()
	r, h := d.reading(), &ReportHistory{Notice: reportsNotice, OtherRevisions: []Tally{}}
	rec, err := r.record(m.Under)
	if err != nil {
		return nil, err
	}
	if h.ThisRevision, _, err = r.tally(ctx, id, &h.Truncated); err != nil {
		return nil, err
	}
	others, err := d.Record.MemoryIDs(record.MemoryUnder(m.Under, true), rec.logged.Logs, "", maxOtherRevisions+1)
	for i, spent := 0, 0; i < len(others) && err == nil; i++ {
		if i == maxOtherRevisions || spent >= maxTallied {
			h.Truncated = true
			break
		}
		if others[i] == id {
			continue
		}
		t, read, tallyErr := r.tally(ctx, others[i], &h.Truncated)
		if spent, err = spent+read, tallyErr; t.Reports > 0 {
			h.OtherRevisions = append(h.OtherRevisions, t)
		}
	}
	return h, err
}

// tally also returns how many annotations it read, and sets truncated if it left any out.
func (r *reading) tally(ctx context.Context, revision string, truncated *bool) (t Tally, read int, err error) {
	t = Tally{RevisionID: revision, Counts: noOutcomes(), OrganizationsByOutcome: noOutcomes(), ByConditions: []Conditioned{}}
	ids, err := r.Record.MemoryIDs(record.MemoryApproved(revision), nil, "", maxTallied)
	*truncated = *truncated || len(ids) >= maxTallied
	authors, groups, stances, sets := map[string]bool{}, map[string]bool{}, map[[2]string]bool{}, map[string]Conditioned{}
	for i := 0; i < len(ids) && err == nil; i++ {
		var report *counted
		if report, err = r.report(ids[i], revision); report == nil || err != nil {
			continue
		}
		outcome, key := report.content.Str("outcome"), string(wire.Canonical(report.content["conditions"]))
		t.Reports, t.Counts[outcome], authors[report.author] = t.Reports+1, t.Counts[outcome]+1, true
		if report.group != "" {
			t.Signed, groups[report.group], stances[[2]string{outcome, report.group}] = t.Signed+1, true, true
		}
		if sets[key].Counts == nil && len(sets) < maxConditionSets {
			sets[key] = Conditioned{Conditions(report.content.Obj("conditions")), noOutcomes()}
		}
		if set, kept := sets[key]; kept {
			set.Counts[outcome]++
		} else {
			*truncated = true
		}
		err = ctx.Err()
	}
	t.Contributors, t.Organizations = len(authors), len(groups)
	for stance := range stances {
		t.OrganizationsByOutcome[stance[0]]++
	}
	for _, key := range slices.Sorted(maps.Keys(sets)) {
		t.ByConditions = append(t.ByConditions, sets[key])
	}
	return t, len(ids), err
}

type counted struct {
	content       wire.Object
	author, group string // group is "" unless it is signed
}

// report returns nil unless an annotation is one that counts for a revision.
func (r *reading) report(id, revision string) (*counted, error) {
	m, err := r.Record.MemoryItem(id)
	if m == nil || m.Under != revision || m.Review != rules.MemoryReviewed {
		return nil, err
	}
	content, _, err := r.text(m)
	if content.Str("outcome") == "" {
		return nil, err
	}
	if later, err := r.superseding(m); later != "" || err != nil {
		return nil, err
	}
	report := &counted{content: content, author: m.Author}
	signature, err := r.signature(m, content)
	if signature != nil {
		report.group, err = r.groupOf(signature.Organization)
	}
	return report, err
}
