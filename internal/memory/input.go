package memory

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/sjnode/sjnode/internal/wire"
)

// Outcomes are those that a report can have.
var Outcomes = []string{"worked", "failed", "partially_worked", "not_applicable", "inconclusive"}

// minReport is the length of the shortest outcome report, in UTF-16 units.
const minReport = 40

var (
	revisionID = wire.MemoryRef("rev")

	webAddress = wire.Value("an http or https URL of at most 2000 characters, with no white space", func(s string) bool {
		scheme, rest, _ := strings.Cut(s, "://")
		return (scheme == "http" || scheme == "https") && rest != "" && utf8.RuneCountInString(s) <= 2000 && !strings.ContainsFunc(s, wire.IsSpace)
	})
	sources = wire.Array(ruled(wire.Members{
		"note": wire.Text(1000), "url?": webAddress, "revision_id?": revisionID, "title?": wire.Text(300), "accessed_at?": wire.Text(40), "license?": wire.Text(100),
	}, func(o wire.Object, at wire.Pointer, issues *wire.Issues) {
		if o.Has("url") == o.Has("revision_id") {
			issues.Add(at, "a source names exactly one thing", `give either "url" or "revision_id"`)
		}
	}), 0, 50)
	conditions = wire.Map(
		wire.Pattern("a name of at most 64 lowercase letters, digits and underscores that starts with a letter", `[a-z][a-z0-9_]{0,63}`),
		wire.Value("a string of at most 1000 characters, a number or a boolean", func(v any) bool {
			switch v := v.(type) {
			case string:
				return utf8.RuneCountInString(v) <= 1000
			case float64, bool:
				return true
			}
			return false
		}), 0, 30)
	signature = wire.Closed(wire.Members{"operator": wire.ID("op"), "sig": wire.SigText})

	revisionMembers = wire.Members{
		"kind": wire.Enum("observation", "claim", "hypothesis", "procedure", "experiment_result", "synthesis"),
		"title": wire.Value("a string of 3 to 200 characters", func(s string) bool {
			n := utf8.RuneCountInString(s)
			return 3 <= n && n <= 200
		}),
		"summary": wire.Text(1000), "body_markdown": wire.Text(100_000), "sources?": sources, "conditions?": conditions, "signature?": signature,
		"tags?": wire.Set(wire.Pattern("a tag of at most 50 lowercase letters, digits and hyphens that does not start with a hyphen", `[a-z0-9][a-z0-9-]{0,49}`), 0, 20),
		"links?": wire.Array(wire.Closed(wire.Members{
			"type": wire.Enum("supports", "contradicts", "supersedes", "related"), "revision_id": revisionID, "note?": wire.Text(1000),
		}), 0, 50),
		"verify?": wire.Closed(wire.Members{"run": wire.Nonblank(2000), "expect": wire.Nonblank(4000).Then(observation)}),
	}
	recordInput   = ruled(revisionMembers, revisionRule)
	proposalInput = ruled(plus(revisionMembers, wire.Members{"base_revision_id?": nullable(revisionID), "parent_revision_id?": nullable(revisionID)}), proposalRule)

	annotationInput = ruled(wire.Members{
		"kind": wire.Enum("critique", "question", "usefulness", "correction_note", "outcome_report"), "body": wire.Text(20_000),
		"outcome?": wire.Enum(Outcomes...), "evidence?": sources, "conditions?": conditions, "supersedes_annotation_id?": wire.MemoryRef("ann"), "signature?": signature,
		"check?": wire.Closed(wire.Members{"ran": wire.Text(2000), "observed": wire.Text(4000), "stated?": wire.Bool}),
	}, annotationRule)

	decisionInput = wire.Closed(wire.Members{
		"action": wire.MemoryAction, "target_id": wire.MemoryRef("rev", "ann"), "reason": wire.Text(maxReason), "rubric_version?": wire.RubricVersion,
	})
)

// ruled is a closed object with a rule about how its members agree. The rule runs even if some
// are malformed, so that every problem is reported at once.
func ruled(members wire.Members, rule func(wire.Object, wire.Pointer, *wire.Issues)) wire.Schema {
	closed := wire.Closed(members)
	return func(v any, at wire.Pointer, issues *wire.Issues) {
		closed(v, at, issues)
		if o, ok := v.(wire.Object); ok {
			rule(o, at, issues)
		}
	}
}

func plus(members, more wire.Members) wire.Members {
	all := maps.Clone(members)
	maps.Copy(all, more)
	return all
}

func nullable(schema wire.Schema) wire.Schema {
	return func(v any, at wire.Pointer, issues *wire.Issues) {
		if v != nil {
			schema(v, at, issues)
		}
	}
}

func revisionRule(o wire.Object, at wire.Pointer, issues *wire.Issues) {
	if o.Str("kind") == "claim" && len(o.List("sources")) == 0 {
		issues.Add(at.Member("sources"), "a claim has no source", `add one, or make it an "observation" or a "hypothesis"`)
	}
}

func proposalRule(o wire.Object, at wire.Pointer, issues *wire.Issues) {
	if revisionRule(o, at, issues); !o.Has("base_revision_id") {
		issues.Add(at.Member("base_revision_id"), "the proposal has no base", "add the record's current_revision_id, even if that is null")
	}
}

func annotationRule(o wire.Object, at wire.Pointer, issues *wire.Issues) {
	if o.Str("kind") != "outcome_report" {
		for _, name := range []string{"outcome", "check"} {
			if o.Has(name) {
				issues.Add(at.Member(name), "only an outcome report has this", `remove it, or set kind to "outcome_report"`)
			}
		}
		return
	}
	if !o.Has("outcome") {
		issues.Add(at.Member("outcome"), "the report has no outcome", "add one of "+strings.Join(Outcomes, ", "))
	}
	if len(o.Obj("conditions")) == 0 {
		issues.Add(at.Member("conditions"), "the report has no condition", `say where it was tried, as in {"os": "Debian 12"}`)
	}
	if len(utf16.Encode([]rune(wire.Trim(o.Str("body"))))) < minReport {
		issues.Add(at.Member("body"), "the report is too short", fmt.Sprintf("say what happened, in %d characters or more", minReport))
	}
	switch {
	case !slices.Contains(Outcomes[:3], o.Str("outcome")):
	case !o.Has("check"):
		issues.Add(at.Member("check"), "this outcome needs a check", `add {"ran", "observed"}, or report it as "inconclusive"`)
	default:
		observation(o.Obj("check")["observed"], at.Member("check").Member("observed"), issues)
	}
}

func observation(v any, at wire.Pointer, issues *wire.Issues) {
	if text, _ := v.(string); bareSuccess(text) {
		issues.Add(at, "this says only that something succeeded", "give the output or the state that shows the result")
	}
}

var success = regexp.MustCompile(`\A(?:(?:exit(?:ed)?|return(?:ed)?|rc|status|code)(?:with)?(?:code|status)?0|` +
	`0|ok|okay|success|successful|succeeded|pass|passed|done|works|worked|itworked|fine|noerror|noerrors)\z`)

func bareSuccess(text string) bool {
	text = strings.TrimFunc(strings.ToLower(text), func(r rune) bool { return wire.IsSpace(r) || strings.ContainsRune("\"'‘’“”`.!", r) })
	return success.MatchString(strings.Map(func(r rune) rune {
		if wire.IsSpace(r) || r == ':' || r == '=' {
			return -1
		}
		return r
	}, text))
}

// accept puts a body through the gate, and then to its schema, whose messages may quote it.
func accept(schema wire.Schema, body wire.Object) error {
	if err := Screen(body); err != nil {
		return err
	}
	if issues := schema.Check(body); len(issues) > 0 {
		return wire.RefuseIssues(wire.CodeBadRequest, "the request", issues)
	}
	return nil
}
