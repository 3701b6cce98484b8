package people

import (
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"strings"

	"github.com/go-webauthn/webauthn/protocol"

	"github.com/sjnode/sjnode/internal/wire"
)

// hostCharacters are all that an origin's name may have, since it goes into a content policy.
const hostCharacters = "abcdefghijklmnopqrstuvwxyz0123456789.-"

// OriginOf returns the origin at which a node's URL can have passkeys. Browsers take no IP
// address for that, so loopback's becomes "localhost".
func OriginOf(nodeURL string) (string, error) {
	u, err := url.Parse(nodeURL)
	if err != nil || u.Hostname() == "" || strings.Trim(u.Path, "/") != "" {
		return "", fmt.Errorf(`%s is not an origin, such as "https://node.example.org"`, wire.Quote(nodeURL))
	}
	name := strings.ToLower(u.Hostname())
	if ip, _ := netip.ParseAddr(name); ip.IsLoopback() || ip.IsUnspecified() {
		name = "localhost"
	}
	local := name == "localhost" || strings.HasSuffix(name, ".localhost")
	if protocol.ValidateRPID(name) != nil || strings.Trim(name, hostCharacters) != "" || u.Scheme != "https" && (u.Scheme != "http" || !local) {
		return "", fmt.Errorf("browsers allow no passkey at %s; they need https and a domain name, or localhost", wire.Quote(nodeURL))
	}
	if port := u.Port(); port != "" && port != map[string]string{"https": "443", "http": "80"}[u.Scheme] {
		name = net.JoinHostPort(name, port)
	}
	return u.Scheme + "://" + name, nil
}

// Site returns the node's origin, or refuses if it has none.
func (d *Desk) Site() (*url.URL, error) {
	origin := d.Origin()
	if origin == "" {
		return nil, wire.Refuse(wire.CodeWrongNode, "this node has no address at which passkeys work, so it has no accounts; its administrator can set people.origin")
	}
	return url.Parse(origin)
}
