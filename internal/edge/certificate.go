package edge

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sjnode/sjnode/internal/conf"
)

const maxPEMFile = 1 << 20

// A Certificate is a pair of PEM files, which can be read again while it is served.
type Certificate struct {
	CertFile, KeyFile string
	pair              atomic.Pointer[tls.Certificate]
}

// Load reads the files, and returns when the certificate expires. If they cannot
// be served now, the pair that was loaded before stays.
func (c *Certificate) Load() (expires time.Time, err error) {
	cert, err := conf.ReadText(c.CertFile, maxPEMFile)
	if err != nil {
		return expires, fmt.Errorf("the certificate, which must be a PEM file: %w", err)
	}
	key, err := conf.ReadText(c.KeyFile, maxPEMFile)
	if err != nil {
		return expires, fmt.Errorf("the certificate's key, which must be a PEM file: %w", err)
	}
	pair, err := tls.X509KeyPair(cert, key)
	switch now := time.Now(); {
	case err != nil && bytes.Contains(key, []byte("ENCRYPTED")):
		return expires, fmt.Errorf(`%s has a passphrase; write a copy without one with "openssl pkey"`, c.KeyFile)
	case err != nil && strings.Contains(err.Error(), "does not match"):
		return expires, fmt.Errorf("%s is not the key of the first certificate in %s; give a matching pair, with the node's own certificate before its chain", c.KeyFile, c.CertFile)
	case err != nil:
		return expires, fmt.Errorf("%s and %s are not a certificate and its key in PEM: %w", c.CertFile, c.KeyFile, err)
	case now.After(pair.Leaf.NotAfter):
		return expires, fmt.Errorf("the certificate in %s expired at %s; renew it", c.CertFile, pair.Leaf.NotAfter.Format(time.RFC3339))
	case now.Before(pair.Leaf.NotBefore):
		return expires, fmt.Errorf("the certificate in %s is not valid until %s; check this machine's clock", c.CertFile, pair.Leaf.NotBefore.Format(time.RFC3339))
	}
	c.pair.Store(&pair)
	return pair.Leaf.NotAfter, nil
}

// Expires returns when the pair that was last loaded does.
func (c *Certificate) Expires() time.Time { return c.pair.Load().Leaf.NotAfter }

// TLS returns settings that serve whichever pair was last loaded. They offer only
// HTTP/1.1, in which a limit on connections also bounds the requests in flight.
func (c *Certificate) TLS() *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS12, NextProtos: []string{"http/1.1"},
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return c.pair.Load(), nil },
	}
}
