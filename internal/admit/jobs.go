package admit

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/qualify"
	"github.com/sjnode/sjnode/internal/ratelimit"
	"github.com/sjnode/sjnode/internal/rounds"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/swarm"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	// maxSurvey is how long a member may take to say what it has.
	maxSurvey = 3 * time.Second
	// noJobPause is in how many seconds a verifier with nothing to do should ask again.
	noJobPause = 60
)

var (
	filterArea = wire.Enum("biological", "chemical", "radiological", "nuclear", "cyber", "other")
	amount     = func(most float64) wire.Schema {
		return wire.Value("a number from 0 to "+string(wire.Canonical(most)), func(f float64) bool { return 0 <= f && f <= most })
	}
	capacities = wire.Closed(wire.Members{
		"minutes?": amount(10_080), "gpu?": wire.Bool, "download_mb?": amount(10_000_000), "software?": wire.Array(wire.Tag, 0, 50),
		"ideas?": wire.Bool, "importance?": wire.Bool, "unfiltered?": wire.Array(filterArea, 0, 6),
	})
	jobBody     = callSchema("job_request", wire.Members{"can?": capacities})
	releaseBody = callSchema("job_release", wire.Members{
		"job?": wire.Pattern(`"job:" and 32 hex digits`, `job:[0-9a-f]{32}`), "blocked?": filterArea, "conflict?": wire.Value("true", func(b bool) bool { return b }),
	})

	jobOffers   = service[offer]{"job-offers", (*Door).jobOffer}
	assignments = service[assignment]{"jobs", (*Door).assign}
	releases    = service[wire.Object]{"job-releases", (*Door).release}
	holders     = service[string]{"job-holders", (*Door).holds}
)

func (d *Door) serveJobs() {
	reservations.serve(d)
	jobOffers.serve(d)
	assignments.serve(d)
	testItems.serve(d)
	releases.serve(d)
	holders.serve(d)
	answers.serve(d)
}

// An offer has a Test only from the operator's home.
type offer struct {
	rounds.Offer
	Test *qualify.Standing `json:"test,omitempty"`
	Pool *swarm.Funded     `json:"pool,omitempty"`
}

type assignment struct {
	Job *client.Job `json:"job"`
}

// can returns a request's capacities with the defaults filled in, and names those.
func can(request wire.Object) (filled wire.Object, assumed []string) {
	filled, assumed = wire.Object{"minutes": 60.0, "gpu": false, "download_mb": 100.0, "software": []any{}}, []string{}
	for _, name := range filled.Names() {
		if given := request.Obj("can"); given.Has(name) {
			filled[name] = given[name]
		} else {
			assumed = append(assumed, name)
		}
	}
	return filled, assumed
}

func (d *Door) verifier(ctx context.Context, body wire.Object) (rules.Verifier, *rules.Operator, error) {
	schema := jobBody
	if body.Obj("entry").Type() == "swarm_work" {
		schema = workBody
	}
	request, o, err := d.caller(ctx, schema, body)
	if err == nil {
		err = d.tickets.checkKnown(request)
	}
	if err != nil {
		return rules.Verifier{}, nil, err
	}
	if !d.tickets.has(d.sender(ctx), ticket(d.Ledger.Own().ID(), request)) {
		return rules.Verifier{}, nil, usedRequest()
	}
	filled, _ := can(request)
	panelist, err := d.panelist(o)
	passed, passedErr := d.Qualification.Gate(o, request.Str("model_family"), request.Str("model"))
	group, groupErr := d.Record.Group(o.Organization)
	err = cmp.Or(err, passedErr, groupErr)
	return rules.Verifier{
		Operator: o.ID, Organization: o.Organization, Family: request.Str("model_family"), Unfiltered: request.Obj("can").Strs("unfiltered"),
		Group: group, Panelist: panelist, Ideas: request.Obj("can")["ideas"] == true, Rates: request.Obj("can")["importance"] != false, Model: request.Str("model"), Passed: passed,
		Swarm: request.Str("swarm"),
		Can: rules.Capacity{
			Minutes: filled["minutes"].(float64), GPU: filled["gpu"].(bool), Bytes: int64(filled["download_mb"].(float64) * 1e6), Software: filled.Strs("software"),
		},
	}, o, err
}

func (d *Door) jobOffer(ctx context.Context, body wire.Object) (*offer, error) {
	v, o, err := d.verifier(ctx, body)
	if err != nil {
		return nil, err
	}
	work, err := d.Rounds.Offer(ctx, v)
	if err != nil {
		return nil, err
	}
	test, err := d.Qualification.Standing(ctx, o, v)
	pools, poolsErr := d.Swarms.Funded()
	return &offer{*work, test, d.drawPool(pools, o.ID)}, errors.Join(err, poolsErr)
}

func (d *Door) assign(ctx context.Context, body wire.Object) (*assignment, error) {
	return d.give(ctx, body, false)
}

// give returns whatever the verifier holds here, or else a new item or a new job.
func (d *Door) give(ctx context.Context, body wire.Object, item bool) (*assignment, error) {
	v, o, err := d.verifier(ctx, body)
	if err == nil {
		err = d.Identity.Follow(ctx, o) // or this log could not take its answer
	}
	if err != nil {
		return nil, err
	}
	unlock, err := d.giving.Lock(ctx, o.ID)
	if err != nil {
		return nil, err
	}
	defer unlock()
	if subject, err := d.Rounds.Held(o.ID, ""); err != nil {
		return nil, err
	} else if subject == "" {
		if job, err := d.Qualification.Serve(ctx, o, v, item); job != nil || err != nil || item {
			return &assignment{job}, err
		}
	}
	job, err := d.Rounds.Assign(ctx, v)
	return &assignment{job}, err
}

// members returns the logs of those that may host jobs, this node among them.
func (d *Door) members() (logs []string) {
	for _, m := range d.Federation.Status() {
		if own := d.here(m.LogID()) == nil; (own || len(m.Addresses) > 0) && m.Until == nil && m.State != federation.StateStopped {
			logs = append(logs, m.LogID())
		}
	}
	return logs
}

// survey calls a service at some members, and returns the answers by log. whole is false
// if some member gave none.
func survey[T any](ctx context.Context, d *Door, s service[T], logs []string, body func(log string) wire.Object) (answers map[string]*T, whole bool) {
	ctx, cancel := context.WithTimeout(ctx, maxSurvey)
	defer cancel()
	var mu sync.Mutex
	var wg sync.WaitGroup
	answers, whole = map[string]*T{}, true
	for _, log := range logs {
		wg.Go(func() {
			answer, err := s.at(ctx, d, log, body(log))
			mu.Lock()
			defer mu.Unlock()
			if whole = whole && err == nil; err == nil {
				answers[log] = answer
			}
		})
	}
	wg.Wait()
	return answers, whole
}

// Job takes a "job_request", and returns a job from any member in reach, or else what
// the protocol says when there is none.
func (d *Door) Job(ctx context.Context, request wire.Object) (any, error) {
	body := wire.Object{"entry": request}
	_, o, err := d.caller(ctx, jobBody, body)
	if err != nil {
		return nil, bare(err)
	}
	hosts, unlock, err := d.ask(ctx, o, request)
	if err != nil {
		return nil, err
	}
	defer unlock()
	if len(hosts) == 1 && !d.gated() { // there is nothing to choose, so it asks for an offer only to say why it got no job
		if assigned, err := d.assign(ctx, body); err == nil && assigned.Job != nil {
			return d.linked(assigned.Job, hosts[0]), nil
		}
	}
	offers, _ := survey(ctx, d, jobOffers, hosts, func(string) wire.Object { return body })
	limitedBy, pause := []string{}, (*wire.Refusal)(nil)
	var pools []swarm.Funded
	for _, log := range slices.Sorted(maps.Keys(offers)) {
		offer := offers[log]
		if offer.Pool != nil && wire.IsID("swarm", offer.Pool.Swarm) {
			pools = append(pools, *offer.Pool)
		}
		limitedBy, pause = append(limitedBy, offer.LimitedBy...), cmp.Or(pause, offer.Pause)
	}
	var test *qualify.Standing
	if home := offers[o.Home]; home != nil {
		test = home.Test
	}
	if d.testComesFirst(test, offers) {
		if job, err := d.itemAt(ctx, o.Home, body); job != nil || err != nil { // after an error it may hold one
			return job, err
		}
	}
	if job, err := d.assignAmong(ctx, offers, body); job != nil || err != nil {
		return job, err
	}
	if pause != nil {
		return nil, wire.Refuse(wire.CodeRateLimited, "%s", pause.Message).After(max(pause.RetryAfter, noJobPause))
	}
	if test != nil && test.Due && !d.gated() {
		if job, err := d.itemAt(ctx, o.Home, body); job != nil || err != nil {
			return job, err
		}
	}
	if test != nil && d.gated() {
		limitedBy = append(limitedBy, test.LimitedBy...)
	}
	filled, assumed := can(request)
	limitedBy = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(limitedBy))), func(name string) bool { return !filled.Has(name) })
	none := map[string]any{"job": nil, "retry_after_seconds": noJobPause, "can": filled, "assumed": assumed, "limited_by": append([]string{}, limitedBy...)}
	if funded := d.suggest(ctx, pools, o.ID); funded != nil {
		none["swarm"] = funded
	}
	return none, d.explain(none, test, o, request)
}

// ask reserves a request for a job, and waits for its operator's earlier ones here to end. Two at
// once would each hear that it holds none, and could be given one at different hosts.
func (d *Door) ask(ctx context.Context, o *rules.Operator, request wire.Object) (hosts []string, unlock func(), err error) {
	if hosts, err = d.reserveAll(ctx, request); err != nil {
		return nil, nil, err
	}
	defer ratelimit.Aside(ctx)()
	unlock, err = d.asking.Lock(ctx, o.ID)
	return hosts, unlock, err
}

// assignAmong returns a job from one of the hosts that have made offers, or nil. It uses those up.
func (d *Door) assignAmong(ctx context.Context, offers map[string]*offer, body wire.Object) (*client.Job, error) {
	random := d.Chance.For("host", body.Obj("entry").Str("operator"))
	for log := draw(offers, random); log != ""; log = draw(offers, random) {
		switch assigned, err := assignments.at(ctx, d, log, body); {
		case err == nil && assigned.Job != nil:
			return d.linked(assigned.Job, log), nil
		case err != nil && (offers[log].Held || wire.RefusedAs(err, wire.CodeUnavailable)):
			return nil, err // it may hold a job there now, and must not get a second
		}
		delete(offers, log)
	}
	return nil, nil
}

// bare points a refusal's issues into a call that came without an envelope.
func bare(err error) error {
	if refusal, ok := errors.AsType[*wire.Refusal](err); ok {
		for i := range refusal.Issues {
			if path := refusal.Issues[i].Path; len(path) >= len("/entry") {
				refusal.Issues[i].Path = path[len("/entry"):]
			}
		}
	}
	return err
}

// draw picks the host at which the verifier holds a job, or else one of those in the
// most urgent tier, weighted by their jobs. It returns "" if none has any.
func draw(offers map[string]*offer, random *rand.Rand) (host string) {
	tier, total := rules.TierRating, 0
	for log, offer := range offers {
		if offer.Held {
			return log
		}
		if offer.Jobs > 0 {
			tier = min(tier, max(offer.Tier, rules.TierPanel))
		}
	}
	for _, log := range slices.Sorted(maps.Keys(offers)) {
		if jobs := min(offers[log].Jobs, rounds.MaxSampled); jobs > 0 && offers[log].Tier == tier {
			if total += jobs; random.IntN(total) < jobs {
				host = log
			}
		}
	}
	return host
}

// linked points a job's downloads at its host, or through this node if the host has no URL.
func (d *Door) linked(job *client.Job, log string) *client.Job {
	d.onWallClock(job)
	m, _ := d.Federation.Config().MemberByLog(log)
	if base, err := wire.NodeURL(m.URL); log != d.Ledger.Own().ID() && job.Work != nil {
		for path, download := range job.Work.Downloads {
			if download.URL = base + "/" + strings.TrimLeft(download.URL, "/"); err != nil {
				download.URL += "&host=" + log
			}
			job.Work.Downloads[path] = download
		}
	}
	return job
}
