package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/sjnode/sjnode/internal/quickjson"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/protocol"
)

const (
	callTimeout = 30 * time.Second
	// A node reads every uploaded byte again before it answers a submission.
	submitTimeout = 30 * time.Minute
	maxReply      = 64 << 20
)

// A Client calls its nodes in turn until one answers. It is safe for concurrent
// use.
type Client struct {
	// HTTP makes the requests; nil means http.DefaultClient. Leave its Timeout
	// unset, since files can be large and every call has a deadline of its own.
	HTTP *http.Client

	mu       sync.Mutex
	nodes    []string // the one that last answered is first
	lastCall int64    // the time of the last signed call, in Unix milliseconds
}

// New returns a client of the nodes at these URLs, all of one federation.
func New(urls ...string) (*Client, error) {
	if len(urls) == 0 {
		return nil, errors.New("no node was given")
	}
	c := new(Client)
	for _, text := range urls {
		base, err := wire.NodeURL(text)
		if err != nil {
			return nil, err
		}
		c.nodes = append(c.nodes, base)
	}
	return c, nil
}

// only returns a client of one node, which cannot fail over.
func (c *Client) only(base string) *Client { return &Client{HTTP: c.HTTP, nodes: []string{base}} }

// each calls try with one node after another, until one answers or refuses.
func (c *Client) each(ctx context.Context, try func(base string) error) error {
	return c.eachUntil(ctx, "", try)
}

// eachUntil is each for a call that members relay to the node at decider. That
// node is tried second, and any refusal of its own is final: a failed look-up
// would otherwise be repeated once for every member.
func (c *Client) eachUntil(ctx context.Context, decider string, try func(base string) error) error {
	c.mu.Lock()
	nodes := slices.Clone(c.nodes)
	c.mu.Unlock()
	if i := slices.Index(nodes, decider); i > 1 {
		nodes[1], nodes[i] = nodes[i], nodes[1]
	}
	var failures []error
	for _, base := range nodes {
		err := try(base)
		if err == nil || final(err) || base == decider && errors.As(err, new(*Error)) {
			c.mu.Lock()
			c.nodes = slices.Insert(slices.DeleteFunc(c.nodes, func(n string) bool { return n == base }), 0, base)
			c.mu.Unlock()
			return err
		}
		if !slices.ContainsFunc(failures, func(earlier error) bool { return earlier.Error() == err.Error() }) {
			failures = append(failures, err)
		}
		if ctx.Err() != nil {
			break
		}
	}
	return errors.Join(failures...)
}

// send makes one request, and turns any status but success into an error.
func (c *Client) send(request *http.Request) (*http.Response, error) {
	request.Header.Set("User-Agent", "sjnode")
	httpClient := c.HTTP
	if httpClient == nil {
		httpClient = http.DefaultClient
	}
	response, err := httpClient.Do(request)
	var failed *url.Error
	if errors.As(err, &failed) { // its text has the whole URL, and an upload's is a secret
		return nil, fmt.Errorf("no answer from %s: %w", request.URL.Host, failed.Err)
	}
	if err != nil || response.StatusCode/100 == 2 {
		return response, err
	}
	defer response.Body.Close()
	refusal := &Error{Status: response.StatusCode}
	if json.NewDecoder(io.LimitReader(response.Body, maxReply)).Decode(refusal) != nil || refusal.Message == "" {
		return nil, fmt.Errorf("%s answered %q, and not as a node does; check the URL", request.URL.Host, response.Status)
	}
	return nil, refusal
}

func (c *Client) receive(request *http.Request, reply any) error {
	request.Header.Set("Accept", "application/json")
	response, err := c.send(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	var body bytes.Buffer
	body.Grow(int(min(max(response.ContentLength, 0), 1<<20)) + bytes.MinRead)
	if _, err = body.ReadFrom(io.LimitReader(response.Body, maxReply)); err == nil {
		err = quickjson.Unmarshal(body.Bytes(), reply)
	}
	if err != nil {
		return fmt.Errorf("%s did not answer as a node does; check the URL: %w", request.URL.Host, err)
	}
	return nil
}

// call makes a GET, or a POST if there is a body.
func (c *Client) call(ctx context.Context, timeout time.Duration, address string, body wire.Object, reply any) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	method, content := http.MethodGet, io.Reader(nil)
	if body != nil {
		method, content = http.MethodPost, bytes.NewReader(wire.Canonical(body))
	}
	request, err := http.NewRequestWithContext(ctx, method, address, content)
	if err != nil {
		return err
	}
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	return c.receive(request, reply)
}

// ask is call at the first node that answers.
func ask[T any](ctx context.Context, c *Client, path string, body wire.Object) (*T, error) {
	return askUntil[T](ctx, c, "", path, body)
}

func askUntil[T any](ctx context.Context, c *Client, decider, path string, body wire.Object) (reply *T, err error) {
	err = c.eachUntil(ctx, decider, func(base string) error {
		reply = new(T)
		return c.call(ctx, callTimeout, base+path, body, reply)
	})
	if err != nil {
		return nil, err
	}
	return reply, nil
}

func sign(key *protocol.Key, o wire.Object) wire.Object {
	return o.With("sig", key.Sign(wire.Payload(o)))
}
