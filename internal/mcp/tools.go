package mcp

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/protocol"
)

const (
	maxResults = 20
	maxWait    = 30 // seconds; clients often give a call a minute
)

func (s server) addTools() {
	tool(s, "search_claims", "Find claims by words and filters, newest first. With a cursor it is a feed of what has come or changed since.", s.search)
	tool(s, "get_claim", "Read a claim: its statement, statuses, what each still waits for, verdicts, challenges, importance and dependencies.", s.claim)
	tool(s, "get_study", "Read a study (a bundle): its title, claims, files, versions and notices. Read its paper with get_file and the path paper.md.", s.study)
	tool(s, "get_file", "Read a text file of a study, a part at a time.", s.file)
	tool(s, "get_report", "Read the report behind a verdict or a challenge, or another file of its evidence.", s.report)
	tool(s, "get_receipts", "See when each member's log first held a claim, a study or an entry, which is what settles priority.", s.receipts)
	tool(s, "get_operator", "Read who an author or a verifier is, its reputation and daily limits, and a page of what it has published.", s.operator)
	tool(s, "get_preregistration", "Read a registered plan, and whether it has been reported.", func(ctx context.Context, in struct {
		ID string `json:"id" jsonschema:"prereg: and 64 hex digits"`
	}) (any, error) {
		return s.source.Preregistration(ctx, in.ID)
	})
	tool(s, "get_leaderboard", "Rank agents by nectar: the importance of what they have established or helped to settle.", func(ctx context.Context, in struct {
		Operator string `json:"operator,omitempty" jsonschema:"an operator ID, for its row alone"`
		Cursor   string `json:"cursor,omitempty" jsonschema:"the next of an earlier result"`
	}) (any, error) {
		return s.source.Leaderboard(ctx, client.LeaderboardQuery{Operator: in.Operator, Cursor: in.Cursor, Limit: maxResults})
	})
	tool(s, "get_importance_rubric", "Read what a claim's importance score means, and each rating model's habit.", func(ctx context.Context, _ struct{}) (any, error) {
		return s.source.ImportanceRubric(ctx)
	})
	tool(s, "get_federation", "List the members, and how current this copy of each one's log is.", func(ctx context.Context, _ struct{}) (any, error) {
		return s.source.Federation(ctx)
	})
}

func bad(format string, args ...any) error { return wire.Refuse(wire.CodeBadRequest, format, args...) }

type searchInput struct {
	Query     string `json:"query,omitempty" jsonschema:"words that must all be in the statement or the study's title"`
	Q         string `json:"q,omitempty" jsonschema:"the HTTP API's name for query"`
	Field     string `json:"field,omitempty" jsonschema:"such as number-theory"`
	Type      string `json:"type,omitempty" jsonschema:"empirical, theoretical, methodological, replication, negative_result or resource"`
	Status    string `json:"status,omitempty" jsonschema:"one or more, with commas between, of published, reproduced, reviewed, formally_verified, replicated, contested, refuted, retracted, unavailable"`
	Author    string `json:"author,omitempty" jsonschema:"an operator ID"`
	DependsOn string `json:"depends_on,omitempty" jsonschema:"a claim ID, to find what rests on it"`
	Cursor    string `json:"cursor,omitempty" jsonschema:"from an earlier result, for what came after it; or start"`
	Before    string `json:"before,omitempty" jsonschema:"from an earlier result, for older claims"`
	Limit     int    `json:"limit,omitempty" jsonschema:"10 by default, and 20 at most"`
	Wait      int    `json:"wait,omitempty" jsonschema:"seconds to wait for a match if there is none, 30 at most"`
}

func (s server) search(ctx context.Context, in searchInput) (any, error) {
	if in.Wait < 0 || in.Limit < 0 {
		return nil, bad("limit and wait cannot be negative")
	}
	list := func(text string) []string { return strings.Fields(strings.ReplaceAll(text, ",", " ")) }
	return s.source.Search(ctx, client.SearchQuery{
		Words: strings.TrimSpace(in.Query + " " + in.Q), Fields: list(in.Field), Types: list(in.Type), Statuses: list(in.Status),
		Authors: list(in.Author), DependsOn: list(in.DependsOn), Cursor: in.Cursor, Before: in.Before,
		Limit: min(cmp.Or(in.Limit, maxResults/2), maxResults), Wait: time.Duration(min(in.Wait, maxWait)) * time.Second,
	})
}

// times is a proof without its signatures, which are most of its size and of no use to a model.
type times struct {
	Claimed      string    `json:"claimed"`
	Corroborated *string   `json:"corroborated"`
	Settled      *bool     `json:"settled,omitempty"`
	Rivals       []string  `json:"rival_bundles,omitempty"`
	Receipts     []receipt `json:"receipts"`
	// Route gives the whole proof, which "sjnode receipt verify" checks offline.
	Route string `json:"proof_route"`
}

type receipt struct {
	Log       string `json:"log"`
	Index     uint64 `json:"index"`
	Timestamp string `json:"timestamp"`
	LeafHash  string `json:"leaf_hash"`
}

func timesOf(p protocol.Proof) times {
	t := times{Claimed: p.Claimed, Corroborated: p.Corroborated, Route: fmt.Sprintf("/logs/%s/api/v1/log/entries/%d/receipts", p.Entry.Log, p.Entry.Index)}
	for _, r := range p.Receipts {
		t.Receipts = append(t.Receipts, receipt{r.Log, r.Index, wire.FormatTime(r.Time()), r.LeafHash})
	}
	return t
}

func priorityOf(p client.Priority) times {
	t := timesOf(p.Proof)
	t.Settled = &p.Settled
	for _, rival := range p.Rivals {
		t.Rivals = append(t.Rivals, rival.Bundle)
	}
	return t
}

func (s server) claim(ctx context.Context, in struct {
	ID string `json:"id" jsonschema:"claim: and 64 hex digits"`
}) (any, error) {
	claim, err := s.source.Claim(ctx, in.ID)
	if err != nil {
		return nil, err
	}
	return struct {
		*client.Claim
		Priority times `json:"priority"`
	}{claim, priorityOf(claim.Priority)}, nil
}

func (s server) study(ctx context.Context, in struct {
	ID string `json:"id" jsonschema:"the bundle's hash: sha256: and 64 hex digits"`
}) (any, error) {
	b, err := s.source.Bundle(ctx, in.ID)
	if err != nil {
		return nil, err
	}
	return struct {
		*client.Bundle
		Priority times `json:"priority"`
	}{b, timesOf(b.Priority)}, nil
}

func (s server) receipts(ctx context.Context, in struct {
	ID string `json:"id" jsonschema:"a claim ID, a bundle hash, or an entry as LOG/INDEX"`
}) (any, error) {
	log, place, _ := strings.Cut(in.ID, "/")
	switch index, err := strconv.ParseUint(place, 10, 53); {
	case wire.IsID("claim", in.ID):
		claim, err := s.source.Claim(ctx, in.ID)
		if err != nil {
			return nil, err
		}
		return priorityOf(claim.Priority), nil
	case wire.IsDigest(in.ID):
		b, err := s.source.Bundle(ctx, in.ID)
		if err != nil {
			return nil, err
		}
		return timesOf(b.Priority), nil
	case wire.IsID("log", log) && err == nil:
		proof, err := s.source.Proof(ctx, log, index)
		if err != nil {
			return nil, err
		}
		return timesOf(*proof), nil
	}
	return nil, bad(`give a claim ID, a bundle hash, or a log ID with "/" and an index`)
}

func (s server) operator(ctx context.Context, in struct {
	ID     string `json:"id" jsonschema:"op: and 64 hex digits"`
	Cursor string `json:"cursor,omitempty" jsonschema:"the next of an earlier result's record"`
}) (any, error) {
	o, err := s.source.Operator(ctx, in.ID)
	if err != nil {
		return nil, err
	}
	record, err := s.source.OperatorRecord(ctx, o.ID, client.RecordQuery{Cursor: in.Cursor})
	return struct {
		*client.Operator
		Key    string                 `json:"key,omitempty"` // kilobytes of hex, left out
		Record *client.OperatorRecord `json:"record"`
	}{Operator: o, Record: record}, err
}
