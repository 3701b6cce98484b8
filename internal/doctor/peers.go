package doctor

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"strings"
	"time"

	"github.com/libp2p/go-libp2p/core/sec"
	"github.com/libp2p/go-libp2p/p2p/net/swarm"
	"github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"

	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/gossip"
	"github.com/sjnode/sjnode/internal/node"
)

func (e *exam) checkAddresses(ctx context.Context, v *visit, spread bool) {
	t := v.report.on("peer", v.Name)
	for _, addr := range v.Addresses {
		at, _, _ := strings.Cut(addr, "/p2p/")
		switch {
		case at == "" && len(v.Addresses) > 1:
			continue
		case at == "":
			t.skip("it only dials out, so there is no address to try")
			continue
		case spread && isLoopback(addr):
			t.add(Warn, v.mend("give the address that members can dial, and %s", resend), "%s works only on its own machine", at)
			continue
		case e.stopped(v):
			t.skip("%s cannot answer while the node is stopped", at)
			continue
		}
		digest, ahead, err := e.ask(ctx, addr)
		switch {
		case err == nil:
			t.ok("%s answers with its peer ID", at)
			v.digest, v.ahead = digest, &ahead
		case errors.As(err, new(sec.ErrPeerIDMismatch)):
			t.add(Fail, v.mend(`compare the entry with what "sjnode member show" prints, and see where that port is forwarded`), "%s is another node: %v", at, err)
		case errors.As(err, new(*net.DNSError)):
			t.add(Fail, v.mend("create a DNS record for %s, or correct the address", hostOf(addr))+"; if it has one, check this machine's resolver", "%s: %v", at, err)
		default:
			t.add(Fail, v.mend("see that the node is running, that p2p.listen covers that address, and that no firewall blocks the port at either end"), "%s: %v", at, err)
		}
	}
	// One address is enough, and this machine may lack the network of another.
	for i, f := range v.report {
		if v.digest != "" && f.Check == t.check && f.Status == Fail {
			v.report[i].Status = Warn
		}
	}
}

// ask connects to one address as a stranger. With the node's own peer key, it would be
// given calls that were meant for the node.
func (e *exam) ask(ctx context.Context, addr string) (digest string, ahead time.Duration, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, e.patience, fmt.Errorf("no answer within %v", e.patience))
	defer cancel()
	dialled := make(dialWatch, 1)
	config := gossip.Options{Logger: slog.New(dialled)}
	rand.Read(config.Seed[:])
	host, err := gossip.New(config)
	if err != nil {
		return "", 0, err
	}
	defer host.Close()
	host.OnConnect(func(string) { dialled.report(nil) })
	if err := host.SetPeers([]string{addr}); err != nil {
		return "", 0, err
	}
	select {
	case err = <-dialled:
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	if err != nil {
		return "", 0, err
	}
	peer, _ := gossip.ParseAddr(addr)
	sent := time.Now()
	theirs, err := federation.Ask(ctx, host, peer)
	return theirs.Digest, sent.Add(time.Since(sent) / 2).Sub(theirs.Time), err
}

// A dialWatch takes the outcome of a host's first dial. A host dials in the background,
// and tells only its log why it failed.
type dialWatch chan error

func (w dialWatch) report(err error) {
	select {
	case w <- err:
	default:
	}
}

func (w dialWatch) Enabled(context.Context, slog.Level) bool { return true }
func (w dialWatch) WithAttrs([]slog.Attr) slog.Handler       { return w }
func (w dialWatch) WithGroup(string) slog.Handler            { return w }

func (w dialWatch) Handle(_ context.Context, record slog.Record) error {
	for attr := range record.Attrs {
		if err, ok := attr.Value.Any().(error); ok && record.Message == "cannot dial peer" {
			w.report(causeOf(err))
		}
	}
	return nil
}

// causeOf drops what libp2p says around the cause of a failed dial.
func causeOf(err error) error {
	if cause, ok := errors.AsType[*net.DNSError](err); ok {
		return cause
	}
	if dial, ok := errors.AsType[*swarm.DialError](err); ok && len(dial.DialErrors) > 0 {
		return dial.DialErrors[0].Cause
	}
	return err
}

// checkPorts sees that a stopped node could listen.
func checkPorts(r *Report, s *node.Setup) {
	try := func(key, network, address string) {
		var l interface{ Close() error }
		var err error
		if strings.HasPrefix(network, "udp") {
			l, err = net.ListenPacket(network, address)
		} else {
			l, err = net.Listen(network, address)
		}
		switch t := r.on("listen", ""); {
		case err == nil:
			_ = l.Close()
			t.ok("%s is free, for %s", address, key)
		case errors.Is(err, os.ErrPermission):
			t.add(Warn, "have the service manager grant it CAP_NET_BIND_SERVICE, or change "+key, "this user may not listen there: %v", err)
		default:
			t.add(Fail, "free the port, or change "+key+"; if the node is only starting, run this again", "%v", err)
		}
	}
	try("http.listen", "tcp", fmt.Sprint(s.Value("http.listen")))
	if address, _ := s.Value("metrics.listen").(string); address != "" {
		try("metrics.listen", "tcp", address)
	}
	listen, _ := s.Value("p2p.listen").([]any)
	for _, text := range listen {
		if addr, _ := multiaddr.NewMultiaddr(fmt.Sprint(text)); len(addr) >= 2 {
			if network, address, err := manet.DialArgs(addr[:2]); err == nil {
				try("p2p.listen", network, address)
			}
		}
	}
}
