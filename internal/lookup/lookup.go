// Package lookup checks the facts outside the log that identities rest on: a
// TXT record under a domain, or a file in a GitHub repository.
//
// A proof that is missing or wrong gives a [*wire.Refusal] with
// [wire.CodeUnproven], which says what to publish where. A look-up that could
// not be completed gives one with [wire.CodeUnavailable], and proves nothing
// either way. No answer is cached, so a corrected proof counts at once.
package lookup

import (
	"context"
	"fmt"
	"net"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/sjnode/sjnode/internal/wire"
)

const (
	// timeout bounds one look-up, with its wait for a turn.
	timeout = 15 * time.Second
	// maxConcurrent, perSecond and burst bound all look-ups together.
	maxConcurrent = 16
	perSecond     = 10
	burst         = 100
	// retryAfter is the wait that a failed look-up advises, unless a better one
	// is known.
	retryAfter = 30 * time.Second
	// maxShown is how many wrong values a refusal lists, and maxShownLength how
	// many characters of each: enough for a whole line and what was added to it.
	maxShown       = 3
	maxShownLength = 128
)

// FileName is the file, at the root of a repository, that holds a [Line].
const FileName = ".sciencejournal"

// Line returns the text that an operator publishes to prove an identity.
func Line(keyDigest string) string { return "sciencejournal-operator=" + keyDigest }

// RecordName returns the name of the TXT record that holds a domain's [Line].
func RecordName(domain string) string { return "_sciencejournal." + domain }

// Config says whom a [Resolver] asks.
type Config struct {
	DNS         string           // host:port; "" means the system's resolver
	GitHubAPI   string           // "" means https://api.github.com
	GitHubToken string           // optional; it raises GitHub's rate limit
	Now         func() time.Time // nil means time.Now
}

// A Resolver is safe for concurrent use.
type Resolver struct {
	dns    *net.Resolver
	github *github
	now    func() time.Time

	turns   chan struct{}
	limiter *rate.Limiter
	timeout time.Duration
}

// New checks the configuration. It makes no request.
func New(config Config) (*Resolver, error) {
	if config.Now == nil {
		config.Now = time.Now
	}
	dns, err := newDNS(config.DNS)
	if err != nil {
		return nil, err
	}
	github, err := newGitHub(config)
	if err != nil {
		return nil, err
	}
	return &Resolver{
		dns: dns, github: github, now: config.Now,
		turns: make(chan struct{}, maxConcurrent), limiter: rate.NewLimiter(perSecond, burst), timeout: timeout,
	}, nil
}

// begin waits for a look-up's turn. The caller must call end unless it fails.
func (r *Resolver) begin(ctx context.Context) (_ context.Context, end func(), _ error) {
	if !r.limiter.Allow() {
		return nil, nil, unavailable(time.Second, "this node is checking too many identities")
	}
	ctx, cancel := context.WithTimeout(ctx, r.timeout)
	select {
	case r.turns <- struct{}{}:
		return ctx, func() { cancel(); <-r.turns }, nil
	case <-ctx.Done():
		cancel()
		return nil, nil, unavailable(retryAfter, "this node is checking too many identities")
	}
}

func unproven(format string, args ...any) error {
	return wire.Refuse(wire.CodeUnproven, format, args...)
}

func unavailable(wait time.Duration, format string, args ...any) error {
	seconds := int((wait + time.Second - 1) / time.Second)
	return wire.Refuse(wire.CodeUnavailable, "%s; try again in %d s", fmt.Sprintf(format, args...), seconds).After(seconds)
}

// show lists values that came from outside, safely and briefly.
func show(values []string) string {
	var quoted []string
	for _, value := range values[:min(len(values), maxShown)] {
		text := fmt.Sprintf("%.*q", maxShownLength, value)
		if len([]rune(value)) > maxShownLength {
			text += "…"
		}
		quoted = append(quoted, text)
	}
	text := strings.Join(quoted, ", ")
	if len(values) > maxShown {
		text += fmt.Sprintf(" and %d more", len(values)-maxShown)
	}
	return text
}
