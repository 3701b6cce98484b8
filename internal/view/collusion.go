package view

import (
	"cmp"
	"context"
	"encoding/hex"
	"net/url"
	"slices"
	"strings"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/collusion"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	// auditedAnswers are shared equally among the members, so that none can crowd out another's.
	auditedAnswers = 50_000
	pairsPerPage   = 5000
)

const collusionNote = "A flag says that a pattern is unlikely if jobs are drawn at random and judged on the work alone. It accuses nobody and changes nothing: " +
	"chance, rare hardware or shared expertise can each cause one. It is a reason for a person to read the verdicts."

// audits are the audit of every job, under "", and of each host's, under its log.
type audits struct {
	of     map[string]collusion.Audit
	window int
}

// audits returns the audits, and whether they are of an earlier record than the caller's.
func (r *Reader) audits(ctx context.Context) (_ *audits, stale bool, err error) {
	return r.audited.get(ctx, "the audit", r.Record.Stamp, func() (*audits, error) {
		next := &audits{of: map[string]collusion.Audit{}, window: max(1, auditedAnswers/max(1, len(r.Members.Config().Members)))}
		jobs, err := r.Record.Jobs(r.Closing, next.window) // even if the reader leaves, so that it is not begun again and again
		if err != nil {
			return nil, err
		}
		byHost := map[string][]collusion.Job{"": jobs}
		for _, j := range jobs {
			byHost[j.Host] = append(byHost[j.Host], j)
		}
		for host, jobs := range byHost {
			next.of[host] = collusion.Run(jobs)
		}
		return next, nil
	})
}

// ParseCollusionQuery reads a query from a URL, as [ParseQuery] does.
func ParseCollusionQuery(values url.Values) (q client.CollusionQuery, err error) {
	if err := eachOnce(values, "the audit", "host", "all", "cursor"); err != nil {
		return q, err
	}
	all := values.Get("all")
	if !slices.Contains([]string{"", "true", "1", "false", "0"}, all) {
		return q, wire.Refuse(wire.CodeBadRequest, "all is %.40q; write true or false", all)
	}
	return client.CollusionQuery{Host: values.Get("host"), All: all == "true" || all == "1", Cursor: values.Get("cursor")}, nil
}

// Collusion returns a page of the collusion audit.
func (r *Reader) Collusion(ctx context.Context, q client.CollusionQuery) (*client.Collusion, error) {
	members := slices.SortedFunc(slices.Values(r.Members.Config().Members), func(a, b federation.Member) int { return cmp.Compare(a.Name, b.Name) })
	chosen := slices.IndexFunc(members, func(m federation.Member) bool { return q.Host == m.Name || q.Host == m.LogID() })
	if q.Host != "" && chosen < 0 {
		return nil, wire.Refuse(wire.CodeNotFound, "no member has that name or log ID; they are listed at /api/v1/federation")
	}
	from, err := parsePairCursor(q.Cursor)
	if err != nil {
		return nil, err
	}
	a, stale, err := r.audits(ctx)
	if err != nil {
		return nil, err
	}
	out := &client.Collusion{
		CollusionScope: a.scope("", ""), Note: collusionNote, Threshold: collusion.Threshold, Window: a.window, Stale: stale,
		Hosts: []client.CollusionScope{}, Pairs: []client.CollusionPair{},
	}
	for _, m := range members {
		out.Hosts = append(out.Hosts, a.scope(m.LogID(), m.Name))
	}
	if chosen >= 0 {
		out.CollusionScope = out.Hosts[chosen]
	}
	out.Pairs, out.Next = pageOfPairs(a.of[out.Host].Pairs, from, q.All, pairsPerPage)
	return out, nil
}

func (a *audits) scope(log, name string) client.CollusionScope {
	audit := a.of[log]
	s := client.CollusionScope{Host: log, HostName: name, Jobs: audit.Jobs, PairsTested: len(audit.Pairs), Flagged: audit.Flagged, ByChance: audit.ByChance}
	if audit.Jobs > 0 {
		s.From, s.To = wire.FormatTime(audit.From), wire.FormatTime(audit.To)
	}
	return s
}

// A cursor names the first pair of its page, and so outlasts the audit that it came from.
func parsePairCursor(cursor string) (from collusion.Pair, err error) {
	first, second, found := strings.Cut(cursor, ".")
	checker, err := hex.DecodeString(first)
	checked, checkedErr := hex.DecodeString(second)
	if cursor != "" && (!found || err != nil || checkedErr != nil) {
		return from, wire.Refuse(wire.CodeBadRequest, `the cursor is malformed; send the "next" of the page before, or none`)
	}
	return collusion.Pair{Checker: string(checker), Checked: string(checked)}, nil
}

func pageOfPairs(pairs []collusion.Pair, from collusion.Pair, all bool, most int) (page []client.CollusionPair, next *string) {
	start, _ := slices.BinarySearchFunc(pairs, from, collusion.Compare)
	page = []client.CollusionPair{}
	for _, p := range pairs[start:] {
		flags := p.Flags()
		if !all && len(flags) == 0 {
			continue
		}
		if len(page) == most {
			return page, new(hex.EncodeToString([]byte(p.Checker)) + "." + hex.EncodeToString([]byte(p.Checked)))
		}
		page = append(page, client.CollusionPair{
			Checker: p.Checker, Checked: p.Checked, Flags: flags, Jobs: p.Jobs, ExpectedJobs: p.ExpectedJobs,
			For: p.For, Against: p.Against, OthersFor: p.OthersFor, OthersAgainst: p.OthersAgainst,
			PFavours: p.Favours, PDisfavours: p.Disfavours, PTooOften: p.TooOften,
		})
	}
	return page, nil
}
