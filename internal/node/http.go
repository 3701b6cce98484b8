package node

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/sjnode/sjnode/internal/edge"
	"github.com/sjnode/sjnode/internal/httpjson"
	"github.com/sjnode/sjnode/internal/metrics"
)

const (
	// drainTime is how long requests in flight may take once the node is stopping.
	drainTime = 5 * time.Second
	// expiryNotice is how long before a certificate's end loading it gives a warning.
	expiryNotice = 14 * 24 * time.Hour
)

// listenHTTP opens the API's port.
func (n *Node) listenHTTP() (net.Listener, error) {
	if c := n.config; c.HTTP.TLSCert != "" {
		n.certificate = &edge.Certificate{CertFile: c.path(n.dir, c.HTTP.TLSCert), KeyFile: c.path(n.dir, c.HTTP.TLSKey)}
		if err := n.loadCertificate(); err != nil {
			return nil, fmt.Errorf("%w; the settings are http.tls_cert and http.tls_key, in %s", err, n.path(configFile))
		}
	}
	listener, err := net.Listen("tcp", n.config.HTTP.Listen)
	if err != nil {
		return nil, fmt.Errorf("%w; free the port, or change http.listen in %s", err, n.path(configFile))
	}
	n.onClose(func() error { _ = listener.Close(); return nil })
	if n.certificate == nil {
		n.url = "http://" + listener.Addr().String()
		return listener, nil
	}
	n.url = "https://" + listener.Addr().String()
	return tls.NewListener(listener, n.certificate.TLS()), nil
}

func (n *Node) loadCertificate() error {
	expires, err := n.certificate.Load()
	switch {
	case err != nil:
	case time.Until(expires) < expiryNotice:
		n.logger.Warn("the certificate expires soon; renew it, and reload", "expires", expires)
	default:
		n.logger.Info("loaded the certificate", "expires", expires)
	}
	return err
}

func (n *Node) reloadCertificate() error {
	if n.certificate == nil {
		return nil
	}
	err := n.loadCertificate()
	if err != nil {
		n.logger.Error("keeping the old certificate", "error", err)
	}
	return err
}

// guard puts the limits in front of the public server. The local socket has none.
func (n *Node) guard(server *http.Server) {
	limits := n.config.Limits
	proxies, _ := edge.ParseNetworks(n.config.HTTP.TrustedProxies) // both were checked on loading
	exempt, _ := edge.ParseNetworks(limits.Exempt)
	guard := edge.Guard(server, edge.Config{
		Proxies: proxies, Exempt: exempt, Logger: n.logger,
		Requests: limits.AddressRequests, Writes: limits.AddressWrites, OperatorCalls: limits.OperatorCalls,
		Connections: limits.Connections, AddressConnections: limits.AddressConnections,
	})
	n.metrics.Add(metrics.Clients(guard))
}

func (n *Node) serve(listener net.Listener, handler http.Handler, adjust ...func(*http.Server)) {
	var inFlight sync.RWMutex // the stores must outlive every handler
	server := httpjson.Server(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if inFlight.TryRLock() {
			defer inFlight.RUnlock()
			handler.ServeHTTP(w, r)
		} else {
			panic(http.ErrAbortHandler)
		}
	}), n.logger)
	for _, fn := range adjust {
		fn(server)
	}
	server.RegisterOnShutdown(n.core.EndWaits)
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			n.logger.Error("stopped serving", "error", err)
		}
	}()
	n.onClose(func() error {
		ctx, cancel := context.WithTimeout(context.Background(), drainTime)
		defer cancel()
		if server.Shutdown(ctx) != nil {
			_ = server.Close()
		}
		inFlight.Lock()
		return nil
	})
}
