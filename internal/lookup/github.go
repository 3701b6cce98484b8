package lookup

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/sjnode/sjnode/internal/wire"
)

const (
	defaultGitHubAPI = "https://api.github.com"
	// maxReply fits the largest file that GitHub sends inline, 1 MB in base64.
	maxReply       = 2 << 20
	maxReplyHeader = 64 << 10
	maxRedirects   = 3
	idleTimeout    = time.Minute
	// A rate limit that names no end lasts firstPause, and twice as long each
	// time in a row. None lasts beyond maxPause, GitHub's longest window.
	firstPause = time.Minute
	maxPause   = time.Hour
)

// errAbsent means that GitHub does not show a thing to the public.
var errAbsent = errors.New("not on GitHub")

// github is a client of GitHub's REST API. GitHub bans clients that keep asking
// while they are limited, so a limit stops every request until it ends.
type github struct {
	api, token string
	client     *http.Client
	now        func() time.Time

	mu      sync.Mutex
	resume  time.Time
	backoff time.Duration // the last pause that GitHub gave no end for
}

func newGitHub(config Config) (*github, error) {
	api := strings.TrimRight(cmp.Or(config.GitHubAPI, defaultGitHubAPI), "/")
	base, err := url.Parse(api)
	if err != nil || base.Scheme != "http" && base.Scheme != "https" || base.Hostname() == "" || strings.ContainsAny(api, "?#@") {
		return nil, fmt.Errorf("the address of GitHub's API must look like %q", defaultGitHubAPI)
	}
	token := strings.TrimSpace(config.GitHubToken)
	if strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return nil, errors.New("the GitHub token has a space or another character that no token has; copy it again")
	}
	if ip, _ := netip.ParseAddr(base.Hostname()); token != "" && base.Scheme == "http" && !ip.IsLoopback() && base.Hostname() != "localhost" {
		return nil, fmt.Errorf("the GitHub token would travel to %s unencrypted; use https", wire.Quote(api))
	}
	return &github{api: api, token: token, now: config.Now, client: &http.Client{
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, IdleConnTimeout: idleTimeout, MaxResponseHeaderBytes: maxReplyHeader},
		// A moved repository redirects within the API. The token goes nowhere else.
		CheckRedirect: func(next *http.Request, via []*http.Request) error {
			if len(via) > maxRedirects || next.URL.Scheme != base.Scheme || next.URL.Host != base.Host {
				return http.ErrUseLastResponse
			}
			return nil
		},
	}}, nil
}

// get decodes a resource. It fails with errAbsent or a refusal.
func (g *github) get(ctx context.Context, path string, into any) error {
	if wait := g.paused(); wait > 0 {
		return limited(wait)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, g.api+path, nil)
	if err != nil {
		return err
	}
	request.Header.Set("Accept", "application/vnd.github+json")
	request.Header.Set("X-GitHub-Api-Version", "2022-11-28")
	request.Header.Set("User-Agent", "sjnode")
	if g.token != "" {
		request.Header.Set("Authorization", "Bearer "+g.token)
	}
	reply, err := g.client.Do(request)
	if err != nil {
		return unreachable(ctx)
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(io.LimitReader(reply.Body, maxReply+1))
	wait, status := g.observe(reply, body), reply.StatusCode
	switch {
	case err != nil:
		return unreachable(ctx)
	case status == http.StatusOK:
		if len(body) > maxReply || json.Unmarshal(body, into) != nil {
			return malformed()
		}
		return nil
	case status == http.StatusNotFound, status == http.StatusUnavailableForLegalReasons,
		status == http.StatusForbidden && mentions(body, "access blocked"):
		return errAbsent
	case wait > 0 && (status == http.StatusForbidden || status == http.StatusTooManyRequests):
		return limited(wait)
	case status == http.StatusUnauthorized:
		return unavailable(maxPause, "GitHub refuses this node's token, which whoever runs the node must replace")
	case status/100 == 3:
		return unavailable(retryAfter, "GitHub redirected the look-up away from its API, or more than %d times", maxRedirects)
	}
	return unavailable(max(wait, retryAfter), "GitHub answered the look-up with status %d", status)
}

func (g *github) paused() time.Duration {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.resume.Sub(g.now())
}

// observe starts the pause that a reply asks for, and returns its length. A
// reply that succeeds may still have used the last request of the hour.
func (g *github) observe(reply *http.Response, body []byte) (wait time.Duration) {
	g.mu.Lock()
	defer g.mu.Unlock()
	now, header := g.now(), reply.Header
	pause := func(seconds int64) {
		wait = max(wait, time.Duration(min(max(seconds, 1), int64(maxPause/time.Second)))*time.Second)
	}
	if seconds, err := strconv.ParseInt(header.Get("Retry-After"), 10, 64); err == nil && reply.StatusCode >= 400 {
		pause(seconds)
	}
	if reset, err := strconv.ParseInt(header.Get("X-RateLimit-Reset"), 10, 64); err == nil && header.Get("X-RateLimit-Remaining") == "0" {
		// The reset is by GitHub's clock, which ours need not match.
		sent, err := http.ParseTime(header.Get("Date"))
		if err != nil {
			sent = now
		}
		pause(reset - sent.Unix())
	}
	switch status := reply.StatusCode; {
	case status == http.StatusOK:
		g.backoff = 0
	case wait == 0 && (status == http.StatusTooManyRequests || status == http.StatusForbidden && mentions(body, "rate limit")):
		if !g.resume.After(now) { // requests that were in flight together count once
			g.backoff = min(2*g.backoff, maxPause)
		}
		g.backoff = max(g.backoff, firstPause)
		wait = g.backoff
	}
	if end := now.Add(wait); wait > 0 && end.After(g.resume) {
		g.resume = end
	}
	return wait
}

func mentions(body []byte, phrase string) bool {
	return bytes.Contains(bytes.ToLower(body), []byte(phrase))
}

func limited(wait time.Duration) error {
	return unavailable(wait, "this node has reached GitHub's rate limit")
}

func malformed() error {
	return unavailable(retryAfter, "GitHub's answer to the look-up was malformed or too large")
}

// unreachable keeps back the error's own text, which may name a proxy.
func unreachable(ctx context.Context) error {
	if ctx.Err() != nil {
		return unavailable(retryAfter, "the look-up on GitHub timed out")
	}
	return unavailable(retryAfter, "this node could not reach GitHub")
}
