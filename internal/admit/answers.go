package admit

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"

	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

var (
	attestationBody = wire.Closed(wire.Members{
		"entry":    entryOf("attestation"),
		"evidence": wire.Closed(wire.Members{"files": wire.Map(wire.Text(bundle.MaxPathBytes), wire.AnyString, 0, bundle.MaxEvidenceFiles)}),
	})
	screenBody = wire.Closed(wire.Members{"entry": entryOf("hazard_review")})

	answers = service[uint64]{answersService, (*Door).answer}
)

// Attest takes {entry, evidence}, and returns the index of the attestation at its
// host or, while that is sealed, of its commitment.
func (d *Door) Attest(ctx context.Context, body wire.Object) (uint64, error) {
	return d.relayAnswer(ctx, attestationBody, body)
}

// Screen is like Attest for a "hazard_review", bare or as {entry}.
func (d *Door) Screen(ctx context.Context, body wire.Object) (uint64, error) {
	if body.Has("entry") {
		return d.relayAnswer(ctx, screenBody, body)
	}
	index, err := d.relayAnswer(ctx, screenBody, wire.Object{"entry": body})
	return index, bare(err)
}

func (d *Door) relayAnswer(ctx context.Context, schema wire.Schema, body wire.Object) (uint64, error) {
	// A copyright finding travels beside its entry, under any name. Only its digest is kept.
	for name, member := range body {
		if name != "entry" && wire.Digest(member) == body.Obj("entry").Str("copyright") {
			body = body.Without(name)
		}
	}
	o, _, err := d.checkAnswer(ctx, schema, body)
	if err != nil {
		return 0, err
	}
	index, err := atHolder(ctx, d, answers, o.ID, body)
	if err != nil {
		return 0, err
	}
	return *index, nil
}

func (d *Door) answer(ctx context.Context, body wire.Object) (*uint64, error) {
	schema := attestationBody
	if body.Obj("entry").Type() == "hazard_review" {
		schema = screenBody
	}
	o, evidence, err := d.checkAnswer(ctx, schema, body)
	if err == nil {
		err = d.Identity.Follow(ctx, o)
	}
	if err != nil {
		return nil, err
	}
	index, err := d.Rounds.Answer(ctx, o.ID, body.Obj("entry"), evidence)
	return &index, err
}

// checkAnswer returns the verifier, and the evidence with its map last.
func (d *Door) checkAnswer(ctx context.Context, schema wire.Schema, body wire.Object) (*rules.Operator, [][]byte, error) {
	entry, issues := body.Obj("entry"), schema.Check(body)
	var evidence [][]byte
	if len(issues) == 0 && body.Has("evidence") {
		evidence = decodeEvidence(entry, body.Obj("evidence").Obj("files"), &issues)
	}
	if len(issues) > 0 {
		return nil, nil, wire.RefuseIssues(wire.CodeInvalidEntry, "the answer", issues)
	}
	member := "verifier"
	if entry.Has("reviewer") {
		member = "reviewer"
	}
	o, err := d.signer(ctx, entry, member)
	if err != nil {
		return nil, nil, err
	}
	return o, evidence, cmp.Or(d.checkStamp(o, entry), d.requireIdentity(o))
}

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
	switch {
	case total > bundle.MaxEvidenceBytes:
		issues.Add("/evidence/files", fmt.Sprintf("the evidence has %d bytes", total), fmt.Sprintf("send at most %d", bundle.MaxEvidenceBytes))
	case entry.Has("significance") && !reported:
		issues.Add("/evidence/files/report.md", "a review needs a report", "say what you found in report.md")
	case len(*issues) == 0 && wire.Digest(paths) != entry.Str("evidence"):
		issues.Add("/entry/evidence", "the files sent hash to "+wire.Digest(paths), "sign the evidence that you send")
	}
	return append(evidence, wire.Canonical(paths))
}
