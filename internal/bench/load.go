package bench

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/wake"
)

const (
	clients       = 64
	progressEvery = 5 * time.Second
	callTimeout   = 2 * time.Minute
)

// web keeps a connection for each client, and asks no proxy.
var web = &http.Client{Timeout: callTimeout, Transport: &http.Transport{MaxIdleConnsPerHost: crowd, DisableCompression: true, WriteBufferSize: 16 << 10, ReadBufferSize: 16 << 10}}

// transfers is for the Go client, which sets its own deadlines.
var transfers = http.Client{Transport: web.Transport}

// call makes a GET, or a POST if there is a body. reply may be nil. A refusal is a [*client.Error],
// whose RetryAfter is that of the header.
func call(ctx context.Context, url string, body []byte, reply any) error {
	method := http.MethodGet
	if body != nil {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	response, err := web.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		refusal := &client.Error{Status: response.StatusCode, Message: response.Status}
		_ = json.NewDecoder(response.Body).Decode(refusal)
		refusal.RetryAfterSeconds, _ = strconv.Atoi(response.Header.Get("Retry-After"))
		return refusal
	}
	if reply != nil {
		err = json.NewDecoder(response.Body).Decode(reply)
	}
	_, drainErr := io.Copy(io.Discard, response.Body)
	return errors.Join(err, drainErr)
}

// obey waits as long as an overloaded node has asked, and reports whether to call again.
func obey(ctx context.Context, err error) bool {
	refusal, ok := errors.AsType[*client.Error](err)
	return ok && refusal.Status == http.StatusServiceUnavailable && refusal.RetryAfterSeconds > 0 && wake.Sleep(ctx, time.Duration(refusal.RetryAfterSeconds)*time.Second, nil)
}

// insist is [call] as a well-behaved client makes it.
func insist(ctx context.Context, url string, body []byte, reply any) error {
	return persist(ctx, func() error { return call(ctx, url, body, reply) })
}

// persist tries again when the node says to.
func persist(ctx context.Context, try func() error) error {
	for began := time.Now(); ; {
		if err := try(); time.Since(began) > maxStall || !obey(ctx, err) {
			return err
		}
	}
}

// A load is some clients that each make one call after another.
type load struct {
	what           string // in the plural
	clients, count int
	hold           time.Duration // if set, no call but the first starts after it
	rate           float64       // if set, call i is due at i/rate seconds, and is timed from then
	do             func(ctx context.Context, i int) error
}

// latencies are how long each call took, sorted.
type latencies []time.Duration

// sorted leaves out the zeros, which stand for calls that were not timed.
func sorted(all []time.Duration) latencies {
	return slices.DeleteFunc(slices.Sorted(slices.Values(all)), func(d time.Duration) bool { return d == 0 })
}

// at returns a quantile in milliseconds.
func (l latencies) at(q float64) float64 {
	if len(l) == 0 {
		return math.NaN()
	}
	return milliseconds(l[max(0, int(math.Ceil(q*float64(len(l))))-1)])
}

// drive makes calls 0, 1, 2 and so on, and stops at the first that fails.
func (r *run) drive(ctx context.Context, l load) (latencies, error) {
	var next atomic.Int64
	var mu sync.Mutex
	var took latencies
	began := time.Now()
	said, saidOf := began, 0
	group, ctx := errgroup.WithContext(ctx)
	for range l.clients {
		group.Go(func() error {
			for l.hold == 0 || time.Since(began) < l.hold || next.Load() == 0 {
				i, start := int(next.Add(1))-1, time.Now()
				if i >= l.count {
					break
				}
				if l.rate > 0 {
					start = began.Add(time.Duration(float64(i) / l.rate * float64(time.Second)))
					wake.Sleep(ctx, time.Until(start), nil)
				}
				if err := errors.Join(ctx.Err(), l.do(ctx, i)); err != nil {
					return fmt.Errorf("%s: %w", l.what, err)
				}
				now := time.Now()
				mu.Lock()
				if took = append(took, now.Sub(start)); now.Sub(said) >= progressEvery {
					r.say("%d %s in %.0f s, lately %.0f a second", len(took), l.what, now.Sub(began).Seconds(), float64(len(took)-saidOf)/now.Sub(said).Seconds())
					said, saidOf = now, len(took)
				}
				mu.Unlock()
			}
			return nil
		})
	}
	err := group.Wait()
	slices.Sort(took)
	return took, err
}

// A supply signs count more calls, and returns the load that makes them.
type supply func(ctx context.Context, count int) (load, error)

// A result is a load that has been measured.
type result struct {
	cost
	latencies
}

func (r result) calls() float64 { return float64(len(r.latencies)) }
func (r result) rate() float64  { return r.calls() / r.seconds }

// saturate keeps the nodes as busy as its clients can, for so long. A first, short load warms
// them, and tells how much to sign.
func (n *network) saturate(ctx context.Context, name string, warm int, hold time.Duration, more supply) (result, error) {
	l, err := more(ctx, warm)
	if err != nil {
		return result{}, err
	}
	l.hold = hold
	began := time.Now()
	took, err := n.drive(ctx, l)
	if err == nil {
		l, err = more(ctx, l.clients+int(1.5*float64(len(took))*hold.Seconds()/time.Since(began).Seconds()))
	}
	if err != nil {
		return result{}, err
	}
	l.hold = hold
	return n.apply(ctx, name, l)
}

// apply measures a load.
func (n *network) apply(ctx context.Context, name string, l load) (r result, err error) {
	r.cost, err = n.measure(ctx, name, l.hold, func() (err error) {
		r.latencies, err = n.drive(ctx, l)
		return err
	})
	return r, err
}
