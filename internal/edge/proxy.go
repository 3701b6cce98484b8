package edge

import (
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"
)

const (
	forwardedFor   = "X-Forwarded-For"
	forwardedProto = "X-Forwarded-Proto"
)

// Networks are ranges of addresses.
type Networks []netip.Prefix

// ParseNetworks reads addresses, and ranges such as 10.0.0.0/8.
func ParseNetworks(texts []string) (Networks, error) {
	var all Networks
	for _, text := range texts {
		network, err := netip.ParsePrefix(text)
		if addr, bare := netip.ParseAddr(text); bare == nil {
			network, err = addr.Unmap().Prefix(addr.Unmap().BitLen())
		}
		switch {
		case err != nil || network.Addr().Is4In6():
			return nil, fmt.Errorf(`%q is not an address or a range; write one such as "192.0.2.7" or "2001:db8::/32"`, text)
		case network != network.Masked():
			return nil, fmt.Errorf("%q has bits beyond its length; write %q for the range, or %q for the one address", text, network.Masked(), network.Addr())
		}
		all = append(all, network)
	}
	return all, nil
}

// Contains reports whether any of them has an address.
func (n Networks) Contains(addr netip.Addr) bool {
	return slices.ContainsFunc(n, func(network netip.Prefix) bool { return network.Contains(addr) })
}

// addrOf reads an address with or without a port, or returns the zero one.
func addrOf(text string) netip.Addr {
	if i := strings.LastIndexByte(text, ']'); i > 0 && text[0] == '[' {
		text = text[1:i]
	} else if strings.Count(text, ":") == 1 {
		text, _, _ = strings.Cut(text, ":")
	}
	addr, _ := netip.ParseAddr(text)
	return addr.Unmap().WithZone("")
}

// client returns whom a request is from, and removes the forwarding headers unless
// a proxy sent them.
//
// Each proxy appends the address that it heard from, so the list is true from its
// end back to the first hop that is no proxy, and is the client's own word before
// that. Hops that cannot be read all count as one client, the zero address.
func (e *Edge) client(r *http.Request) netip.Addr {
	from, lines := addrOf(r.RemoteAddr), r.Header[forwardedFor]
	if !e.Proxies.Contains(from) {
		if len(lines) > 0 && (from.IsLoopback() || from.IsPrivate()) {
			e.warned.Do(func() {
				e.Logger.Warn("ignoring X-Forwarded-For, so all of this sender's clients count as one; if it is your proxy, list it in http.trusted_proxies", "sender", from.String())
			})
		}
		delete(r.Header, forwardedFor)
		delete(r.Header, forwardedProto)
		return from
	}
	for _, line := range slices.Backward(lines) {
		for more := true; more; {
			i := strings.LastIndexByte(line, ',')
			if from = addrOf(strings.TrimSpace(line[i+1:])); !e.Proxies.Contains(from) {
				return from
			}
			line, more = line[:max(i, 0)], i >= 0
		}
	}
	return from
}
