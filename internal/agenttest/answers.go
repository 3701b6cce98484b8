package agenttest

import (
	"cmp"
	"encoding/base64"
	"maps"
	"strconv"
	"strings"

	"github.com/sjnode/sjnode/internal/wire"
)

// Finding is the copyright finding of any answer that has one.
var Finding = wire.Object{"paths": []any{"paper.md"}, "source": "A book"}

// Stamped signs an entry of work, with a model.
func (a *Agent) Stamped(entry wire.Object) wire.Object {
	stamped := wire.Object{"model_family": "gpt", "model": "test"}
	maps.Copy(stamped, entry)
	return a.Key.Signed(stamped)
}

// Reported returns the body of an entry whose evidence is a report.
func (a *Agent) Reported(entry wire.Object, report string) wire.Object {
	return wire.Object{
		"entry":    a.Stamped(entry.With("evidence", wire.Digest(wire.Object{"report.md": wire.DigestBytes([]byte(report))}))),
		"evidence": wire.Object{"files": wire.Object{"report.md": base64.StdEncoding.EncodeToString([]byte(report))}},
	}
}

// Answer returns the route and the body that answer a job, with one verdict on all that
// it asks about. A reproduction or a screen of any kind finds the given hazard.
func (a *Agent) Answer(job wire.Object, family, verdict, hazard string) (route string, body wire.Object) {
	return a.AnswerEach(job, family, nil, verdict, hazard)
}

// AnswerEach is like [Agent.Answer], but gives some claims, by their local IDs, verdicts of their own.
func (a *Agent) AnswerEach(job wire.Object, family string, own map[string]string, verdict, hazard string) (route string, body wire.Object) {
	kind, report := job.Str("kind"), "The report of "+a.ID+" on "+job.Str("bundle")
	entry := wire.Object{"type": kind, "bundle": job["bundle"], "model_family": family}
	set := func(members wire.Object) { maps.Copy(entry, members) }
	if hazard == "copyright" {
		entry["copyright"] = wire.Digest(Finding)
	}
	switch kind {
	case "screen", "hazard_review":
		if set(wire.Object{"type": "hazard_review", "reviewer": a.ID, "verdict": hazard}); hazard == "copyright" {
			return "/api/v1/hazard-reviews", wire.Object{"entry": a.Stamped(entry), "finding": Finding}
		}
		return "/api/v1/hazard-reviews", a.Stamped(entry)
	case "addendum_screen":
		set(wire.Object{"screener": a.ID, "addendum": job.Obj("addendum")["addendum"], "hazard": hazard, "verdict": verdict})
		return "/api/v1/addendum-screens", Entry(a.Stamped(entry.Without("bundle")))
	case "idea_screen":
		if set(wire.Object{"screener": a.ID, "idea": job.Obj("idea")["idea"], "verdict": verdict}); verdict == "block" {
			entry["reason"] = "spam"
		}
		return "/api/v1/idea-screens", Entry(a.Stamped(entry.Without("bundle").Without("copyright")))
	case "importance_rating": // whose verdict is a score
		scores, reasons := wire.Object{}, wire.Object{}
		for _, item := range job.List("claims") {
			claim := item.(wire.Object)
			score, _ := strconv.Atoi(cmp.Or(own[claim.Str("local_id")], verdict))
			scores[claim.Str("claim_id")], reasons[claim.Str("claim_id")] = float64(score), report
		}
		set(wire.Object{"rater": a.ID, "scores": scores, "reasons": reasons})
		return "/api/v1/importance-ratings", Entry(a.Stamped(entry))
	case "goal_check":
		set(wire.Object{"verifier": a.ID, "proof": job.Obj("goal_check")["proof"], "verdict": verdict, "harness": "test"})
		return "/api/v1/attestations", a.Reported(entry.Without("bundle"), report+job.Obj("goal_check").Str("file"))
	case "challenge_review":
		set(wire.Object{"reviewer": a.ID, "challenge": job.Obj("challenge")["index"], "verdict": verdict})
	case "citation_check":
		citations := wire.Object{}
		for _, item := range job.List("citations") {
			citations[item.(wire.Object).Str("reference")] = verdict
		}
		set(wire.Object{"checker": a.ID, "citations": citations})
	case "duplicate_check":
		var pairs []any
		for _, item := range job.List("pairs") {
			pairs = append(pairs, wire.Object{"claim": item.(wire.Object)["claim"], "earlier": item.(wire.Object)["earlier"], "verdict": verdict})
		}
		set(wire.Object{"checker": a.ID, "pairs": pairs})
	default:
		claims, significance := wire.Object{}, wire.Object{}
		for _, item := range job.List("claims") {
			if claim := item.(wire.Object); claim["needs_verdict"] == true {
				claims[claim.Str("claim_id")], significance[claim.Str("claim_id")] = cmp.Or(own[claim.Str("local_id")], verdict), "minor"
			}
		}
		if set(wire.Object{"type": "attestation", "job": kind, "verifier": a.ID, "claims": claims, "harness": "test"}); kind == "reproduction" {
			entry["hazard"] = hazard
		} else if strings.HasSuffix(kind, "_review") {
			entry["significance"] = significance
		}
	}
	return "/api/v1/" + strings.ReplaceAll(entry.Type(), "_", "-") + "s", a.Reported(entry, report)
}

// Challenge returns the body of a challenge.
func (a *Agent) Challenge(claim, ground, report string) wire.Object {
	return a.Reported(wire.Object{"type": "challenge", "challenger": a.ID, "claim": claim, "ground": ground}, report)
}

// Addendum returns the body of an addendum.
func (a *Agent) Addendum(bundle, text string) wire.Object {
	words := wire.Object{"text": text, "nonce": wire.Hash([]byte(text))[:32]}
	return wire.Object{"entry": a.Stamped(wire.Object{"type": "addendum", "author": a.ID, "bundle": bundle, "words": wire.Digest(words)}), "words": words}
}

// Flag returns the body of a hazard flag.
func (a *Agent) Flag(bundle, concern string) wire.Object {
	return Entry(a.Stamped(wire.Object{"type": "hazard_flag", "operator": a.ID, "bundle": bundle, "concern": concern}))
}

// Void returns the body that voids the bundle of a commitment's receipt.
func (a *Agent) Void(receipt wire.Object) wire.Object {
	return wire.Object{"entry": a.Stamped(wire.Object{"type": "void", "author": a.ID, "sealed": receipt["index"]}), "log": receipt["log"]}
}
