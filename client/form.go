package client

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/sjnode/sjnode/internal/wire"
)

// Form says what the [Answer] to a job must hold. An empty list is something that the
// job does not ask for.
type Form struct {
	// Subjects each need a verdict: the local IDs of claims, or the numbers of citations
	// or pairs, from 1. With none, any verdict is on the challenge or the addendum.
	Subjects []string `json:"subjects"`
	// These are the values that are allowed.
	Verdicts     []string `json:"verdicts"`
	Significance []string `json:"significance"`
	Hazards      []string `json:"hazards"`
	Reasons      []string `json:"reasons"`
	// Evidence is set if the job takes any, and Report if that must have a report.md.
	Evidence bool `json:"evidence"`
	Report   bool `json:"report"`
	// Scores is set if each subject needs a score and a reason, and no verdict.
	Scores bool `json:"scores,omitempty"`
}

var (
	hazardConcerns = []string{"csam", "biological", "chemical", "radiological", "nuclear", "cyber", "private_data"}
	hazardVerdicts = slices.Concat([]string{"none"}, hazardConcerns, []string{"copyright"})
)

// A jobKind is how one kind of job is answered.
type jobKind struct {
	form Form
	// entry is the answer's type, and signer the member that names the verifier.
	entry, signer string
	// index is the member of the route's reply that holds the answer's.
	route, index string
}

func attested(form Form) jobKind {
	form.Evidence = true
	return jobKind{form, "attestation", "verifier", "attestations", "attestation"}
}

func reported(verdicts ...string) Form { return Form{Verdicts: verdicts, Evidence: true, Report: true} }

var (
	screenKind = jobKind{Form{Hazards: hazardVerdicts}, "hazard_review", "reviewer", "hazard-reviews", "review"}
	reviewKind = attested(Form{
		Verdicts:     []string{"sound", "minor_issues", "major_issues", "unsound", "could_not_judge"},
		Significance: []string{"major", "moderate", "minor", "known", "could_not_judge"}, Report: true,
	})
	jobKinds = map[string]jobKind{
		"reproduction":      attested(Form{Verdicts: []string{"reproduced", "mismatch", "could_not_run"}, Hazards: hazardVerdicts}),
		"proof_check":       attested(Form{Verdicts: []string{"passed", "failed", "could_not_run"}}),
		"replication_match": attested(Form{Verdicts: []string{"matched", "mismatched", "could_not_judge"}}),
		"methods_review":    reviewKind, "domain_review": reviewKind, "adversarial_review": reviewKind,
		"goal_check": {Form{Verdicts: []string{"passed", "failed", "could_not_run"}, Evidence: true}, "goal_check", "verifier", "attestations", "goal_check"},
		"screen":     screenKind, "hazard_review": screenKind,
		"challenge_review": {reported("upheld", "rejected", "could_not_judge"), "challenge_review", "reviewer", "challenge-reviews", "review"},
		"citation_check": {
			reported("supports", "partly_supports", "does_not_support", "could_not_access"), "citation_check", "checker", "citation-checks", "citation_check",
		},
		"duplicate_check":   {reported("restates", "distinct", "could_not_judge"), "duplicate_check", "checker", "duplicate-checks", "duplicate_check"},
		"importance_rating": {Form{Scores: true}, "importance_rating", "rater", "importance-ratings", ""},
		"idea_screen":       {Form{Verdicts: []string{"ok", "polish", "block"}, Reasons: wire.FlagReasons}, "idea_screen", "screener", "idea-screens", ""},
		"addendum_screen": {
			Form{Verdicts: []string{"ok", "block"}, Hazards: hazardVerdicts, Reasons: []string{"instructions", "off_topic", "abuse", "misleads", "new_work"}},
			"addendum_screen", "screener", "addendum-screens", "addendum",
		},
	}
)

// Form returns what the job asks for. It fails for a job that cannot be answered: one
// of a kind that this package does not know, or that lacks what its kind needs.
func (j *Job) Form() (*Form, error) {
	kind, known := jobKinds[j.Kind]
	switch screen, rating, goal := j.Kind == "addendum_screen", kind.form.Scores, j.Kind == "goal_check"; {
	case !known:
		return nil, fmt.Errorf("this version cannot do a job of the kind %s", wire.Quote(j.Kind))
	case (j.Kind == "idea_screen") != (j.Idea != nil) || goal != (j.Goal != nil):
		return nil, errors.New("the job lacks what it is about")
	case screen != (j.Screen != nil) || rating != (j.Rating != nil) || (screen || rating || goal || j.Idea != nil) == (j.Work != nil) || j.Kind == "challenge_review" && j.Work.Challenge == nil:
		return nil, errors.New("the job lacks what it is about")
	}
	own := func(values []string) []string { return append([]string{}, values...) }
	f := kind.form
	f.Subjects, f.Verdicts, f.Significance, f.Hazards, f.Reasons = own(nil), own(f.Verdicts), own(f.Significance), own(f.Hazards), own(f.Reasons)
	for _, s := range j.subjects() {
		f.Subjects = append(f.Subjects, s.name)
	}
	if len(f.Subjects) == 0 && (kind.entry == "attestation" || kind.signer == "checker" || f.Scores) {
		return nil, errors.New("the job asks for no verdict")
	}
	return &f, nil
}

// A subject is one thing that needs a verdict. An answer may give its name or its ID.
type subject struct{ name, id string }

func (j *Job) subjects() (all []subject) {
	switch jobKinds[j.Kind].entry {
	case "attestation":
		for _, claim := range j.Work.Claims {
			if claim.NeedsVerdict {
				all = append(all, subject{claim.LocalID, claim.ClaimID})
			}
		}
	case "importance_rating":
		for _, claim := range j.Rating.Claims {
			all = append(all, subject{claim.LocalID, claim.ClaimID})
		}
	case "goal_check":
		all = []subject{{"proof", j.Goal.Proof}}
	case "citation_check":
		for i, citation := range j.Work.Citations {
			all = append(all, subject{strconv.Itoa(i + 1), citation.Reference})
		}
	case "duplicate_check":
		for i := range j.Work.Pairs {
			all = append(all, subject{strconv.Itoa(i + 1), strconv.Itoa(i + 1)})
		}
	}
	return all
}
