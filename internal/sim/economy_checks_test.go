package sim

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/credit"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/rounds"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// accounts follow every round as its host commits it, and so know of the jobs whose
// replies were lost too.
type accounts struct {
	mu     sync.Mutex
	rounds map[roundAt]*hostedRound // each is replaced, and never changed
	seats  map[string]*seat         // by job
	order  []*seat
}

type roundAt struct {
	host *machine
	id   string
}

type hostedRound struct {
	rounds.Round
	host *machine
}

// A seat is a job that was handed out, with its round as it was then.
type seat struct {
	rules.Lease
	round *hostedRound
}

type watchedStore struct {
	kv.Store
	committed func(key string, value []byte)
}

func (s watchedStore) Commit(writes map[string][]byte) error {
	err := s.Store.Commit(writes)
	for key, value := range writes {
		if err == nil {
			s.committed(key, value)
		}
	}
	return err
}

func keepAccounts(w *world) *accounts {
	a := &accounts{rounds: map[roundAt]*hostedRound{}, seats: map[string]*seat{}}
	for _, m := range w.machines {
		m.state = watchedStore{m.state, func(key string, value []byte) {
			if !strings.HasPrefix(key, "rounds/round/") {
				return
			}
			r := &hostedRound{host: m}
			if err := json.Unmarshal(value, &r.Round); err != nil {
				w.t.Error(err)
			}
			if r.Screens = w.config.Rules.Screens; r.Sig != "" {
				r.Edition = w.config.Rules.ImportanceEdition
			}
			a.mu.Lock()
			defer a.mu.Unlock()
			a.rounds[roundAt{m, r.ID}] = r
			for _, lease := range r.Leases {
				if a.seats[lease.Job] == nil {
					a.seats[lease.Job] = &seat{lease, r}
					a.order = append(a.order, a.seats[lease.Job])
				}
			}
		}}
	}
	return a
}

// where returns the rounds that fit, oldest first.
func (a *accounts) where(fits func(*hostedRound) bool) (found []*hostedRound) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, r := range a.rounds {
		if fits(r) {
			found = append(found, r)
		}
	}
	slices.SortFunc(found, func(a, b *hostedRound) int { return a.Sealed.Compare(b.Sealed) })
	return found
}

func (a *accounts) all() []*hostedRound { return a.where(func(*hostedRound) bool { return true }) }

// of returns a paper's own round at each of its hosts.
func (a *accounts) of(p *paper) []*hostedRound {
	id := wire.Hex(p.Hash)
	return a.where(func(r *hostedRound) bool { return r.ID == id })
}

func (a *accounts) wanting() []*hostedRound {
	return a.where(func(r *hostedRound) bool { return r.Ended == "" && len(r.Wanted(time.Now())) > 0 })
}

func (a *accounts) seat(job string) *seat {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.seats[job]
}

// ambiguous reports whether an answer to a job would fit one that its verifier holds at
// another host. No answer names its job, and across a partition a verifier can get two.
func (a *accounts) ambiguous(job string) bool {
	s := a.seat(job)
	return len(a.where(func(r *hostedRound) bool {
		same := r.Idea == nil && r.Bundle == s.round.Bundle || r.Addendum != nil && s.round.Addendum != nil && r.Addendum.Index == s.round.Addendum.Index
		return same && r.host != s.round.host && slices.ContainsFunc(r.Leases, func(l rules.Lease) bool { return l.Operator == s.Operator })
	})) > 0
}

func (a *accounts) handedOut() []*seat {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.order)
}

// now returns a round as it now is.
func (a *accounts) now(r *hostedRound) *hostedRound {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.rounds[roundAt{r.host, r.ID}]
}

func (e *economy) person(id string) *person {
	return e.people[slices.IndexFunc(e.people, func(p *person) bool { return p.ID == id })]
}

func (e *economy) describe(r *hostedRound) string {
	what := e.about(r).name
	if r.Challenge != nil {
		what = "a challenge of " + what
	} else if r.Addendum != nil {
		what = "an addendum to " + what
	}
	var answers []string
	for _, a := range r.Answers {
		answers = append(answers, fmt.Sprint(a.Kind, " by ", e.person(a.Operator).name, " ", a.Hazard, slices.Sorted(maps.Values(a.Verdicts))))
	}
	prepaid := map[string]int{}
	for _, line := range r.Prepaid {
		prepaid[line.Kind] += line.Left
	}
	return fmt.Sprintf("%s at %s (open %v, closed %v, ended %q, appealed %v, wants %v, prepaid %v, %d held, answers %q)",
		what, r.host.name, r.Open(), r.Closed, r.Ended, r.Appeal != nil, r.Wanted(time.Now()), prepaid, len(r.Leases), answers)
}

func (e *economy) describeRounds() (text string) {
	for _, r := range e.accounts.all() {
		text += e.describe(r) + "\n"
	}
	return text
}

// rows decodes a table of a machine's state.
func rows[T any](e *economy, m *machine, prefix string, visit func(key string, row T)) {
	err := m.state.Scan(prefix, "", func(key string, value []byte) bool {
		var row T
		if err := json.Unmarshal(value, &row); err != nil {
			e.t.Error(err)
		}
		visit(key, row)
		return true
	})
	if err != nil {
		e.t.Error(err)
	}
}

// checkBooks checks the credit identity, and that each escrow holds what its round has prepaid.
func (e *economy) checkBooks() {
	e.pass(0) // until nothing is in the middle of a commit
	e.books()
	for _, m := range e.machines {
		held, prepaid := map[string]int64{}, map[string]int64{}
		rows(e, m, "credit/escrow/", func(name string, escrow credit.Escrow) { held[name] = escrow.Left })
		for _, r := range e.accounts.where(func(r *hostedRound) bool { return r.host == m }) {
			for _, line := range r.Prepaid {
				prepaid[line.Escrow] += int64(line.Left) * line.Each
			}
			if r.Ended != "" && len(r.Prepaid)+len(r.Leases) > 0 {
				e.t.Errorf("credit or a job outlives %s", e.describe(r))
			}
		}
		if !maps.Equal(held, prepaid) {
			e.t.Errorf("the escrows at %s hold %v, and its rounds have prepaid %v", m.name, held, prepaid)
		}
	}
}

func (e *economy) inFlight() string {
	if totals := e.books(); totals.InFlight != 0 {
		return fmt.Sprintf("credit is in flight: %+v", totals)
	}
	return ""
}

// unfinished names a round that still waits for something, though any verifier that it
// could want has come. Only a bounty may, and a correction that a rival has overtaken.
func (e *economy) unfinished() string {
	for _, r := range e.accounts.all() {
		rivalled := r.Replaces != "" && len(e.accounts.where(func(other *hostedRound) bool { return other.Replaces == r.Replaces && other.Open() })) > 0
		switch {
		case r.Ended != "" || !r.Open() && rivalled:
		case !r.Open(), len(r.Leases) > 0, len(r.Wanted(time.Now())) > 0, r.Canary != nil && !r.Canary.Revealed,
			slices.ContainsFunc(r.Prepaid, func(p rules.Prepaid) bool { return p.Kind != "replication" }),
			slices.ContainsFunc(r.Answers, func(a rules.Answer) bool { return a.Entry != "" && !a.Logged }):
			return "unfinished: " + e.describe(r)
		}
	}
	return ""
}

// misplacedFiles names a machine that lacks a paper that is up, holds one that is down,
// or keeps anything sealed for no reason.
func (e *economy) misplacedFiles() string {
	wanted := map[string]bool{} // by digest, which two versions may share
	for _, p := range e.papers {
		if b := e.machines[0].get("/api/v1/bundles/" + p.Hash); b.OK() && b.Str("withdrawn") == "" {
			if reason := e.lacking(p.Study); reason != "" {
				return reason
			}
			wanted[p.Files["data/notes.txt"]] = true
		} else if slices.ContainsFunc(e.accounts.of(p), func(r *hostedRound) bool { return isUp(r) && !r.Closed }) {
			return fmt.Sprintf("%s has a round that goes on, and is %v", p.name, b)
		}
	}
	for _, m := range e.machines {
		waiting := e.accounts.where(func(r *hostedRound) bool { return r.host == m && isSealed(r) })
		for name := range m.files.Snapshot() {
			if kind, _, _ := strings.Cut(name, "-"); slices.Contains([]string{"b", "c", "e", "u"}, kind) && len(waiting) == 0 {
				return fmt.Sprintf("%s keeps %s, and has no sealed round", m.name, name)
			}
		}
		for _, p := range e.papers {
			if _, held := m.files.Get(p.Files["data/notes.txt"]); held && !wanted[p.Files["data/notes.txt"]] {
				return fmt.Sprintf("%s has the data of %s in public", m.name, p.name)
			}
		}
	}
	return ""
}

// checkConflicts holds every job that was handed out against what the story knows of
// people and papers.
func (e *economy) checkConflicts() {
	earlier := map[roundAt][]*seat{}
	for _, s := range e.accounts.handedOut() {
		r, at := s.round, roundAt{s.round.host, s.round.ID}
		p, by := e.about(r), e.person(s.Operator)
		kin := func(other *person) bool {
			return e.together(by, other, func(m *merger) bool { return !m.known[r.host].IsZero() && m.known[r.host].Before(s.Assigned) })
		}
		fault := func(why string) {
			e.t.Errorf("%s, a %s, went to %s, %s: %s", s.Job, s.Kind, by.name, why, e.describe(r))
		}
		switch {
		case kin(p.by):
			fault("of the author's organization")
		case s.Family == p.family && !slices.Contains([]string{"screen", "hazard_review", "addendum_screen", rules.Rating}, s.Kind):
			fault("of the family that wrote it")
		case s.Kind == rules.Rating && s.Family == p.family && slices.ContainsFunc(r.Seats(), func(other rules.Seat) bool {
			return other.Kind == s.Kind && other.Family == s.Family && other.Job != s.Job
		}):
			fault("a second rater of the family that wrote it")
		case r.Challenge != nil && kin(e.person(r.Challenge.Challenger)):
			fault("of the challenger's organization")
		}
		for _, other := range earlier[at] {
			switch {
			case !kin(e.person(other.Operator)), other.Kind == rules.Rating && s.Kind != rules.Rating:
			case s.Kind == "canary" || other.Kind == "canary":
				fault("whose organization has seen both the canary and its source")
			case r.Open() && e.takenBack(r, other): // so it has no vote, and is not to blame
			case !r.Open() || s.Kind == other.Kind || rules.IsReview(s.Kind) && rules.IsReview(other.Kind) || rules.IsPanel(s.Kind):
				fault("whose organization had a " + other.Kind)
			}
		}
		earlier[at] = append(earlier[at], s)
	}
}

// checkPay holds the statements against what the verifiers were offered, and were told.
func (e *economy) checkPay() {
	type of struct{ kind, job string }
	moved := map[of][]string{}
	for _, m := range e.machines {
		rows(e, m, "credit/movement/", func(key string, row client.Movement) {
			operator, _, _ := strings.Cut(key, "/")
			e.happened["movement: "+row.Kind] = true
			switch {
			case strings.HasPrefix(row.For, "job:"):
				moved[of{row.Kind, row.For}] = append(moved[of{row.Kind, row.For}], fmt.Sprint(operator, " ", row.Amount))
			case strings.HasPrefix(row.For, "over budget"):
				e.happened["charged: over budget"] = true
			case strings.HasPrefix(row.For, "the challenge upheld"):
				e.happened["charged: challenge"] = true
			case strings.HasPrefix(row.For, "the bounty"):
				e.happened["paid: replication"] = true
			}
		})
	}
	for _, s := range e.accounts.handedOut() {
		j, r := cmp.Or(e.jobs[s.Job], &job{}), e.accounts.now(s.round)
		answered := slices.ContainsFunc(r.Answers, func(a rules.Answer) bool { return a.Job == s.Job })
		if j.taken && !answered || answered && j.answer == nil {
			e.t.Errorf("%s: acknowledged %v, and answered %v in %s", s.Job, j.taken, answered, e.describe(r))
		}
		overruns := slices.DeleteFunc(slices.Clone(r.Answers), func(a rules.Answer) bool { return e.jobs[a.Job] == nil || e.jobs[a.Job].manner != "over budget" })
		compensated := len(overruns) >= rules.Quorum && (overruns[0].Job == s.Job || overruns[1].Job == s.Job)
		var pay, penalty []string
		if answered && (rules.IsVote(j.verdict) || compensated) {
			pay, e.happened["paid: "+s.Kind] = []string{fmt.Sprint(j.by.ID, " ", j.Uint("credits"))}, true
		}
		if answered && s.Kind == "canary" && j.verdict == "reproduced" && r.Canary.Revealed {
			penalty, e.happened["missed canary"] = []string{fmt.Sprint(j.by.ID, " ", -credit.MissedCanary)}, true
		}
		for kind, want := range map[string][]string{"pay": pay, "penalty": penalty} {
			if got := moved[of{kind, s.Job}]; !slices.Equal(got, want) {
				e.t.Errorf("the %s for %s is %q, and should be %q: %s", kind, s.Job, got, want, e.describe(r))
			}
			delete(moved, of{kind, s.Job})
		}
		if !answered && slices.Contains(r.Barred, s.Operator) && j.refusals > 0 {
			e.happened["lapsed"] = true // it answered too late
		}
		if answered && s.Kind == "reproduction" && s.round.Appeal != nil {
			e.happened["appeal: reproduction"] = true
		}
	}
	if len(moved) > 0 {
		e.t.Errorf("credit moved for jobs that nobody had: %v", moved)
	}
}

func (e *economy) checkReceipts() {
	for _, p := range e.papers {
		for _, receipt := range p.receipts {
			log, index := receipt.Str("log"), receipt.Uint("index")
			if leaf, err := e.anywhere().Ledger.Leaf(log, index); err != nil || wire.LeafHash(wire.Canonical(leaf)) != receipt.Str("leaf_hash") {
				e.t.Errorf("the acknowledged entry %s/%d of %s is gone: %v", log, index, p.name, err)
			}
		}
	}
}

func (e *economy) noteOutcomes() {
	for source, amount := range e.books().BySource {
		if amount > 0 {
			e.happened["minted: "+string(source)] = true
		}
	}
	for _, r := range e.accounts.all() {
		switch {
		case r.Ended != "":
			e.happened["ended: "+r.Ended] = true
		case r.Challenge != nil:
			e.happened["challenge: "+r.Outcome(time.Now())] = true
		case r.Addendum != nil:
			e.happened["addendum: "+r.Outcome(time.Now())] = true
		}
	}
	for _, p := range e.papers {
		for _, status := range e.machines[0].get("/api/v1/claims/" + p.Claims[0]).Strs("statuses") {
			e.happened["status: "+status] = true
		}
	}
}
