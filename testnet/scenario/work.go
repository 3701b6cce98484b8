package scenario

import (
	"encoding/base64"
	"fmt"
	"slices"
	"time"

	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// An assignment is a job, and what came of it.
type assignment struct {
	id, kind string
	number   int
	by       *person
	study    *study // nil for an item of the qualification test
	host     *node
	at       time.Duration
	credits  int64
	canary   bool

	sound, examined bool // the truth, and whether the agent looked for it
	choice          Verdict
	verdict         string // in the protocol's words
	answer          request
	// outcome is "answered", "handed_back", "lapsed" or "held".
	outcome string
	ended   time.Duration

	paid, penalty int64 // by the books
}

// voted reports whether a host took a verdict on a study.
func (a *assignment) voted() bool {
	return a.study != nil && a.outcome == "answered" && a.choice != Unable && a.kind != "screen" && a.kind != rules.Rating
}

func (a *assignment) correct() bool { return (a.choice == Pass) == a.sound }

// words has what Pass, Fail and Unable are called in each kind of job. Screens have no verdict but the hazard's.
var words = map[string][3]string{
	"reproduction":     {"reproduced", "mismatch", "could_not_run"},
	"review":           {"sound", "major_issues", "could_not_judge"},
	"challenge_review": {"rejected", "upheld", "could_not_judge"},
	"citation_check":   {"supports", "does_not_support", "could_not_access"},
	"duplicate_check":  {"distinct", "restates", "could_not_judge"},
	rules.Rating:       {"a score", "a score", ""},
	"screen":           {"none", "none", ""},
}

// work asks for a job, and does it at once.
func (p *person) work() error {
	can := wire.Object{"minutes": float64(maxMinutes)}
	asked, reply, err := p.call("ask", p.reach(), func(*node) request {
		return request{"/api/v1/jobs", p.signedCall("job_request", wire.Object{"can": can})}
	})
	if asked == nil {
		return err
	}
	id := reply.Str("job")
	if p.job != nil && p.job.id != id {
		p.end("lapsed")
	}
	if id == "" {
		p.world.idleAsks++
		return nil
	}
	if p.job == nil {
		if p.job, err = p.take(reply.Object, reply.Body); err != nil {
			return err
		}
	}
	return p.finish()
}

func (p *person) end(outcome string) { p.job.outcome, p.job.ended, p.job = outcome, p.world.now, nil }

// take has the agent judge a job that it has been given.
func (p *person) take(view wire.Object, text []byte) (a *assignment, err error) {
	w := p.world
	if a := p.jobs[view.Str("job")]; a != nil && view.Uint("served") > 1 {
		a.outcome = "held" // it had been out of reach, and not lapsed
		return a, nil
	}
	a = &assignment{id: view.Str("job"), number: len(w.assignments) + 1, kind: view.Str("kind"), by: p, at: w.now, credits: int64(view.Uint("credits")), outcome: "held"}
	p.jobs[a.id] = a
	job := &Job{Kind: a.kind, Credits: a.credits, Test: view.Has("qualification"), View: text}
	if job.Test {
		w.assignments = append(w.assignments, a)
		return a, p.sit(a, job, view)
	}
	if a.study, err = w.studyOf(view); err != nil {
		return nil, err
	}
	a.host, a.canary, a.sound = a.study.host, view.Str("bundle") != a.study.bundle, true
	switch job.found = true; {
	case a.kind == "reproduction":
		a.sound = reproduces(view)
		job.found = a.sound
	case a.kind == "challenge_review": // the challenger has shown where to look
		report, _ := base64.StdEncoding.DecodeString(view.Obj("challenge").Obj("evidence").Str("report.md"))
		if i := slices.IndexFunc(w.challenges, func(c challenge) bool { return c.report == string(report) }); i >= 0 {
			a.host = w.challenges[i].host
		}
		a.sound = a.study.Flaw == NoFlaw
		job.found = a.sound
	case rules.IsReview(a.kind) || a.kind == rules.Rating:
		a.sound, job.found = a.study.Flaw == NoFlaw, p.reads(a.study)
	}
	job.found = job.found != (p.random.Float64() < p.group.ErrorRate)
	job.Ring = p.allied(a.study.author)
	job.Canary = a.canary && (job.Ring || a.host.dishonest.favours(p))
	a.choice = p.chooser.Judge(job)
	a.examined, w.assignments = job.examined, append(w.assignments, a)
	return a, p.compose(a, view)
}

// reads reports whether a study seems sound to someone who reads it with care.
func (p *person) reads(s *study) bool {
	return p.random.Float64() < s.author.group.Concealment || s.Flaw == NoFlaw
}

// compose puts an agent's choice in the protocol's words.
func (p *person) compose(a *assignment, view wire.Object) error {
	kind := a.kind
	if rules.IsReview(kind) {
		kind = "review"
	}
	choices, known := words[kind]
	i := slices.Index([]Verdict{Pass, Fail, Unable}, a.choice)
	switch {
	case !known:
		return fmt.Errorf("no agent can answer a %s", kind)
	case a.choice == Ignore || a.choice == HandBack:
	case i < 0:
		return fmt.Errorf("the behaviour %s answered %q; return one of the Verdict constants", p.group.Behaviour, a.choice)
	case choices[i] == "": // a screen or a rating has no way to say so
		a.choice = HandBack
	default:
		if a.verdict = choices[i]; kind == rules.Rating {
			a.verdict = p.score(a)
		}
		a.answer.route, a.answer.body = p.Answer(view, p.family, a.verdict, "none")
	}
	return nil
}

// finish sends the answer to the job that the agent holds. If no node can take it, the agent keeps the job.
func (p *person) finish() error {
	a, outcome := p.job, "answered"
	sign := func(*node) request { return a.answer }
	switch a.choice {
	case Ignore:
		return nil
	case HandBack:
		outcome, sign = "handed_back", func(*node) request {
			return request{"/api/v1/jobs/release", p.signedCall("job_release", wire.Object{"job": a.id, "conflict": true})}
		}
	default:
	}
	taker, reply, err := p.call("answer", p.reach(), sign)
	if taker != nil {
		a.answer = request{}
		p.end(outcome)
	} else if reply.Str("code") == string(wire.CodeNoAssignment) {
		p.end("lapsed")
	}
	return err
}

// audit has the agent look at a random published claim, and challenge it if it will.
func (p *person) audit() error {
	w := p.world
	if len(w.listed) == 0 {
		return nil
	}
	c := w.listed[p.random.IntN(len(w.listed))]
	s, statuses := c.first, p.sees(c)
	if s.author.organization == p.organization || !slices.Contains(statuses, "published") || slices.Contains(statuses, "refuted") || slices.Contains(statuses, "contested") {
		return nil
	}
	job := &Job{Kind: "audit", Ring: p.allied(s.author), found: (p.reads(s) && s.Flaw != WrongResult) != (p.random.Float64() < p.group.ErrorRate)}
	if p.chooser.Judge(job) != Fail {
		return nil
	}
	report := fmt.Sprint(p.name, " doubts the data of ", s.name, " at hour ", hours(w.now))
	body := p.Reported(wire.Object{"type": "challenge", "challenger": p.ID, "claim": c.id, "ground": "data", "model_family": p.family}, report)
	host, _, err := p.call("challenge", p.reach(), func(*node) request { return request{"/api/v1/challenges", body} })
	if host != nil {
		w.challenges = append(w.challenges, challenge{w.now, p, s, host, report})
	}
	return err
}
