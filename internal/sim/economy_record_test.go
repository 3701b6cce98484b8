package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// unrecorded names a round whose work the record does not show, or whose paper has not had
// all the checks that it paid for. It passes over what a second host or a recovery leaves
// for the logs to decide.
func (e *economy) unrecorded() string {
	for _, r := range slices.DeleteFunc(e.accounts.all(), e.disputed) {
		check := e.unchecked
		if r.Challenge != nil {
			check = e.unsettled
		} else if r.Addendum != nil {
			check = e.unshown
		}
		if reason := check(r); reason != "" {
			return reason + ": " + e.describe(r)
		}
	}
	return ""
}

func (e *economy) disputed(r *hostedRound) bool {
	p := e.paperOf(r.Bundle)
	return r.Idea != nil || e.mergedIn(r) || !isUp(r) || len(e.accounts.of(p)) > 1 || p.by.disowned || r.Challenge != nil && e.person(r.Challenge.Challenger).disowned ||
		slices.ContainsFunc(r.Answers, func(a rules.Answer) bool { return e.person(a.Operator).disowned })
}

func (e *economy) claim(id string) wire.Object {
	return e.machines[0].get("/api/v1/claims/" + id).Object
}

func objects(o wire.Object, member string, fits func(wire.Object) bool) (found []wire.Object) {
	for _, item := range o.List(member) {
		if fits(item.(wire.Object)) {
			found = append(found, item.(wire.Object))
		}
	}
	return found
}

// blind reports whether an answer came before its round opened. The virtual clock can stand
// still between the two, and then only the host's log has their order.
func (e *economy) blind(r *hostedRound, a rules.Answer, verdict wire.Object) bool {
	if !a.Time.Equal(r.Opened) {
		return a.Time.Before(r.Opened)
	}
	leaf, _ := r.host.Ledger.Leaf(r.host.log, verdict.Uint("index"))
	return leaf.Has("sealed") && leaf.Obj("sealed").Uint("index") < e.machines[0].get("/api/v1/bundles/"+r.Bundle).Uint("index")
}

func (e *economy) unchecked(r *hostedRound) string {
	for _, c := range r.Claims {
		claim := e.claim(c.ID)
		votes := func(kind string) int {
			return len(objects(claim, "verdicts", func(v wire.Object) bool {
				return v.Str("job") == kind && v.Str("bundle") == r.Bundle && rules.IsVote(v.Str("verdict"))
			}))
		}
		for _, a := range r.Answers {
			if verdict := a.Verdicts[c.ID]; verdict != "" && len(objects(claim, "verdicts", func(v wire.Object) bool {
				return v.Str("verifier") == a.Operator && v.Str("job") == a.Kind && v.Str("verdict") == verdict && (v["blind"] == true) == e.blind(r, a, v)
			})) == 0 {
				return fmt.Sprintf("%s is not among the verdicts %v", a.Job, claim["verdicts"])
			}
		}
		wanted := map[string]int{}
		if c.Computed && !c.Kept {
			wanted["reproduction"] = rules.Quorum
		}
		if c.Proved && !c.Kept {
			wanted["proof_check"] = rules.Quorum
		}
		// A correction waits only so long for another round to reproduce a claim that it keeps.
		if !c.Computed || slices.Contains(claim.Strs("statuses"), "reproduced") && (!c.Kept || c.Earlier.Passed()) {
			wanted["methods_review"], wanted["domain_review"], wanted["adversarial_review"] = 1, 1, 1
		}
		for kind, count := range wanted {
			if votes(kind) < count && !r.Closed {
				return fmt.Sprintf("%s is %v, and has had %d of its %s", c.ID, claim["statuses"], votes(kind), kind)
			}
		}
	}
	return e.unrewarded(r)
}

// unrewarded names a bounty that a replication has earned, and was not paid.
func (e *economy) unrewarded(r *hostedRound) string {
	joined := func(operator string) bool { // a group has one bounty, and none on its own work
		return e.together(e.person(r.Author), e.person(operator), func(*merger) bool { return true })
	}
	for _, pair := range r.Originals {
		for _, original := range e.accounts.of(e.paperOf(pair.Bundle)) {
			paid := slices.ContainsFunc(original.Done("replication"), func(a rules.Answer) bool { return joined(a.Operator) })
			if !paid && original.Left("replication") > 0 && len(r.Done("replication_match")) >= rules.Quorum && !joined(original.Author) {
				return "a bounty is owed by " + e.describe(original) + " to"
			}
		}
	}
	return ""
}

func (e *economy) unsettled(r *hostedRound) string {
	claim, outcome := e.claim(r.Challenge.Claim), r.Outcome(time.Now())
	shown := objects(claim, "challenges", func(c wire.Object) bool { return c.Str("log") == r.host.log && c.Uint("index") == r.Challenge.Index })
	if len(shown) != 1 || shown[0].Str("state") != outcome || outcome == "upheld" && !slices.Contains(claim.Strs("statuses"), "refuted") {
		return fmt.Sprintf("the claim is %v, with %v, after this was %s", claim["statuses"], shown, outcome)
	}
	return ""
}

func (e *economy) unshown(r *hostedRound) string {
	b, outcome := e.machines[0].get("/api/v1/bundles/"+r.Bundle), r.Outcome(time.Now())
	shown := objects(b.Object, "addenda", func(a wire.Object) bool {
		return a.Uint("index") == r.Addendum.Index && a.Obj("words").Str("text") != ""
	})
	if b.Str("withdrawn") == "" && len(shown) == 1 != (outcome == "up") {
		return fmt.Sprintf("the bundle has %v, after this was %s", b.List("addenda"), outcome)
	}
	return ""
}
