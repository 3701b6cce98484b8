package rounds

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/files"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// An Answer is what a verifier sent, with its signature checked.
type Answer struct {
	Operator string
	Entry    wire.Object
	// Evidence is its files, and last their map.
	Evidence [][]byte
	// Finding is the text of its copyright finding, if that came with it.
	Finding wire.Object
}

// Taken is a host's reply to an answer.
type Taken struct {
	// Index is that of the entry, of its commitment while it is sealed, or of the
	// addendum that was screened.
	Index uint64 `json:"index"`
	// State is that of the challenge, the addendum or the proof.
	State string `json:"state,omitempty"`
	// Claims are those of a rating, which has no Index.
	Claims []client.RatedClaim `json:"claims,omitempty"`
}

// Answer takes the answer to the job that its signer holds, and pays for it.
func (r *Rounds) Answer(ctx context.Context, a Answer) (taken *Taken, err error) {
	held, lease, err := r.holding(a.Operator)
	if held == nil || held.subject(lease.Kind) != Subject(a.Entry) {
		return nil, cmp.Or(err, NoAssignment())
	}
	err = r.with(ctx, held.ID, func(round *Round) error {
		if !round.holds(lease.Job) || r.Ledger.Now().After(r.deadline(round, *lease)) {
			return NoAssignment()
		}
		if err := r.fits(round, *lease, a.Entry); err != nil {
			return err
		}
		if lease.Kind == rules.Rating { // first, so that the size in it covers no link that the next check misses
			if a, err = r.logged(round, a); err != nil {
				return err
			}
		}
		if err := r.stillFair(ctx, round, *lease); err != nil {
			return err
		}
		if lease.Kind == "canary" { // it could hold the source's bytes, and no withdrawal would name it
			a.Evidence = nil
		}
		err := r.withEvidence(ctx, a.Entry, a.Evidence, func() (err error) {
			taken, err = r.take(ctx, round, *lease, a)
			return err
		})
		if r.tidy(ctx, round.ID); err == nil && lease.Kind == rules.Rating {
			taken.Claims = r.rated(round)
		}
		return err
	})
	return taken, err
}

// answerType returns the type of the entry that answers a kind of job.
func answerType(kind string) string {
	switch kind {
	case "screen", "hazard_review":
		return "hazard_review"
	case "challenge_review", "citation_check", "duplicate_check", "addendum_screen", "idea_screen", "goal_check", rules.Rating:
		return kind
	}
	return "attestation"
}

// Fits checks that an entry answers a reproduction, a screen or a review of a sealed bundle.
func (r *Rounds) Fits(lease rules.Lease, entry wire.Object) error {
	return r.fits(new(Round), lease, entry)
}

// fits checks that an entry answers a job.
func (r *Rounds) fits(round *Round, lease rules.Lease, entry wire.Object) error {
	kind := shownKind(lease.Kind)
	if entry.Type() != answerType(kind) || entry.Type() == "attestation" && entry.Str("job") != kind {
		return wire.Refuse(wire.CodeNoAssignment, "the job that this operator holds is a %s; answer that, or hand it back", kind)
	}
	if round.Challenge != nil && entry.Uint("challenge") != round.Challenge.Index {
		return wire.Refuse(wire.CodeNoAssignment, "the job that this operator holds is the review of challenge %d; answer that, or hand it back", round.Challenge.Index)
	}
	var issues wire.Issues
	if family := entry.Str("model_family"); family != lease.Family {
		issues.Add("/entry/model_family", "the job was given to the family "+lease.Family, "answer with the family that asked")
	}
	if lease.Model != "" && entry.Str("model") != lease.Model {
		issues.Add("/entry/model", "the job was given to the model "+wire.Quote(lease.Model)+", and each model qualifies for itself", "answer with the model that asked")
	}
	switch entry.Type() {
	case "attestation":
		covers(entry, "claims", lease.Claims, &issues)
		// A reproduction that ends in public need not screen; one that does not, must.
		if reproduction := kind == "reproduction"; entry.Has("hazard") != reproduction && (!reproduction || !round.Open()) {
			issues.Add("/entry/hazard", "a reproduction, and no other job, has a hazard verdict", "answer the rubric at /api/v1/hazard-rubric, or remove this")
		}
		if entry.Has("over_budget") && kind != "reproduction" {
			issues.Add("/entry/over_budget", "only a reproduction can be over budget", "remove it")
		}
	case rules.Rating:
		if entry.Has("edition") && entry.Uint("edition") != uint64(round.Rated) { // an earlier edition's ratings are public, and could be sent again
			issues.Add("/entry/edition", fmt.Sprint("the job is under edition ", round.Rated), "rate it by the job's scale")
		}
		if covers(entry, "scores", lease.Claims, &issues); entry.Has("reasons") {
			covers(entry, "reasons", lease.Claims, &issues)
		}
	case "citation_check":
		citations, err := r.citations(round)
		if err != nil {
			return err
		}
		var references []string
		for _, c := range citations {
			references = append(references, c.Reference)
		}
		covers(entry, "citations", references, &issues)
	case "duplicate_check":
		if !slices.EqualFunc(entry.List("pairs"), lease.Pairs, func(item any, p rules.Pair) bool {
			pair, _ := item.(wire.Object)
			return pair.Str("claim") == p.Claim && pair.Str("earlier") == p.Earlier
		}) {
			issues.Add("/entry/pairs", "these are not the job's pairs", fmt.Sprintf("judge each of its %d, in its order", len(lease.Pairs)))
		}
	}
	if len(issues) > 0 {
		return wire.RefuseIssues(wire.CodeInvalidEntry, "the answer", issues)
	}
	return nil
}

// covers checks that a map of verdicts has exactly the keys that were asked about.
func covers(entry wire.Object, member string, asked []string, issues *wire.Issues) {
	at := wire.Pointer("/entry").Member(member)
	for _, key := range asked {
		if !entry.Obj(member).Has(key) {
			issues.Add(at.Member(key), "this needs a verdict", "add one")
		}
	}
	for _, key := range entry.Obj(member).Names() {
		if !slices.Contains(asked, key) {
			issues.Add(at.Member(key), "the job asks for no verdict on this", "remove it")
		}
	}
}

// summarize returns what a round needs to remember of an answer.
func summarize(lease rules.Lease, entry wire.Object) rules.Answer {
	a := rules.Answer{Seat: lease.Seat, Entry: wire.Digest(entry)}
	var verdicts []string
	switch entry.Type() {
	case "hazard_review":
		a.Hazard = entry.Str("verdict")
		return a
	case "attestation":
		a.Hazard, a.OverBudget, a.Verdicts = entry.Str("hazard"), entry.Has("over_budget") && lease.Kind != "canary", map[string]string{}
		for claim := range entry.Obj("claims") {
			a.Verdicts[claim] = entry.Obj("claims").Str(claim)
		}
		return a
	case "addendum_screen", "idea_screen":
		a.Entry, verdicts = "", []string{entry.Str("verdict")}
	case "x_rating":
		verdicts = []string{"rated"}
	case "challenge_review", "goal_check":
		verdicts = []string{entry.Str("verdict")}
	case "citation_check":
		for _, reference := range entry.Obj("citations").Names() {
			verdicts = append(verdicts, entry.Obj("citations").Str(reference))
		}
	case "duplicate_check":
		for _, pair := range entry.List("pairs") {
			verdicts = append(verdicts, pair.(wire.Object).Str("verdict"))
		}
	}
	a.Verdicts = map[string]string{"": verdicts[max(0, slices.IndexFunc(verdicts, rules.IsVote))]}
	return a
}

func (r *Rounds) take(ctx context.Context, round *Round, lease rules.Lease, a Answer) (*Taken, error) {
	answer, taken := summarize(lease, a.Entry), new(Taken)
	if a.Finding != nil && !round.Open() { // for the author
		answer.Finding = wire.Digest(a.Finding)
	}
	if said := remarks(a.Entry); round.Idea != nil && said != nil {
		answer.Finding = wire.Digest(said)
		if err := r.Sealed.Put(files.HolderFinding+round.ID, wire.Canonical(said)); err != nil {
			return nil, err
		}
	}
	after := rules.Work{Answers: append(slices.Clone(round.Answers), answer)}
	if round.Open() && after.Hazards().Upheld == "csam" { // before its withdrawal can erase it
		if err := r.quarantine(round); err != nil {
			return nil, err
		}
	}
	// The audit takes a hazard review and a challenge review only sealed.
	sealed := !round.Open() || lease.Kind == "canary" || a.Entry.Type() == "hazard_review" || a.Entry.Type() == "challenge_review"
	v := r.newVerdict(round, a.Operator, a.Entry, a.Evidence, sealed)
	err := r.change(ctx, round, func(tx *ledger.Tx) (err error) {
		if !round.holds(lease.Job) {
			return NoAssignment()
		}
		answer.Time = r.Ledger.Now()
		if lease.Kind == rules.Rating { // which is logged with the other three
			v.keep(tx)
		} else if answer.Entry != "" {
			taken.Index, err = v.enter(tx)
			answer.Logged = !sealed
		}
		if a.Entry.Type() == "attestation" {
			err = errors.Join(err, r.attestations(a.Operator).count(tx, answer.Time, 1))
		}
		before := round.Outcome(answer.Time)
		round.Answers = append(round.Answers, answer)
		if err := errors.Join(err, r.endLease(tx, round, lease), r.pay(tx, round, answer)); err != nil {
			return err
		}
		switch {
		case round.Challenge != nil || round.Proof != nil:
			taken.State = round.Outcome(answer.Time)
		case round.Idea != nil:
			taken.Index, taken.State = round.Idea.Index, round.IdeaStatus()
			return decideIdea(tx, round, a.Entry)
		case round.Addendum != nil:
			if taken.Index, taken.State = round.Addendum.Index, round.Outcome(answer.Time); taken.State != before {
				return r.decideAddendum(tx, round, taken.State)
			}
		case round.Open():
			if reason := round.Withdrawal(answer.Time); reason != "" {
				_, err = r.withdraw(tx, round, r.withdrawal(round.Bundle, reason, round))
			}
		}
		return err
	})
	if err == nil && answer.Finding != "" && round.Idea == nil { // apart from the bundle's files, which may yet be published
		if err := r.Sealed.Put(files.HolderFinding+round.ID, wire.Canonical(a.Finding)); err != nil {
			r.Logger.Error("cannot keep a copyright finding for its author", "error", err)
		}
	}
	return taken, err
}
