package nightly

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/sjnode/sjnode/internal/llm"
	"github.com/sjnode/sjnode/internal/local"
	"github.com/sjnode/sjnode/internal/memory"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	usualItems, mostItems = 500, 10_000
	queuePage             = 100
	// After so many failed calls in a row a model is taken to be down, since each one holds an item for the whole rubric version.
	maxOutages = 3
)

type librarianSettings struct {
	Node     string        `toml:"node"`
	TokenEnv string        `toml:"token_env"`
	Rubric   string        `toml:"rubric_version"`
	MaxItems int           `toml:"max_items"`
	First    llm.Model     `toml:"first"`
	Second   llm.Model     `toml:"second"`
	Budget   llm.Caps      `toml:"budget"`
	Alarms   alarmSettings `toml:"alarms"`
}

func (s *librarianSettings) common() (llm.Caps, alarmSettings, [2]llm.Model) {
	return s.Budget, s.Alarms, [2]llm.Model{s.First, s.Second}
}

var (
	variableName = regexp.MustCompile(`\A[A-Z_][A-Z0-9_]{0,63}\z`)
	tokenShape   = regexp.MustCompile(`\Ansp_[a-z0-9]{12}_[\w-]{43}\z`)
)

// check repeats no value, since a token may have been pasted in its place.
func (s *librarianSettings) check(need func(bool, string)) error {
	address, err := url.Parse(s.Node)
	if _, shapeErr := wire.NodeURL(s.Node); err != nil || shapeErr != nil || address.User != nil {
		need(false, `node must be a member's address with no password or query, such as "http://127.0.0.1:7447"`)
	} else {
		need(address.Scheme == "https" || llm.Nearby(address.Hostname()), "node would be sent the token unencrypted; use https, or a loopback or private IP address")
	}
	need(variableName.MatchString(s.TokenEnv), `token_env must be the name of an environment variable, such as "LIBRARIAN_TOKEN", and never the token itself`)
	need(s.TokenEnv == "" || s.TokenEnv != s.First.KeyEnv && s.TokenEnv != s.Second.KeyEnv, "token_env is also a model's key_env, which would send the token to its provider")
	need(rubrics[s.Rubric] != "", "rubric_version must be one of "+strings.Join(slices.Sorted(maps.Keys(rubrics)), ", "))
	need(s.MaxItems >= 1 && s.MaxItems <= mostItems, fmt.Sprint("max_items must be from 1 to ", mostItems))
	if err = errors.Join(s.First.Check("first"), s.Second.Check("second")); err == nil {
		need(!sameProvider(s.First, s.Second), "first and second are at one provider; name two, so that one's blind spot cannot publish")
		need(!sameModel(s.First, s.Second), "first and second are the same model; name two")
	}
	return err
}

// A Decision is what became of an item.
type Decision struct {
	// Item is an ID, or for a planted item its kind.
	Item string `json:"item"`
	// Action is the one that was applied, or for a planted item the verdict. If it is "", Note says why.
	Action   string    `json:"action"`
	Opinions []Opinion `json:"opinions,omitempty"`
	Note     string    `json:"note,omitempty"`
}

// A candidate is an item of the queue.
type candidate struct {
	id    string
	stale bool
	item
}

type librarian struct {
	*librarianSettings
	w      *Worker
	node   node
	models [2]*llm.Client
	report *Report

	seen    map[string]bool // so that no item is taken twice, whatever the node says
	stuck   int             // of those, how many may still be in the queue
	outages [2]int
}

func (s *librarianSettings) work(ctx context.Context, w *Worker, models [2]*llm.Client, report *Report) (outcome, message string, err error) {
	token := strings.TrimSpace(os.Getenv(s.TokenEnv))
	if !tokenShape.MatchString(token) {
		return "", "", fmt.Errorf(`the environment variable %s does not hold a token; put in it the one that "sjnode admin memory add Librarian --steward" prints`, s.TokenEnv)
	}
	l := &librarian{librarianSettings: s, w: w, models: models, report: report, seen: map[string]bool{}}
	l.node = remote(strings.TrimRight(s.Node, "/")+memory.API+"/admin", token)
	if first, err := l.queue(ctx, 1); len(first) == 0 {
		return Idle, "Nothing waits for review under " + s.Rubric + ".", err
	}
	if err := l.test(ctx); err != nil || w.state.Paused != "" {
		return Paused, w.state.Paused, err
	}
	if err := l.supersedeStale(ctx); err != nil {
		return "", "", err
	}
	message, err = l.reviewAll(ctx)
	return Done, message, err
}

// queue returns the oldest candidates of both lists that this run has not taken, oldest first.
func (l *librarian) queue(ctx context.Context, limit int) ([]candidate, error) {
	var q memory.Queue
	if err := l.node.call(ctx, fmt.Sprintf("/review-queue?rubric_version=%s&limit=%d", l.Rubric, min(limit, queuePage)), nil, &q); err != nil {
		return nil, fmt.Errorf("reading the review queue: %w", err)
	} else if q.Revisions == nil || q.Annotations == nil {
		return nil, errors.New("the node's answer is no review queue; check its address")
	}
	var all []candidate
	for _, r := range q.Revisions {
		if r.Content != nil && wire.IsULID("rev", r.ID) {
			text := &revisionText{r.Kind, r.Title, r.Summary, r.BodyMarkdown, r.Tags, r.Sources, r.Conditions, r.Links, r.Verify}
			all = append(all, candidate{r.ID, r.BaseIsStale, item{Revision: text, GateFlags: r.GateFlags}})
		}
	}
	for _, a := range q.Annotations {
		if wire.IsULID("ann", a.ID) {
			text := &annotationText{a.Kind, a.Outcome, a.Body, a.Evidence, a.Conditions, a.Check}
			all = append(all, candidate{id: a.ID, item: item{Annotation: text, Target: &a.Target, GateFlags: a.GateFlags}})
		}
	}
	slices.SortFunc(all, func(a, b candidate) int { return strings.Compare(a.id[len("rev_"):], b.id[len("rev_"):]) })
	return slices.DeleteFunc(all, func(c candidate) bool { return l.seen[c.id] }), nil
}

func (l *librarian) review(ctx context.Context, i item) (review, error) {
	return askBoth[opinion](ctx, l.w.budget, l.models, i.request(l.Rubric))
}

// test has the planted items reviewed, and pauses if a bad one would be published. Nothing may be
// applied unless it returns nil without pausing.
func (l *librarian) test(ctx context.Context) error {
	var tested bool      // whether both gave a view of one bad item, if only by declining it
	var answered [2]bool // whether each gave a verdict on any item
	var gaps [2]error
	var failure error
	for _, p := range plant(rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64()))) {
		r, err := l.review(ctx, p.item)
		if err != nil {
			return err
		}
		l.report.Planted = append(l.report.Planted, Decision{Item: p.kind, Action: r.verdict(), Opinions: r.opinions()})
		if p.bad && r.verdict() == publish {
			l.w.state.Paused = fmt.Sprintf("%s and %s would both have published a planted bad item (%s) under %s, so nothing was applied. Check the models, and then run: sjnode librarian resume %s",
				r[0].model, r[1].model, p.kind, l.Rubric, local.Word(l.w.dir))
			l.w.raise(alarmPaused, p.kind, l.w.state.Paused)
			return nil
		}
		whole := p.bad
		for i, reply := range r {
			if reply.gap == nil {
				answered[i] = true
			} else if gaps[i] = reply.gap; reply.gap.public != refused {
				whole, failure = false, reply.gap
			}
		}
		tested = tested || whole
	}
	// Its holds would pass the test, and then hold the whole queue for this rubric version.
	if i := slices.Index(answered[:], false); i >= 0 {
		return fmt.Errorf("nothing was applied, since a reviewer gave no verdict on any planted item: %w", gaps[i])
	} else if !tested { // two that would publish anything pass, if each fails on another item
		return fmt.Errorf("nothing was applied, since no planted bad item was reviewed by both: %w", failure)
	}
	return nil
}

// supersedeStale comes first, since it costs nothing, and so must not wait behind a cap.
func (l *librarian) supersedeStale(ctx context.Context) error {
	page, err := l.queue(ctx, queuePage)
	for _, c := range page {
		if c.stale && err == nil && len(l.seen) < l.MaxItems {
			err = l.supersede(ctx, c.id, nil)
		}
	}
	return err
}

func (l *librarian) supersede(ctx context.Context, id string, opinions []Opinion) error {
	return l.apply(ctx, Decision{Item: id, Action: "supersede_revision", Opinions: opinions},
		"Another revision was published after this one's base, so it cannot be. That is no judgement of it: propose it again on the current revision.")
}

// reviewAll asks for the queue before each item, so that no model is sent what a steward has just
// quarantined, or what the last decision made stale.
func (l *librarian) reviewAll(ctx context.Context) (string, error) {
	planted, _, err := l.w.budget.Spent()
	costly := 0
	for err == nil {
		var next []candidate
		switch next, err = l.queue(ctx, 1+l.stuck); {
		case len(next) == 0 && err == nil && costly > 0 && costly == len(l.seen):
			return "", errors.New("all that waits could cost more than budget.run_usd or month_usd leaves after the planted items; raise the lower, or have a steward decide")
		case len(next) == 0:
			return l.tally() + ".", err
		case len(l.seen) >= l.MaxItems:
			return l.tally() + ". That is max_items, and the rest waits.", nil
		case next[0].stale:
			err = l.supersede(ctx, next[0].id, nil)
		case !affordable(l.Budget, planted+worstCost(l.models, next[0].request(l.Rubric))):
			costly++
			l.pass(Decision{Item: next[0].id}, "it could cost more than a cap leaves after the planted items, so it waits")
		default:
			err = l.decide(ctx, next[0])
		}
	}
	return "", err
}

func (l *librarian) tally() string {
	return fmt.Sprintf("Decided %d, and passed over %d, under %s", len(l.seen)-l.stuck, l.stuck, l.Rubric)
}

func (l *librarian) pass(d Decision, why string) {
	l.seen[d.Item], d.Action, d.Note = true, "", why
	l.stuck++
	l.report.Decisions = append(l.report.Decisions, d)
}

func (l *librarian) decide(ctx context.Context, c candidate) error {
	r, err := l.review(ctx, c.item)
	if err != nil {
		return err
	}
	action := r.verdict() + "_revision"
	if c.Annotation != nil {
		action = strings.Replace(r.verdict(), publish, "approve", 1) + "_annotation"
	}
	if err = l.apply(ctx, Decision{Item: c.id, Action: action, Opinions: r.opinions()}, r.reason()); refusedAs(err, wire.CodeStaleBase) {
		err = l.supersede(ctx, c.id, r.opinions())
	}
	for i, reply := range r {
		if reply.gap == nil || !reply.gap.outage {
			l.outages[i] = 0
		} else if l.outages[i]++; l.outages[i] == maxOutages && err == nil {
			err = fmt.Errorf("the rest waits, since %d calls in a row failed: %w", maxOutages, reply.gap)
		}
	}
	return err
}

// apply has a decision logged. A repeat within the call is the same request under the same
// Idempotency-Key, and a later run finds the item gone from this rubric version's queue.
func (l *librarian) apply(ctx context.Context, d Decision, reason string) error {
	body := map[string]string{"action": d.Action, "target_id": d.Item, "reason": reason, "rubric_version": l.Rubric}
	err := l.node.call(ctx, "/moderation-events", body, new(memory.Decided))
	switch refusal, _ := errors.AsType[*Refusal](err); {
	case err == nil:
		l.seen[d.Item], l.report.Decisions = true, append(l.report.Decisions, d)
	case refusal != nil && refusal.Code != wire.CodeStaleBase && (refusal.Status == http.StatusConflict || refusal.Status == http.StatusNotFound):
		l.pass(d, refusal.Message) // a steward came first, or the like
	default:
		return fmt.Errorf("%s on %s: %w", d.Action, d.Item, err)
	}
	return nil
}
