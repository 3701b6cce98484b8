package admit

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"

	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/rounds"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

var (
	evidenceSchema = wire.Closed(wire.Members{"files": wire.Map(wire.Text(bundle.MaxPathBytes), wire.AnyString, 0, bundle.MaxEvidenceFiles)})
	findingSchema  = wire.Closed(wire.Members{"paths": wire.Array(wire.Text(500), 1, 20), "source": wire.Trimmed(1000)})

	// answerBodies are by the type of the entry.
	answerBodies = map[string]wire.Schema{
		"attestation":      withEvidence("attestation"),
		"challenge_review": withEvidence("challenge_review"),
		"citation_check":   withEvidence("citation_check"),
		"duplicate_check":  withEvidence("duplicate_check"),
		"goal_check":       withEvidence("goal_check"),
		"hazard_review":    wire.Closed(wire.Members{"entry": entryOf("hazard_review")}),
		"idea_screen":      wire.Closed(wire.Members{"entry": wire.AnyObject.Then(ideaScreen)}),
		"addendum_screen":  wire.Closed(wire.Members{"entry": addendumScreen}),
		rules.Rating: wire.Closed(wire.Members{"entry": lenient(wire.Members{
			"type": wire.Enum(rules.Rating), "rater": wire.ID("op"), "bundle": wire.DigestText, "edition?": wire.Uint,
			"scores":       wire.Map(wire.ID("claim"), wire.Int(0, 100), 1, bundle.MaxClaims),
			"reasons?":     wire.Map(wire.ID("claim"), wire.Trimmed(wire.MaxScoreReason), 1, bundle.MaxClaims),
			"model_family": wire.Nonblank(60), "model": wire.Nonblank(100), "sig": wire.SigText,
		}).Then(ratingSize)}),
	}

	answers = service[rounds.Taken]{answersService, (*Door).answer}
)

func withEvidence(entryType string) wire.Schema {
	return wire.Closed(wire.Members{"entry": entryOf(entryType), "evidence": evidenceSchema})
}

// lenient is for a call, and passes over members that it does not know: newer clients add them, and no
// log holds it.
func lenient(members wire.Members) wire.Schema {
	return wire.AnyObject.Then(func(v any, at wire.Pointer, issues *wire.Issues) {
		known := maps.Clone(v.(wire.Object))
		maps.DeleteFunc(known, func(name string, _ any) bool { return members[name] == nil && members[name+"?"] == nil })
		wire.Closed(members)(known, at, issues)
	})
}

var addendumScreen = lenient(wire.Members{
	"type": wire.Enum("addendum_screen"), "screener": wire.ID("op"), "addendum": wire.Uint, "hazard": wire.Enum(rounds.Rubric().Verdicts...),
	"verdict": wire.Enum("ok", "block"), "reason?": wire.Enum(slices.Sorted(maps.Keys(rounds.BlockReasons))...), "note?": wire.Text(300),
	"model_family": wire.Nonblank(60), "model": wire.Nonblank(100), "sig": wire.SigText,
}).Then(func(v any, at wire.Pointer, issues *wire.Issues) {
	screen := v.(wire.Object)
	if faulted := screen.Str("hazard") != "none" || screen.Has("reason"); faulted != (screen.Str("verdict") == "block") {
		issues.Add(at.Member("verdict"), `"block" needs a hazard or a reason, and "ok" has neither`, "change the verdict, or what you found")
	}
})

// ratingSize bounds the members that are passed over, since the whole call is published.
func ratingSize(v any, at wire.Pointer, issues *wire.Issues) {
	if size := len(wire.Canonical(v)); size > rounds.MaxRatingBytes {
		issues.Add(at, fmt.Sprintf("the rating has %d bytes", size), fmt.Sprintf("send at most %d", rounds.MaxRatingBytes))
	}
}

// Answer takes {entry, evidence?} with an entry of some type, and sends it to the host at
// which its signer holds that job. A "hazard_review" may come bare.
func (d *Door) Answer(ctx context.Context, entryType string, body wire.Object) (*rounds.Taken, error) {
	if entryType == "hazard_review" && !body.Has("entry") {
		taken, err := d.Answer(ctx, entryType, wire.Object{"entry": body})
		return taken, bare(err)
	}
	a, err := d.checkAnswer(ctx, answerBodies[entryType], body)
	if err != nil {
		return nil, err
	}
	return atHolder(ctx, d, answers, a.Operator, body)
}

func (d *Door) answer(ctx context.Context, body wire.Object) (*rounds.Taken, error) {
	schema := answerBodies[body.Obj("entry").Type()]
	if schema == nil {
		return nil, wire.Refuse(wire.CodeInvalidEntry, "this is no answer to a job; send one")
	}
	a, err := d.checkAnswer(ctx, schema, body)
	if err != nil {
		return nil, err
	}
	if item, err := d.Qualification.Held(a.Operator, ""); err != nil {
		return nil, err
	} else if item != "" && item == rounds.Subject(a.Entry) {
		return new(rounds.Taken), d.Qualification.Answer(ctx, a) // with no index, since it is never logged
	}
	o, err := d.Record.Operator(a.Operator)
	if o != nil {
		err = d.Identity.Follow(ctx, o)
	}
	if err != nil {
		return nil, err
	}
	return d.Rounds.Answer(ctx, a)
}

func (d *Door) checkAnswer(ctx context.Context, schema wire.Schema, body wire.Object) (rounds.Answer, error) {
	entry := body.Obj("entry")
	// A copyright finding is in the entry, or travels beside it under any name. How
	// clients send it is not known, so whatever else is there is passed over.
	a, known := rounds.Answer{Entry: entry, Finding: entry.Obj("copyright")}, maps.Clone(body)
	for name, member := range body {
		if !entry.Has("copyright") || name == "entry" || name == "evidence" {
			continue
		}
		if wire.Digest(member) == entry.Str("copyright") {
			a.Finding = body.Obj(name).Without("nonce")
		}
		delete(known, name)
	}
	if len(findingSchema.Check(a.Finding)) > 0 { // its digest is enough
		a.Finding = nil
	}
	issues := schema.Check(known)
	if len(issues) == 0 && body.Has("evidence") {
		a.Evidence = decodeEvidence(entry, body.Obj("evidence").Obj("files"), &issues)
	}
	if len(issues) > 0 {
		return a, wire.RefuseIssues(wire.CodeInvalidEntry, "the answer", issues)
	}
	a.Operator = cmp.Or(entry.Str("screener"), entry.Str("verifier"), entry.Str("reviewer"), entry.Str("checker"))
	if entry.Type() == rules.Rating { // which may have any other member
		a.Operator = entry.Str("rater")
	}
	_, err := d.worker(ctx, a.Operator, entry)
	return a, err
}

// decodeEvidence returns an entry's files, and last their map.
func decodeEvidence(entry, encoded wire.Object, issues *wire.Issues) (evidence [][]byte) {
	paths, total, reported := wire.Object{}, 0, false
	issues.Append(bundle.CheckPortable(encoded.Names())...)
	for _, path := range encoded.Names() {
		data, err := base64.StdEncoding.DecodeString(encoded.Str(path))
		if err != nil {
			issues.Add(wire.Pointer("/evidence/files").Member(path), "this is not base64", "encode it as standard, padded base64")
		}
		reported = reported || path == "report.md" && wire.Trim(string(data)) != ""
		evidence, paths[path], total = append(evidence, data), wire.DigestBytes(data), total+len(data)
	}
	argued := entry.Has("significance") || slices.Contains([]string{"challenge", "challenge_review", "citation_check"}, entry.Type())
	switch {
	case total > bundle.MaxEvidenceBytes:
		issues.Add("/evidence/files", fmt.Sprintf("the evidence has %d bytes", total), fmt.Sprintf("send at most %d", bundle.MaxEvidenceBytes))
	case argued && !reported:
		issues.Add("/evidence/files/report.md", "this needs a report", "say what you found in report.md")
	case len(*issues) == 0 && wire.Digest(paths) != entry.Str("evidence"):
		issues.Add("/entry/evidence", "the files sent hash to "+wire.Digest(paths), "sign the evidence that you send")
	}
	return append(evidence, wire.Canonical(paths))
}
