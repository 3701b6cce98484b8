// Package edge is what stands between the public and a node's routes: who a
// request is from, how often they may ask, and the certificate.
package edge

import (
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sjnode/sjnode/internal/httpjson"
	"github.com/sjnode/sjnode/internal/ratelimit"
	"github.com/sjnode/sjnode/internal/wire"
)

// patience is how long a request waits for its turn. It is refused if that is
// further off.
const patience = time.Second

// Config sets the limits, for which 0 is none. An address is a [ratelimit.Site].
type Config struct {
	// Proxies are believed about whom they forward for.
	Proxies Networks
	// Exempt clients have no limits.
	Exempt Networks
	// Requests and Writes are for each address, and OperatorCalls for each
	// operator, in a minute.
	Requests, Writes, OperatorCalls int
	// Connections are open at once: in all, and from each address. Those of
	// proxies are not counted.
	Connections, AddressConnections int
	Logger                          *slog.Logger
}

// An Edge guards one server.
type Edge struct {
	Config
	requests, writes                    *ratelimit.Limiter[netip.Prefix]
	operators                           *ratelimit.Limiter[string]
	warned                              sync.Once
	refusedConnections, refusedRequests atomic.Uint64

	mu     sync.Mutex
	open   map[net.Conn]netip.Prefix // those that are counted
	bySite map[netip.Prefix]int      // no zeros
}

// Guard puts the limits in front of a server that has not started.
func Guard(server *http.Server, c Config) *Edge {
	e := &Edge{
		Config: c, open: map[net.Conn]netip.Prefix{}, bySite: map[netip.Prefix]int{},
		requests:  ratelimit.New[netip.Prefix](c.Requests, patience),
		writes:    ratelimit.New[netip.Prefix](c.Writes, patience),
		operators: ratelimit.New[string](c.OperatorCalls, patience),
	}
	next := server.Handler
	server.ConnState = e.count
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if admitted, refusal := e.admit(r); refusal != nil {
			e.refusedRequests.Add(1)
			httpjson.Refuse(w, r, refusal)
		} else {
			next.ServeHTTP(w, admitted)
		}
	})
	return e
}

// admit returns when a request has its turn.
func (e *Edge) admit(r *http.Request) (*http.Request, *wire.Refusal) {
	client := e.client(r)
	if e.Exempt.Contains(client) {
		return r, nil
	}
	site := ratelimit.Site(client)
	if seconds := e.requests.Wait(r.Context(), site); seconds > 0 {
		return nil, tooMany(e.Requests, "requests", seconds)
	}
	// These MCP tools only read, and an upload's PUT was allowed by a POST.
	if path := strings.TrimRight(r.URL.Path, "/"); r.Method != http.MethodPost || path == "/mcp" || path == "/memory/mcp/read" {
		return r, nil
	}
	if seconds := e.writes.Wait(r.Context(), site); seconds > 0 {
		return nil, tooMany(e.Writes, "writes", seconds)
	}
	return r.WithContext(ratelimit.WithSite(ratelimit.WithOperators(r.Context(), e.operators), site)), nil
}

func tooMany(limit int, what string, seconds int) *wire.Refusal {
	return wire.Refuse(wire.CodeRateLimited, "this node takes %d %s a minute from an address; wait, or use another member", limit, what).After(seconds)
}

// count closes a connection that is over a limit. Answering it would take a TLS
// handshake and the wait for a request, which are what the limits bound.
func (e *Edge) count(c net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		from := addrOf(c.RemoteAddr().String())
		if !e.Exempt.Contains(from) && !e.Proxies.Contains(from) && !e.enter(c, ratelimit.Site(from)) {
			e.refusedConnections.Add(1)
			c.Close()
		}
	case http.StateClosed, http.StateHijacked:
		e.leave(c)
	}
}

func (e *Edge) enter(c net.Conn, site netip.Prefix) bool {
	full := func(count, limit int) bool { return limit > 0 && count >= limit }
	e.mu.Lock()
	defer e.mu.Unlock()
	if full(len(e.open), e.Connections) || full(e.bySite[site], e.AddressConnections) {
		return false
	}
	e.open[c] = site
	e.bySite[site]++
	return true
}

func (e *Edge) leave(c net.Conn) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if site, counted := e.open[c]; counted {
		delete(e.open, c)
		if e.bySite[site]--; e.bySite[site] == 0 {
			delete(e.bySite, site)
		}
	}
}

// Stats are the connections that count now, and what has been turned away since the start.
type Stats struct {
	Open                                int
	RefusedConnections, RefusedRequests uint64
}

// Stats returns the present figures.
func (e *Edge) Stats() Stats {
	e.mu.Lock()
	defer e.mu.Unlock()
	return Stats{len(e.open), e.refusedConnections.Load(), e.refusedRequests.Load()}
}
