package credit

import (
	"context"
	"time"

	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	// minJobs is how many jobs earn an organization the use of its grants.
	minJobs = 2
	// keptJobs is the most that a federation can ask for the weekly bundle.
	keptJobs = 32
	recent   = 30 * 24 * time.Hour

	maxOrganization = 253
)

var jobsBody = wire.Closed(wire.Members{"organization": wire.Text(maxOrganization), "since": wire.Time})

func jobsRow(organization string) string { return rowJobs + wire.Hash([]byte(organization)) }

// Worked notes that an organization has done a job here. The books count these, and
// not the logs, on which a sealed verdict names nobody for days.
func (b Book) Worked(organization string) error {
	times, err := get[[]time.Time](b.tx, jobsRow(organization))
	times = append(times, b.now)
	kv.SetJSON(b.tx, jobsRow(organization), times[max(0, len(times)-keptJobs):])
	return err
}

func (b *Bank) serveJobs(_ context.Context, _ string, body wire.Object) (*int, error) {
	if issues := jobsBody.Check(body); len(issues) > 0 {
		return nil, wire.RefuseIssues(wire.CodeBadRequest, "the request", issues)
	}
	since, _ := wire.ParseTime(body.Str("since"))
	times, err := get[[]time.Time](b.State, jobsRow(body.Str("organization")))
	count := 0
	for _, done := range times {
		if !done.Before(since) {
			count++
		}
	}
	return &count, err
}

// jobs returns how many jobs, up to enough, an organization has done since some time,
// at the members in reach.
func (b *Bank) jobs(ctx context.Context, organization string, since time.Time, enough int) (int, error) {
	body := wire.Object{"organization": organization, "since": wire.FormatTime(since)}
	count, err := b.serveJobs(ctx, b.own, body)
	if err != nil || *count >= enough {
		return enough, err
	}
	// Sooner than its own asker gives up.
	ctx, cancel := context.WithTimeout(ctx, peerTimeout/2)
	defer cancel()
	_, answers := askAll[int](ctx, b, serviceJobs, body, nil)
	for _, answer := range answers {
		if answer != nil {
			*count += min(max(*answer, 0), enough)
		}
	}
	return min(*count, enough), nil
}

// account reads an account, having released the grants that have come due.
func (b *Bank) account(ctx context.Context, operator string) (Account, error) {
	a, err := AccountOf(b.State, operator)
	if err != nil || a.Held == 0 {
		return a, err
	}
	organization, err := b.Organization(operator)
	if err != nil || organization == "" {
		return a, err
	}
	if jobs, err := b.jobs(ctx, organization, time.Unix(0, 0), minJobs); err != nil || jobs < minJobs {
		return a, err
	}
	if err := b.do(ctx, func(book Book) error { return book.Release(operator) }); err != nil {
		return a, err
	}
	return AccountOf(b.State, operator)
}
