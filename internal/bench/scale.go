package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/url"
	"time"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/wake"
)

// A growing is one node that is being filled with claims.
type growing struct {
	*studies
	verifiers []*client.Agent
	sample    []string // a claim of each bundle
}

// scale fills a node with the most claims that bundles can carry, and reads at a tenth of
// the size and at the whole.
func (r *run) scale(ctx context.Context) error {
	s, err := r.studies(ctx, 1, 0)
	if err != nil {
		return err
	}
	defer s.down()
	g := &growing{studies: s}
	g.claims, g.small = bundle.MaxClaims, true
	if g.verifiers, err = g.hire(ctx, verifiers); err != nil {
		return err
	}
	total, most := cmp.Or(r.Claims, pick(r, minClaims, 1_000_000)), 0.0
	for i, claims := range []int{total / 10, total} {
		prefix := []string{"tenth_", "scale_"}[i]
		filled, err := g.fill(ctx, claims)
		if err != nil {
			return err
		}
		r.count(prefix+"claims", len(g.sample)*g.claims, "")
		r.report(prefix+"fill_claims_per_second", filled.rate()*float64(g.claims), "")
		memory, err := g.read(ctx, prefix, []string{"", "10 at most, and twice the tenth's"}[i])
		if err != nil {
			return err
		}
		most = max(most, filled.memory, memory)
	}
	r.report("scale_memory_mib", most/mebibyte, "1024 at most")
	for _, how := range []string{"restart", "restart_after_crash"} {
		if how == "restart" {
			g.down()
			var bytes int64
			bytes, err = g.disk()
			r.report("scale_disk_kb_per_claim", float64(bytes)/1000/float64(len(g.sample)*g.claims), "")
		} else if _, err = g.fill(ctx, total+total/100); err == nil { // so that there is something to recover
			err = g.crash()
		}
		began := time.Now()
		if err = errors.Join(err, g.up(ctx)); err == nil {
			err = wake.Poll(ctx, func() (bool, error) { return g.readClaim(ctx, 0) == nil && g.search(ctx, 0) == nil, nil })
		}
		if err != nil {
			return err
		}
		r.report(how+"_seconds", time.Since(began).Seconds(), "5 at most")
	}
	return nil
}

func (g *growing) fill(ctx context.Context, claims int) (result, error) {
	signed, err := g.sign(ctx, max(1, (claims+g.claims-1)/g.claims-len(g.sample)))
	if err != nil {
		return result{}, err
	}
	sample := make([]string, len(signed))
	defer func() { g.sample = append(g.sample, sample...) }()
	var r result
	r.cost, err = g.measure(ctx, "fill", time.Duration(len(signed))*4*time.Millisecond, func() (err error) {
		r.latencies, err = g.drive(ctx, load{what: "bundles", clients: clients, count: len(signed), do: func(ctx context.Context, i int) error {
			var reply struct {
				Claims []struct {
					ID string `json:"claim_id"`
				}
			}
			err := g.publish(ctx, signed[i], &reply)
			if err == nil {
				sample[i] = reply.Claims[i%len(reply.Claims)].ID
			}
			return err
		}})
		return err
	})
	return r, err
}

// read makes one call at a time, of each kind, and returns the most memory that the node took.
func (g *growing) read(ctx context.Context, prefix, target string) (memory float64, err error) {
	count := min(pick(g.run, 100, 2000), verifiers*len(g.sample)/2) // a job that is handed back is not offered again
	requests := make([]time.Duration, count)
	for _, l := range []load{{what: "claim_read", do: g.readClaim}, {what: "search", do: g.search}, {what: "job_request", do: func(ctx context.Context, i int) (err error) {
		requests[i], err = g.takeJob(ctx, i)
		return err
	}}} {
		l.clients, l.count = 1, count
		r, err := g.apply(ctx, prefix+l.what, l)
		if err != nil {
			return 0, err
		}
		if l.what == "job_request" {
			r.latencies = sorted(requests)
		}
		g.report(prefix+l.what+"_median_ms", r.at(.5), "")
		g.report(prefix+l.what+"_p99_ms", r.at(.99), target)
		memory = max(memory, r.memory)
	}
	return memory, nil
}

func (g *growing) readClaim(ctx context.Context, _ int) error {
	return call(ctx, g.Nodes[0].URL+"/api/v1/claims/"+g.sample[rand.IntN(len(g.sample))], nil, nil)
}

// search asks for one, two or three words, and half of the time for a field or an author too.
func (g *growing) search(ctx context.Context, i int) error {
	w := newWriter(-2 - i)
	query := url.Values{"q": {w.words(1 + i%3)}}
	switch i % 4 {
	case 1:
		query.Set("field", w.field())
	case 3:
		query.Set("author", g.author(i).id)
	}
	return call(ctx, g.Nodes[0].URL+"/api/v1/claims?"+query.Encode(), nil, nil)
}

// takeJob returns how long a request took, its signing included. The job is then handed back.
func (g *growing) takeJob(ctx context.Context, i int) (time.Duration, error) {
	agent, began := g.verifiers[i%len(g.verifiers)], time.Now()
	offer, err := agent.TakeJob(ctx, capacity)
	took := time.Since(began)
	if err == nil && offer.Job == nil {
		err = fmt.Errorf("a verifier got no job, with %d bundles waiting", len(g.sample))
	} else if err == nil {
		_, err = agent.ReleaseJob(ctx, offer.Job.ID, "conflict")
	}
	return took, err
}
