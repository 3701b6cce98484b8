package doctor

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/sjnode/sjnode/internal/readapi"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	maxReply  = 8 << 20 // a thousand members, with their keys
	maxHeader = 64 << 10
	// renewBy is how long before it expires a certificate should have been renewed. For
	// a short-lived one it is a quarter of its life.
	renewBy = 14 * 24 * time.Hour

	dateLayout = "2006-01-02 15:04 UTC"
)

// answer is what came with a reply, of any status.
type answer struct {
	status int
	header http.Header
	tls    *tls.ConnectionState
}

func (e *exam) get(ctx context.Context, base, route string, reply any) (a answer, err error) {
	ctx, cancel := context.WithTimeout(ctx, e.patience)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimRight(base, "/")+route, nil)
	if err != nil {
		return a, err
	}
	request.Header.Set("Cache-Control", "no-cache")
	// A bare transport has no proxy, and follows no redirect.
	transport := &http.Transport{DisableKeepAlives: true, MaxResponseHeaderBytes: maxHeader, TLSClientConfig: &tls.Config{RootCAs: e.roots}}
	response, err := transport.RoundTrip(request)
	if errors.Is(err, context.DeadlineExceeded) {
		return a, fmt.Errorf("no answer within %v", e.patience)
	} else if err != nil {
		return a, err
	}
	defer response.Body.Close()
	if a = (answer{response.StatusCode, response.Header, response.TLS}); a.status != http.StatusOK {
		return a, fmt.Errorf("it answers %d %s", a.status, http.StatusText(a.status))
	}
	return a, json.NewDecoder(io.LimitReader(response.Body, maxReply)).Decode(reply)
}

func (e *exam) checkURL(ctx context.Context, v *visit, spread bool) {
	t, secure := v.report.on("url", v.Name), v.report.on("tls", v.Name)
	switch {
	case v.URL == "":
		t.skip("it has none, so clients reach it only through other members")
		return
	case spread && isLoopback(v.URL):
		t.add(Warn, v.mend("set url to where clients reach it, and %s", resend), "%s works only on its own machine", v.URL)
		return
	}
	var log readapi.Description
	a, err := e.get(ctx, v.URL, "/api/v1/log", &log)
	refused, _ := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case refused != nil:
		t.skip("%s was not asked, since its certificate is refused", v.URL)
		secure.add(Fail, certificateFix(v, refused.Err), "%s: %v", v.URL, refused.Err)
		return
	case errors.As(err, new(tls.RecordHeaderError)):
		t.skip("%s was not asked, since it does not speak TLS", v.URL)
		secure.add(Fail, v.mend("serve HTTPS on that port, or correct url"), "%s does not speak TLS", v.URL)
		return
	case err == nil && log.PublicKey == v.Key:
		t.ok("%s serves its log", v.URL)
		v.served = true
		if date, err := http.ParseTime(a.header.Get("Date")); err == nil && a.header.Get("Age") == "" {
			v.ahead = new(time.Since(date) - time.Second/2) // the header drops the fraction
		}
	case err == nil && wire.IsKey(log.PublicKey):
		t.add(Fail, v.mend("correct url or key in the entry, or point the proxy at the right node"), "%s serves %s, and the entry's key is that of %s", v.URL, wire.LogID(log.PublicKey), v.LogID())
	case a.status/100 == 3:
		t.add(Fail, v.mend("set url to the final address, and %s", resend), "%s redirects to %s", v.URL, wire.Quote(a.header.Get("Location")))
	case errors.As(err, new(*net.DNSError)):
		t.add(Fail, v.mend("create a DNS record for %s, or correct url", hostOf(v.URL))+"; if it has one, check this machine's resolver", "%s: %v", v.URL, err)
	case e.stopped(v) && (a.status == 0 || a.status >= 500):
		t.skip("%s cannot answer while the node is stopped", v.URL)
	case a.status == 0 || a.status >= 500:
		t.add(Fail, v.mend("see that the node is running, that any proxy points at http.listen, and that no firewall is in the way"), "%s: %v", v.URL, err)
	default:
		t.add(Fail, v.mend("have every path under url passed to the node, with no login"), "%s/api/v1/log is not a node's answer (status %d)", v.URL, a.status)
	}
	if u, _ := url.Parse(v.URL); u != nil && u.Scheme == "http" && !isLoopback(v.URL) {
		secure.add(Warn, v.mend("serve HTTPS, change url, and %s", resend), "%s is plain HTTP, so sealed work that is sent there can be read on the way", v.URL)
	} else if a.tls != nil {
		checkExpiry(secure, v, a.tls.VerifiedChains)
	}
}

func certificateFix(v *visit, err error) string {
	invalid, isInvalid := errors.AsType[x509.CertificateInvalidError](err)
	switch {
	case errors.As(err, new(x509.HostnameError)):
		return v.mend("get a certificate for %s, or correct url", hostOf(v.URL))
	case isInvalid && invalid.Reason == x509.Expired:
		return v.mend("renew the certificate") + "; if its dates are right, this machine's clock is wrong"
	case errors.As(err, new(x509.UnknownAuthorityError)):
		return v.mend("serve the whole chain, from an authority that clients trust") + "; for a private one, add it to this machine's trusted roots"
	}
	return v.mend("replace the certificate")
}

// checkExpiry judges the chain that lasts longest, by its first certificate to expire.
func checkExpiry(t topic, v *visit, chains [][]*x509.Certificate) {
	var deciding *x509.Certificate
	for _, chain := range chains {
		first := chain[0]
		for _, c := range chain {
			if c.NotAfter.Before(first.NotAfter) {
				first = c
			}
		}
		if deciding == nil || first.NotAfter.After(deciding.NotAfter) {
			deciding = first
		}
	}
	until := deciding.NotAfter.UTC().Format(dateLayout)
	if time.Until(deciding.NotAfter) < min(renewBy, deciding.NotAfter.Sub(deciding.NotBefore)/4) {
		t.add(Warn, v.mend("renew it, and see why that did not happen by itself"), "the certificate of %s expires soon, at %s", hostOf(v.URL), until)
	} else {
		t.ok("the certificate of %s is valid until %s", hostOf(v.URL), until)
	}
}
