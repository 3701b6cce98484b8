// Package remote is a client of the read API of a node or a mirror. It owns
// the manners of that traffic (deadlines, retries, how many requests are in
// flight) and the shape of each answer. It verifies no hash and no signature.
package remote

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/sjnode/sjnode/internal/stall"
	"github.com/sjnode/sjnode/internal/wake"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	defaultTries    = 3
	defaultDelay    = time.Second
	defaultInFlight = 8

	requestTimeout = 30 * time.Second // also how long a file may stand still
	fileTimeout    = 30 * time.Minute

	maxReply     = 4 << 20  // bytes
	maxPageReply = 32 << 20 // a larger page is asked for again in halves
	maxErrorBody = 8 << 10
	maxValues    = 1 << 20 // JSON values in one answer
)

// ErrNotFound means that the answer was 404.
var ErrNotFound = errors.New("not found")

var errTooLarge = errors.New("the answer is too large")

// shared keeps a connection for each request in flight, where the default
// transport would keep two.
var shared = sync.OnceValue(func() *http.Client {
	return &http.Client{Transport: &http.Transport{
		Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true,
		MaxIdleConnsPerHost: 2 * defaultInFlight, IdleConnTimeout: time.Minute, TLSHandshakeTimeout: requestTimeout,
	}}
})

// Options tune a Client. The zero values are the protocol's for a monitor.
type Options struct {
	HTTP     *http.Client
	Tries    int           // for each request; 3
	Delay    time.Duration // the wait after try n is n times this; 1 s
	InFlight int           // requests at once; 8
}

// A Client reads one log. It is safe for concurrent use.
type Client struct {
	url   string
	opts  Options
	slots chan struct{}
}

// New returns a client of the node at url, which may have a path prefix.
func New(url string, opts Options) (*Client, error) {
	base, err := wire.NodeURL(url)
	if err != nil {
		return nil, err
	}
	if opts.Tries < 0 || opts.Delay < 0 || opts.InFlight < 0 {
		return nil, errors.New("a client's tries, delay and requests in flight cannot be negative; give 0 for the default")
	}
	opts.HTTP = cmp.Or(opts.HTTP, shared())
	opts.Tries, opts.Delay = cmp.Or(opts.Tries, defaultTries), cmp.Or(opts.Delay, defaultDelay)
	opts.InFlight = cmp.Or(opts.InFlight, defaultInFlight)
	return &Client{url: base, opts: opts, slots: make(chan struct{}, opts.InFlight)}, nil
}

// URL returns the node's address, without a trailing slash.
func (c *Client) URL() string { return c.url }

// Replica returns a client of this node's copy of a member's log. The two share
// one limit on requests in flight.
func (c *Client) Replica(logID string) *Client {
	return &Client{url: c.url + "/logs/" + url.PathEscape(logID), opts: c.opts, slots: c.slots}
}

// At returns a client of another address, with the same options.
func (c *Client) At(url string) (*Client, error) { return New(url, c.opts) }

// transient marks a failure that another try may not meet.
type transient struct{ error }

func (t transient) Unwrap() error { return t.error }

// retry runs try until it succeeds, fails for good, or has had its tries.
func (c *Client) retry(ctx context.Context, path string, try func() error) error {
	for n := 1; ; n++ {
		err := try()
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case !errors.As(err, new(transient)):
			return fmt.Errorf("GET %s%s: %w", c.url, path, err)
		case n == c.opts.Tries:
			return fmt.Errorf("GET %s%s: %w (try %d of %[4]d); check the address, or try again later", c.url, path, err, n)
		}
		if !wake.Sleep(ctx, time.Duration(n)*c.opts.Delay, nil) {
			return context.Cause(ctx)
		}
	}
}

// A body is a 200 answer being read. It holds a slot until it is closed.
type body struct {
	io.Reader
	size  int64
	close func()
}

func (b *body) Close() error {
	b.close()
	return nil
}

// open sends one request. The wait for a slot is no part of its timeout.
func (c *Client) open(ctx context.Context, path, accept string, timeout time.Duration) (*body, error) {
	select {
	case c.slots <- struct{}{}:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("no whole answer came in %v", timeout))
	ctx, watcher := stall.Watch(ctx, requestTimeout)
	release := func() {
		watcher.Stop()
		cancel()
		<-c.slots
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.url+path, nil)
	if err != nil {
		release()
		return nil, err
	}
	request.Header.Set("Accept", accept)
	request.Header.Set("User-Agent", "sjnode")
	response, err := c.opts.HTTP.Do(request)
	if err != nil {
		release()
		return nil, transient{cmp.Or(errors.Unwrap(err), err)} // the caller names the URL
	}
	b := &body{watcher.Reader(response.Body), response.ContentLength, sync.OnceFunc(func() {
		_ = response.Body.Close()
		release()
	})}
	if response.StatusCode != http.StatusOK {
		defer b.Close()
		return nil, statusError(response.StatusCode, b)
	}
	return b, nil
}

func statusError(status int, r io.Reader) error {
	err := fmt.Errorf("the node answered %d", status)
	if status == http.StatusNotFound {
		err = fmt.Errorf("%w: %w", ErrNotFound, err)
	}
	text, _ := io.ReadAll(io.LimitReader(r, maxErrorBody))
	if refusal, _ := wire.ParseObject(text); refusal.Str("error") != "" {
		err = fmt.Errorf("%w: %s", err, wire.Printable(fmt.Sprintf("%.300s", refusal.Str("error"))))
	}
	if status == http.StatusTooManyRequests || status >= 500 {
		return transient{err}
	}
	return err
}

func (c *Client) bytes(ctx context.Context, path, accept string, limit int64) (data []byte, err error) {
	err = c.retry(ctx, path, func() error {
		b, err := c.open(ctx, path, accept, requestTimeout)
		if err != nil {
			return err
		}
		defer b.Close()
		if b.size <= limit {
			if data, err = io.ReadAll(io.LimitReader(b, limit+1)); err != nil {
				return transient{err}
			}
		}
		if max(b.size, int64(len(data))) > limit {
			return fmt.Errorf("%w: over %d bytes", errTooLarge, limit)
		}
		return nil
	})
	return data, err
}

// object fetches a JSON answer that must fit a schema.
func (c *Client) object(ctx context.Context, path string, limit int64, schema wire.Schema) (wire.Object, error) {
	data, err := c.bytes(ctx, path, "application/json", limit)
	if err != nil {
		return nil, err
	}
	o, err := wire.ReadObject(bytes.NewReader(data), wire.Bounds{Values: maxValues})
	if err == nil {
		err = schema.Check(o).Err()
	}
	var issues wire.Issues
	if errors.As(err, &issues) { // their remedies are for an author
		return nil, c.misshapen(path, "%.300s", wire.Printable(fmt.Sprintf("at %q, %s", issues[0].Path, issues[0].Message)))
	}
	return o, err
}

func (c *Client) misshapen(path, format string, args ...any) error {
	return fmt.Errorf("GET %s%s: the answer is not the read API's: %s; check that the address is a node's", c.url, path, fmt.Sprintf(format, args...))
}
