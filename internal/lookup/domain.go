package lookup

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/sjnode/sjnode/internal/wire"
)

func newDNS(server string) (*net.Resolver, error) {
	if server == "" {
		return new(net.Resolver), nil
	}
	host, port, _ := net.SplitHostPort(server)
	if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 || host == "" {
		return nil, fmt.Errorf(`%s is not a DNS server's address; write host:port, such as "192.0.2.1:53"`, wire.Quote(server))
	}
	return &net.Resolver{PreferGo: true, Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, server)
	}}, nil
}

// Domain checks that a TXT record at the domain's [RecordName] holds the key's
// [Line], and returns the domain's [Organization].
func (r *Resolver) Domain(ctx context.Context, domain, keyDigest string) (organization string, err error) {
	if organization, err = Organization(domain); err != nil {
		return "", err
	}
	name, line := RecordName(domain), Line(keyDigest)
	if len(name) > maxName {
		return "", unproven("the record's name %s would be longer than the %d characters that DNS allows; use a shorter domain", name, maxName)
	}
	ctx, end, err := r.begin(ctx)
	if err != nil {
		return "", err
	}
	defer end()

	// The final dot keeps the machine's search domains from answering. The
	// strings of one record come joined, and DNS bounds them all at 64 KiB.
	records, err := r.dns.LookupTXT(ctx, name+".")
	// The error's own text is kept back: it names this machine's resolver.
	var failure *net.DNSError
	switch {
	case err == nil, errors.As(err, &failure) && failure.IsNotFound:
	case ctx.Err() != nil, failure != nil && failure.IsTimeout:
		return "", unavailable(retryAfter, "the DNS look-up of %s timed out", name)
	default:
		return "", unavailable(retryAfter, "the DNS look-up of %s failed; if that goes on, check the domain's name servers and DNSSEC", name)
	}
	if slices.ContainsFunc(records, func(record string) bool { return unquote(record) == line }) {
		return organization, nil
	}
	found := "there is none"
	if len(records) > 0 {
		slices.Sort(records)
		found = "found only " + show(records)
	}
	return "", unproven("publish a TXT record at %s with the value %q: %s. Many DNS consoles add the zone to a name themselves, and a change can take as long as its TTL to show",
		name, line, found)
}

// unquote drops what DNS consoles leave in and around a pasted value: quotes,
// their escapes, and spaces. A [Line] has none of its own.
func unquote(record string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || strings.ContainsRune(`"'\“”‘’`, r) {
			return -1
		}
		return r
	}, record)
}
