// Package outside fetches what a bundle points at beyond the ledger: public data, and the
// records of the materials and the works that it names.
package outside

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	whatwg "github.com/nlnwa/whatwg-url/url"

	"github.com/sjnode/sjnode/internal/stall"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	maxRedirects = 10
	maxSilence   = 5 * time.Minute
	dialTimeout  = 30 * time.Second
)

// A Pointer is an item of data/external.json.
type Pointer struct {
	Path, URL, Digest string
	Bytes             int64
}

// A Fetcher gets pointed-at files. Their URLs are a stranger's, so it connects only to
// public addresses, and never through a proxy, which would resolve the name out of its sight.
type Fetcher struct {
	// For tests, which have only loopback.
	allow func(netip.AddrPort) bool
	tls   *tls.Config
}

// reserved are the ranges, besides those that netip knows, that are not on the public
// internet or that embed an IPv4 address.
var reserved = func() (prefixes []netip.Prefix) {
	for _, text := range []string{
		"0.0.0.0/8", "100.64.0.0/10", "192.0.0.0/24", "192.0.2.0/24", "192.88.99.0/24", "198.18.0.0/15", "198.51.100.0/24", "203.0.113.0/24", "240.0.0.0/4",
		"2001::/23", "2001:db8::/32", "2002::/16", "3fff::/20",
	} {
		prefixes = append(prefixes, netip.MustParsePrefix(text))
	}
	return prefixes
}()

var globalIPv6 = netip.MustParsePrefix("2000::/3")

func isPublic(address netip.AddrPort) bool {
	ip := address.Addr().Unmap()
	return ip.IsGlobalUnicast() && !ip.IsPrivate() && (ip.Is4() || globalIPv6.Contains(ip)) &&
		!slices.ContainsFunc(reserved, func(p netip.Prefix) bool { return p.Contains(ip) })
}

func (f Fetcher) client() *http.Client {
	if f.allow == nil {
		f.allow = isPublic
	}
	// Control sees the very address that is dialled, after resolution and on every redirect.
	dialer := &net.Dialer{Timeout: dialTimeout, Control: func(_, address string, _ syscall.RawConn) error {
		if parsed, err := netip.ParseAddrPort(address); err != nil || !f.allow(parsed) {
			return errors.New("that is a private address")
		}
		return nil
	}}
	return &http.Client{
		Transport: &http.Transport{DialContext: dialer.DialContext, TLSClientConfig: f.tls, TLSHandshakeTimeout: dialTimeout, DisableCompression: true, DisableKeepAlives: true},
		CheckRedirect: func(next *http.Request, earlier []*http.Request) error {
			if next.URL.Scheme != "https" {
				return errors.New("it redirects to a URL that is not https")
			}
			if len(earlier) > maxRedirects {
				return fmt.Errorf("it redirects more than %d times", maxRedirects)
			}
			return nil
		},
	}
}

// Fetch returns the path of a pointer's file in dir, where it is named by its digest. One
// that is there already is used if it checks, so a verifier can supply it by hand.
func (f Fetcher) Fetch(ctx context.Context, p Pointer, dir string) (string, error) {
	path := filepath.Join(dir, wire.Hex(p.Digest))
	if held, err := os.Open(path); err == nil {
		if err = errors.Join(copyChecked(io.Discard, held, p), held.Close()); err != nil {
			return "", fmt.Errorf("the copy of %s at hand is wrong: %w; delete it from external/", wire.Quote(p.Path), err)
		}
		return path, nil
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	partial, err := os.CreateTemp(dir, ".partial")
	if err != nil {
		return "", err
	}
	defer os.Remove(partial.Name())
	if err := errors.Join(f.download(ctx, p, partial), partial.Close()); err != nil {
		return "", fmt.Errorf("cannot fetch %s from %s: %s; if you can get it another way, save it as external/%s",
			wire.Quote(p.Path), wire.Quote(p.URL), wire.Printable(err.Error()), wire.Hex(p.Digest))
	}
	return path, os.Rename(partial.Name(), path)
}

func (f Fetcher) download(ctx context.Context, p Pointer, w io.Writer) error {
	address, err := whatwg.Parse(p.URL) // as the bundle's check read it
	if err != nil || address.Scheme() != "https" {
		return errors.New("only https is allowed")
	}
	ctx, watch := stall.Watch(ctx, maxSilence)
	defer watch.Stop()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.Href(true), nil)
	if err != nil {
		return err
	}
	request.Header.Set("User-Agent", "sjnode")
	response, err := f.client().Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the server answered %d", response.StatusCode)
	}
	return copyChecked(w, watch.Reader(response.Body), p)
}

// copyChecked stops at the first byte past a pointer's size.
func copyChecked(w io.Writer, r io.Reader, p Pointer) error {
	hash := sha256.New()
	switch size, err := io.Copy(io.MultiWriter(w, hash), io.LimitReader(r, p.Bytes+1)); {
	case err != nil:
		return err
	case size > p.Bytes:
		return fmt.Errorf("it has more than the %d bytes declared", p.Bytes)
	case size < p.Bytes:
		return fmt.Errorf("it has %d bytes, and %d were declared", size, p.Bytes)
	case hex.EncodeToString(hash.Sum(nil)) != wire.Hex(p.Digest):
		return errors.New("it does not have the digest that was declared")
	}
	return nil
}
