package client

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/sjnode/sjnode/internal/wire"
)

// Answer is a verifier's answer to any job. [Job.Form] says which fields a job needs,
// and with what values; the others must be left unset.
type Answer struct {
	// Verdicts is by subject, for which a claim ID or a citation's reference will also
	// do. The key "" stands for every subject not named, or for a job that has none.
	Verdicts map[string]string
	// Significance is a review's rating of each claim, with keys like those of Verdicts.
	Significance map[string]string
	// Scores, from 0 to 100, and ScoreReasons, of up to 1,000 characters, are an importance rating,
	// with keys like those of Verdicts.
	Scores       map[string]int
	ScoreReasons map[string]string
	// Hazard answers the rubric. For a bundle, "copyright" needs a Finding.
	Hazard  string
	Finding *Finding
	// OverBudget says that a reproduction took far longer than was declared.
	OverBudget bool
	// KnewAuthor says that a reviewer could tell whose work it is.
	KnewAuthor bool
	// Reason is why an idea or an addendum is blocked, if not for a hazard alone. Note may say
	// more, in 300 characters.
	Reason, Note string
	// Idea is for the screen of one that is not blocked.
	Idea IdeaAnswer
	// Evidence is files by path. They are published with the verdict.
	Evidence map[string][]byte
	// Harness names the program that did the job; by default "sjnode".
	Harness string
}

// Answered is a host's reply to an [Answer].
type Answered struct {
	// Index is on the host's log: that of the answer, of its commitment while it is
	// sealed, or of the addendum that it screened. A test item is never logged, and has 0.
	Index uint64 `json:"index"`
	// State is that of the challenge, the addendum or the idea, if the job was about one.
	State string `json:"state,omitempty"`
	// Claims are those of an importance rating, which has no Index.
	Claims []RatedClaim `json:"claims,omitempty"`
}

// Answer sends the answer to a job that the agent holds, which must be of the model
// family that took it. An answer with mistakes is not sent: the [Error] lists them all.
func (a *Agent) Answer(ctx context.Context, job *Job, answer Answer) (*Answered, error) {
	form, err := job.Form()
	if err != nil {
		return nil, err
	}
	d := &draft{Answer: answer, job: job, form: form, body: wire.Object{}}
	entry, kind := d.entry(), jobKinds[job.Kind]
	if err := refusalOf(wire.CodeInvalidEntry, "the answer", d.issues); err != nil {
		return nil, err
	}
	entry = a.entry(kind.signer, entry)
	body := d.body.With("entry", entry)
	if kind.entry == "hazard_review" && answer.Finding == nil {
		body = entry // as the protocol's own nodes take it
	}
	var reply wire.Object
	err = a.client.each(ctx, func(base string) error {
		return a.client.call(ctx, jobTimeout, base+"/api/v1/"+kind.route, body, &reply)
	})
	if err != nil {
		return nil, err
	}
	answered := &Answered{Index: reply.Uint(kind.index), State: cmp.Or(reply.Str("challenge"), reply.Str("status"))}
	if form.Scores { // the rating is in, whatever else the host says
		claims, _ := json.Marshal(reply["claims"])
		_ = json.Unmarshal(claims, &answered.Claims)
	}
	return answered, nil
}

// A draft is an answer being checked against its job.
type draft struct {
	Answer
	job    *Job
	form   *Form
	body   wire.Object // what travels beside the entry
	issues wire.Issues
}

// entry returns the answer as it is to be signed.
func (d *draft) entry() wire.Object {
	entryType := jobKinds[d.job.Kind].entry
	entry, subjects := wire.Object{"type": entryType}, d.job.subjects()
	if d.job.Work != nil {
		entry["bundle"] = d.job.Work.Bundle
	}
	verdicts := d.bySubject("verdict", d.Verdicts, subjects, d.form.Verdicts)
	ratings := d.bySubject("significance", d.Significance, subjects, d.form.Significance)
	if d.asked("hazard", d.Hazard != "", len(d.form.Hazards) > 0) {
		d.oneOf("/hazard", d.Hazard, d.form.Hazards)
	}
	if d.asked("score", len(d.Scores)+len(d.ScoreReasons) > 0, d.form.Scores) {
		d.rating(entry, subjects)
	}
	d.finding(entry)
	if d.asked("over_budget", d.OverBudget, d.job.Kind == "reproduction") && d.OverBudget {
		entry["over_budget"] = true
	}
	if d.asked("knew_author", d.KnewAuthor, len(d.form.Significance) > 0) && d.KnewAuthor {
		entry["knew_author"] = true
	}
	d.asked("reason", d.Reason != "", len(d.form.Reasons) > 0)
	d.asked("note", d.Note != "", len(d.form.Reasons) > 0)
	d.asked("score", !reflect.ValueOf(d.Idea).IsZero(), d.job.Idea != nil)
	if d.asked("evidence", len(d.Evidence) > 0, d.form.Evidence) {
		entry["evidence"], d.body["evidence"] = packEvidence(d.Evidence, d.form.Report, &d.issues)
	}

	switch entryType {
	case "attestation":
		entry["job"], entry["claims"] = d.job.Kind, verdicts
		entry["harness"] = checkText("/harness", cmp.Or(d.Harness, "sjnode"), 200, &d.issues)
		if d.Hazard != "" {
			entry["hazard"] = d.Hazard
		}
		if ratings != nil {
			entry["significance"] = ratings
		}
	case "goal_check":
		entry["proof"], entry["verdict"] = d.job.Goal.Proof, verdicts[d.job.Goal.Proof]
		entry["harness"] = checkText("/harness", cmp.Or(d.Harness, "sjnode"), 200, &d.issues)
	case "hazard_review":
		entry["verdict"] = d.Hazard
	case "challenge_review":
		entry["challenge"], entry["verdict"] = float64(d.job.Work.Challenge.Index), verdicts[""]
	case "citation_check":
		entry["citations"] = verdicts
	case "duplicate_check":
		pairs := make([]any, len(subjects))
		for i, pair := range d.job.Work.Pairs {
			pairs[i] = wire.Object{"claim": pair.Claim, "earlier": pair.Earlier, "verdict": verdicts[subjects[i].id]}
		}
		entry["pairs"] = pairs
	case "idea_screen":
		d.idea(entry, verdicts.Str(""))
	case "addendum_screen":
		d.screen(entry, verdicts.Str(""))
	}
	return entry
}

// asked returns whether the job asks for something, and objects if it is given anyway.
func (d *draft) asked(what string, given, asked bool) bool {
	if given && !asked {
		d.issues.Add(wire.Pointer("").Member(what), "this "+d.job.Kind+" job does not ask for that", "leave it out")
	}
	return asked
}

func (d *draft) oneOf(at wire.Pointer, value string, allowed []string) {
	remedy := "give one of " + strings.Join(allowed, ", ")
	if value == "" {
		d.issues.Add(at, "this is missing", remedy)
	} else if !slices.Contains(allowed, value) {
		d.issues.Add(at, wire.Quote(value)+" is not allowed here", remedy)
	}
}

// bySubject returns a value for the ID of each subject, or for "" if there are none.
func (d *draft) bySubject(what string, given map[string]string, subjects []subject, allowed []string) wire.Object {
	if !d.asked(what, len(given) > 0, len(allowed) > 0) {
		return nil
	}
	return d.each(what, given, subjects, func(at wire.Pointer, value string) { d.oneOf(at, value, allowed) })
}

// each is bySubject for any values. check is given "" for one that is missing.
func (d *draft) each(what string, given map[string]string, subjects []subject, check func(wire.Pointer, string)) wire.Object {
	at, values := wire.Pointer("").Member(what), wire.Object{}
	rest, hasRest := given[""]
	if hasRest || len(subjects) == 0 {
		check(at, rest)
	}
	remedy := "name one of " + strings.Join(d.form.Subjects, ", ")
	if len(subjects) == 0 {
		values[""], remedy = rest, "give the value alone"
	}
	for _, key := range slices.Sorted(maps.Keys(given)) {
		i := slices.IndexFunc(subjects, func(s subject) bool { return s.name == key })
		if i < 0 {
			i = slices.IndexFunc(subjects, func(s subject) bool { return s.id == key })
		}
		switch {
		case key == "":
		case i < 0:
			d.issues.Add(at.Member(key), "the job does not ask about "+wire.Quote(key), remedy)
		case values.Has(subjects[i].id):
			d.issues.Add(at.Member(key), "this names "+subjects[i].name+" a second time", "give it once")
		default:
			check(at.Member(key), given[key])
			values[subjects[i].id] = given[key]
		}
	}
	for _, s := range subjects {
		if !values.Has(s.id) {
			if values[s.id] = rest; !hasRest {
				check(at.Member(s.name), "")
			}
		}
	}
	return values
}

// finding puts a copyright finding beside the entry, and only its digest in it: text on
// a log could never be taken down.
func (d *draft) finding(entry wire.Object) {
	if !d.asked("finding", d.Finding != nil, d.job.Work != nil && len(d.form.Hazards) > 0) {
		return
	}
	switch {
	case d.Finding == nil && d.Hazard == "copyright":
		d.issues.Add("/finding", "the hazard copyright needs a finding", "name the files that are copied, and their source")
	case d.Finding != nil && d.Hazard != "copyright":
		d.issues.Add("/finding", "a finding goes only with the hazard copyright", "leave it out, or give that hazard")
	case d.Finding != nil:
		held, paths := d.job.Work.paths(), wire.Strings(d.Finding.Paths)
		inBundle := wire.Value(`the path of one of the job's files, from the bundle's root, such as "paper.md"`, func(path string) bool { return slices.Contains(held, path) })
		wire.Set(inBundle, 1, 20)(paths, "/finding/paths", &d.issues)
		finding := wire.Object{"paths": paths, "source": checkText("/finding/source", d.Finding.Source, 1000, &d.issues)}
		if len(d.issues) == 0 {
			d.body["finding"], entry["copyright"] = finding, wire.Digest(finding)
		}
	}
}

func (d *draft) screen(entry wire.Object, verdict string) {
	entry["addendum"], entry["hazard"], entry["verdict"] = float64(d.job.Screen.Addendum.Index), d.Hazard, verdict
	if d.Reason != "" {
		d.oneOf("/reason", d.Reason, d.form.Reasons)
		entry["reason"] = d.Reason
	}
	if d.Note != "" {
		entry["note"] = checkText("/note", d.Note, 300, &d.issues)
	}
	switch objects := d.Reason != "" || d.Hazard != "" && d.Hazard != "none"; {
	case verdict == "ok" && objects:
		d.issues.Add("/verdict", "ok needs the hazard none, and no reason", "give block, or take the objection out")
	case verdict == "block" && !objects:
		d.issues.Add("/reason", "block needs a hazard or a reason", "give a hazard, or one of "+strings.Join(d.form.Reasons, ", "))
	}
}
