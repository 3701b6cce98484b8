package node

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"reflect"
	"slices"
	"strconv"

	"github.com/sjnode/sjnode/gossip"
	"github.com/sjnode/sjnode/internal/conf"
	"github.com/sjnode/sjnode/internal/edge"
)

// limits is the [limits] table.
type limits struct {
	AddressRequests    int      `toml:"address_requests_per_minute"`
	AddressWrites      int      `toml:"address_writes_per_minute"`
	OperatorCalls      int      `toml:"operator_calls_per_minute"`
	AddressConnections int      `toml:"address_connections"`
	Connections        int      `toml:"connections"`
	Exempt             []string `toml:"exempt"`
	MemberRequests     int      `toml:"member_requests_per_minute"`
	StrangerRequests   int      `toml:"stranger_requests_per_minute"`
}

func defaultLimits() limits {
	return limits{
		AddressRequests: 6000, AddressWrites: 600, OperatorCalls: 300, AddressConnections: 128, Connections: 4096,
		Exempt: []string{"127.0.0.0/8", "::1"}, MemberRequests: 300_000, StrangerRequests: 30_000,
	}
}

func (c *config) networkProblems() (found []error) {
	_, port, _ := net.SplitHostPort(c.HTTP.Listen)
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		found = append(found, fmt.Errorf("http.listen is %q; write a host and a port, such as %q", c.HTTP.Listen, defaultHTTP))
	}
	if (c.HTTP.TLSCert == "") != (c.HTTP.TLSKey == "") {
		found = append(found, errors.New("http.tls_cert and http.tls_key go together; set both, or neither"))
	}
	if proxies, err := edge.ParseNetworks(c.HTTP.TrustedProxies); err != nil {
		found = append(found, fmt.Errorf("http.trusted_proxies: %w", err))
	} else if slices.ContainsFunc(proxies, func(p netip.Prefix) bool { return p.Bits() == 0 }) {
		found = append(found, errors.New("http.trusted_proxies has every address, so any client could say who it is; list only your proxies"))
	}
	for _, addr := range c.P2P.Listen {
		if needsTLS, err := gossip.ParseListen(addr); err != nil {
			found = append(found, fmt.Errorf("p2p.listen: %w", err))
		} else if needsTLS && c.HTTP.TLSCert == "" {
			found = append(found, fmt.Errorf("p2p.listen has %q, which needs a certificate; set http.tls_cert and http.tls_key, or listen on /ws behind a proxy", addr))
		}
	}
	if _, err := edge.ParseNetworks(c.Limits.Exempt); err != nil {
		found = append(found, fmt.Errorf("limits.exempt: %w", err))
	}
	for field, value := range reflect.ValueOf(c.Limits).Fields() {
		if value.CanInt() && value.Int() < 0 {
			found = append(found, fmt.Errorf("limits.%s is %d; write 1 or more, or 0 for no limit", field.Tag.Get("toml"), value.Int()))
		}
	}
	return found
}

func (l limits) text() string {
	return fmt.Sprintf(`[limits]
# For clients of the API; 0 is no limit. An IPv6 /56 counts as one address. Ten
# seconds' worth may come at once. More is slowed, and then refused with 429.
address_requests_per_minute = %d
address_writes_per_minute = %d
operator_calls_per_minute = %d

# Connections to the API that are open at once: from one address, and in all.
address_connections = %d
connections = %d

# Clients to which none of the above applies, as addresses or ranges.
exempt = %s

# For peers: each member, and each address of anyone else, such as a follower.
member_requests_per_minute = %d
stranger_requests_per_minute = %d
`, l.AddressRequests, l.AddressWrites, l.OperatorCalls, l.AddressConnections, l.Connections, conf.Strings(l.Exempt), l.MemberRequests, l.StrangerRequests)
}
