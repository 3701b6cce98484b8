package client

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"net/url"

	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/protocol"
)

// Retract retracts one of the agent's bundles, for good. The reason is "error",
// "rights", "ethics", "misconduct", "duplicate" or "other", and the notice has at most
// 4,000 characters. Doing it again with the same two returns the first receipt.
func (a *Agent) Retract(ctx context.Context, hash, reason, notice string) (*protocol.Receipt, error) {
	notice = wire.Trim(notice)
	schema := wire.Closed(wire.Members{"bundle": wire.DigestText, "reason": wire.Enum(wire.RetractionReasons...), "notice": wire.Trimmed(wire.MaxNotice)})
	if issues := schema.Check(wire.Object{"bundle": hash, "reason": reason, "notice": notice}); len(issues) > 0 {
		return nil, refusalOf(wire.CodeInvalidEntry, "the retraction", issues)
	}
	f, err := a.client.Federation(ctx)
	if err != nil {
		return nil, err
	}
	secret := make([]byte, 16)
	rand.Read(secret)
	words := wire.Object{"text": notice, "nonce": hex.EncodeToString(secret)}
	// A node knows a repeat by its nonce, which is served with the notice.
	if b, err := a.client.Bundle(ctx, hash); err == nil && b.Author == a.operator && b.Retraction != nil && b.Retraction.By == "author" {
		if first := b.Retraction.Notice; first.Text != nil && first.Nonce != nil && *first.Text == notice {
			words["nonce"] = *first.Nonce
		}
	}
	entry := a.entry("author", wire.Object{"type": "retraction", "bundle": hash, "reason": reason, "notice": wire.Digest(words)})
	receipt, err := ask[protocol.Receipt](ctx, a.client, "/api/v1/retractions", wire.Object{"entry": entry, "words": words})
	if err != nil {
		return nil, err
	}
	return receipt, f.verify(receipt, "notice", entry.Str("notice"))
}

// RegisteredPlan is a plan that has just been registered.
type RegisteredPlan struct {
	// ID is what the reporting bundle cites in references.json.
	ID       string `json:"preregistration"`
	Plan     string `json:"plan"`
	ReportBy string `json:"report_by"`
	// Files are what it must carry, unchanged: paths under plan/, and their digests.
	Files map[string]string `json:"files"`
	// Notices say what was left out as no part of the plan.
	Notices []string         `json:"notices"`
	Receipt protocol.Receipt `json:"receipt"`
}

// Preregister registers the files under dir as the plan of a study that is to be reported
// by a day, such as "2027-06-30". Only their digest is sent. It cannot be withdrawn, and
// doing it again with the same files, day and stamp returns the first receipt.
func (a *Agent) Preregister(ctx context.Context, dir, reportBy string) (*RegisteredPlan, error) {
	folder, issues, err := bundle.LoadPlan(dir)
	if err != nil {
		return nil, err
	}
	if wire.Date(reportBy, "/report_by", &issues); len(issues) > 0 {
		return nil, refusalOf(wire.CodeInvalidEntry, "the plan", issues)
	}
	entry := a.entry("operator", wire.Object{"type": "preregistration", "plan": folder.Files.Plan(), "report_by": reportBy})
	receipt, err := a.client.log(ctx, "", wire.Object{"entry": entry}, "plan")
	if err != nil {
		return nil, err
	}
	id := wire.ContentID("prereg", entry)
	if leaf, _ := wire.ParseObject(receipt.Leaf); wire.ContentID("prereg", leaf.Obj("entry")) != id {
		return nil, fmt.Errorf("the node's receipt is not for %s", id)
	}
	return &RegisteredPlan{
		ID: id, Plan: entry.Str("plan"), ReportBy: reportBy, Files: folder.Files, Notices: append([]string{}, folder.Notices...), Receipt: *receipt,
	}, nil
}

// Preregistration returns a pre-registration, and whether it has been reported.
func (c *Client) Preregistration(ctx context.Context, id string) (*Preregistration, error) {
	return ask[Preregistration](ctx, c, "/api/v1/preregistrations/"+url.PathEscape(id), nil)
}

// RecordQuery says which page of an operator's record to read.
type RecordQuery struct {
	// Cursor is the Next of the page before.
	Cursor string
}

// OperatorRecord returns a page of an operator's record.
func (c *Client) OperatorRecord(ctx context.Context, operator string, q RecordQuery) (*OperatorRecord, error) {
	return ask[OperatorRecord](ctx, c, "/api/v1/operators/"+url.PathEscape(operator)+"/record?cursor="+url.QueryEscape(q.Cursor), nil)
}
