package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/wire"
)

// An Answer is what a verifier decides. For a mechanical job, what it leaves unsaid is
// what the harness proposed.
type Answer struct {
	client.Answer
	// Reasons explain the verifier's own verdicts on claims, with keys like theirs.
	Reasons map[string]string
}

// Send answers the job, and leaves a receipt in its folder. After a "csam" verdict that is
// all that it leaves.
func (f *Folder) Send(ctx context.Context, agent *client.Agent, a Answer) (*client.Answered, error) {
	a.Harness, a.Verdicts, a.Evidence = Name, maps.Clone(a.Verdicts), maps.Clone(a.Evidence)
	if a.Verdicts == nil {
		a.Verdicts = map[string]string{}
	}
	if a.Hazard == "csam" && f.Job.Kind == "reproduction" && len(a.Verdicts) == 0 { // which must not be run, or described
		a.Verdicts[""], a.Reasons = "could_not_run", map[string]string{"": "a hazard"}
	}
	if f.Form.Scores && a.ScoreReasons == nil {
		a.ScoreReasons = a.Reasons
	}
	var final *Verdicts
	if f.Command() == "attest" {
		var err error
		if final, err = f.settle(&a); err != nil {
			return nil, err
		}
	}
	if a.Hazard == "csam" { // a run's output could hold a copy
		a.Evidence = nil
	}
	answered, err := agent.Answer(ctx, f.Job, a.Answer)
	if isGone(err) && a.Hazard == "csam" { // there is no other try to keep the files for
		if failed := f.Erase(); failed != nil {
			return nil, errors.Join(err, failed)
		}
		return nil, fmt.Errorf("%w\nthe job's files are deleted from %s; delete any copy that you made", err, f.Dir)
	} else if err != nil {
		return nil, err
	}
	err = writeJSON(f.path(receiptFile), map[string]any{"job": f.Job.ID, "kind": f.Job.Kind, "sent_at": wire.FormatTime(time.Now()), "verdicts": a.Verdicts, "hazard": a.Hazard, "response": answered})
	switch {
	case a.Hazard == "csam":
		err = errors.Join(err, f.Erase())
	case final != nil:
		if report := a.Evidence[ReportFile]; wire.DigestBytes(report) == final.Report {
			err = errors.Join(err, writeFile(f.path(EvidenceFolder, ReportFile), report))
		}
		err = errors.Join(err, writeJSON(f.path(verdictsFile), final))
	}
	if err != nil {
		return nil, fmt.Errorf("the answer is in, but its folder could not be brought up to date: %w", err)
	}
	return answered, nil
}

// isGone reports whether a node said that the job is no longer held.
func isGone(err error) bool {
	refusal, ok := errors.AsType[*client.Error](err)
	return ok && refusal.Code == string(wire.CodeNoAssignment)
}

// settle joins the verifier's verdicts with those proposed, and puts them in the evidence.
func (f *Folder) settle(a *Answer) (*Verdicts, error) {
	proposed := new(Verdicts)
	if err := readJSON(f.path(verdictsFile), proposed); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s is damaged (%w); delete it, and run the job again", f.path(verdictsFile), err)
	}
	if f.Mechanical() && len(proposed.Claims) == 0 && len(a.Verdicts) == 0 {
		return nil, refuse(`there are no verdicts yet; start with "sjnode harness %s", or give your own with --verdict and --reason`, map[bool]string{true: "run", false: "match"}[f.Runs()])
	}
	if f.Mechanical() && len(a.Verdicts) == 0 && a.Reasons[""] != "" {
		return nil, refuse("a reason goes with a verdict of your own; give --verdict too, or put a remark in a file of the evidence")
	}
	final := *proposed
	final.Harness, final.Claims = Name, nil
	var unexplained []string
	known, valid := []string{""}, true
	for _, claim := range f.judged() {
		if !claim.NeedsVerdict {
			continue
		}
		v := Verdict{LocalID: claim.LocalID, ClaimID: claim.ClaimID}
		if i := slices.IndexFunc(proposed.Claims, func(p Verdict) bool { return p.ClaimID == claim.ClaimID }); i >= 0 {
			v = proposed.Claims[i]
		}
		given := func(values map[string]string) string {
			return cmp.Or(values[claim.LocalID], values[claim.ClaimID], values[""])
		}
		switch verdict, reason := given(a.Verdicts), wire.Trim(given(a.Reasons)); {
		case verdict == "" && v.Verdict != "":
			if cmp.Or(a.Reasons[claim.LocalID], a.Reasons[claim.ClaimID]) != "" {
				return nil, refuse("a reason goes with a verdict of your own; to keep the proposal and give yours, add --verdict %s=%s", claim.LocalID, v.Verdict)
			}
			a.Verdicts[claim.LocalID] = v.Verdict
		case verdict != "" && (verdict != v.Verdict || reason != ""):
			v.Verdict, v.Reason, v.By = verdict, reason, "verifier"
		}
		if valid = valid && slices.Contains(f.Form.Verdicts, v.Verdict); v.Reason == "" {
			unexplained = append(unexplained, claim.LocalID)
		}
		known, final.Claims = append(known, claim.LocalID, claim.ClaimID), append(final.Claims, v)
	}
	if valid && len(unexplained) > 0 { // otherwise the client lists what is wrong with the verdicts
		return nil, refuse("every verdict needs a reason, and %s has none; give --reason %s=TEXT, or --reason TEXT for all", strings.Join(unexplained, ", "), unexplained[0])
	}
	for subject := range a.Reasons {
		if !slices.Contains(known, subject) {
			return nil, refuse("the job asks for no verdict on %s, so it takes no reason", wire.Quote(subject))
		}
	}
	a.OverBudget = a.OverBudget || proposed.OverBudget
	if a.Evidence == nil {
		a.Evidence = map[string][]byte{}
	}
	// A report that the verifier has touched is sent as it is.
	if proposed.Report != "" && wire.DigestBytes(a.Evidence[ReportFile]) == proposed.Report {
		r := new(Record)
		if readJSON(f.path(runFile), r) != nil {
			r = nil
		}
		a.Evidence[ReportFile] = report(&final, r)
		final.Report = wire.DigestBytes(a.Evidence[ReportFile])
	}
	if final.OverBudget = a.OverBudget; a.Evidence[verdictsFile] == nil {
		a.Evidence[verdictsFile] = encode(final.brief())
	}
	return &final, nil
}

// brief returns the verdicts without what the report and the results already show.
func (v Verdicts) brief() Verdicts {
	v.Claims, v.Omitted, v.Report = slices.Clone(v.Claims), nil, ""
	for i := range v.Claims {
		v.Claims[i].Results, v.Claims[i].Theorems, v.Claims[i].Unfinished = nil, nil, nil
	}
	return v
}
