// Package gossip owns a node's libp2p host: who it connects to, the topics it
// publishes on, and request-and-reply streams. It gives no meaning to the
// bytes that it carries.
//
// Peers are named by peer ID strings, and are of two kinds. Configured peers,
// those given to [Host.SetPeers], are the only ones that the host dials or
// takes topic messages from. Anyone else may connect, make calls and listen to
// topics, under tighter resource limits. The transports are TCP, QUIC and
// WebSocket. Configured peers that cannot connect directly do so through
// another, by circuit relay. There is no discovery and no hole punching.
//
// Begin with [New] and [Host.SetPeers]. [Host.Handle] and [Host.Call] are for requests, and
// [Host.Subscribe] and [Host.Publish] for topics.
package gossip

import (
	"context"
	"crypto/ed25519"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p"
	pubsub "github.com/libp2p/go-libp2p-pubsub"
	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/event"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/p2p/muxer/yamux"
	"github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/relay"
	quic "github.com/libp2p/go-libp2p/p2p/transport/quic"
	"github.com/libp2p/go-libp2p/p2p/transport/tcp"
	"github.com/libp2p/go-libp2p/p2p/transport/websocket"
	ma "github.com/multiformats/go-multiaddr"
)

// keepAlive is how long a connection may be silent before it is pinged. With no
// answer in 10 seconds it is closed. QUIC has its own limit, of 30 in all.
const keepAlive = 5 * time.Second

var errClosed = errors.New("gossip: the host is closed")

// Options describe a Host.
type Options struct {
	// Seed is the Ed25519 seed of the peer key.
	Seed [32]byte
	// Listen holds multiaddrs such as /ip4/0.0.0.0/tcp/4001; see [ParseListen].
	// With none, the host only dials out.
	Listen []string
	// TLS has the certificate for listening on /tls/ws, and the roots for dialling
	// it. Nil means no certificate, and the system's roots.
	TLS *tls.Config
	// NoRelay keeps a host that listens from carrying circuits between its
	// configured peers. It still uses theirs.
	NoRelay bool
	// PeerRate is how many streams each configured peer may open in a minute, and
	// how many times it may send gossip. StrangerRate is the same for anyone else.
	// Zero is no limit.
	PeerRate, StrangerRate int
	// Logger may be nil, which discards.
	Logger *slog.Logger
}

// A Host is one peer on the network. Its methods are safe for concurrent use.
type Host struct {
	host   host.Host
	pubsub *pubsub.PubSub
	relay  *relay.Relay // nil if it carries no circuits
	log    *slog.Logger

	admission                *admission
	streamRates, gossipRates rates
	counts                   counts
	circuitDrain             time.Duration // tests shorten it
	idle                     idleStreams
	traffic                  traffic

	ctx       context.Context // ends at Close
	cancel    context.CancelFunc
	running   sync.WaitGroup // our goroutines, and callbacks in flight
	closeOnce func() error

	// libp2p calls the gater and the limiter under locks of its own, and they
	// take mu, so nothing may call into the network while holding it.
	mu        sync.RWMutex
	closed    bool
	links     map[peer.ID]*link // the configured peers
	blocked   map[peer.ID]bool
	accepted  map[network.Conn]bool // see watchAccepted
	onConnect []func(peer string)
	announced map[peer.ID]int // subscriptions sent by each stranger

	topicsMu sync.Mutex
	topics   map[string]*pubsub.Topic
}

// PeerID returns the ID of the host whose [Options.Seed] is seed.
func PeerID(seed [32]byte) string {
	id, err := peer.IDFromPrivateKey(peerKey(seed))
	if err != nil {
		panic(err) // every Ed25519 key has an ID
	}
	return id.String()
}

func peerKey(seed [32]byte) crypto.PrivKey {
	key, err := crypto.UnmarshalEd25519PrivateKey(ed25519.NewKeyFromSeed(seed[:]))
	if err != nil {
		panic(err) // only a wrong length fails
	}
	return key
}

// New starts a host. It fails unless it can listen on every address given.
func New(cfg Options) (*Host, error) {
	h := &Host{
		log:          cfg.Logger,
		circuitDrain: circuitDrain,
		streamRates:  newRates(cfg),
		gossipRates:  newRates(cfg),
		links:        make(map[peer.ID]*link),
		blocked:      make(map[peer.ID]bool),
		accepted:     make(map[network.Conn]bool),
		announced:    make(map[peer.ID]int),
		topics:       make(map[string]*pubsub.Topic),
	}
	if h.log == nil {
		h.log = slog.New(slog.DiscardHandler)
	}
	resources, err := newResourceManager(h)
	if err != nil {
		return nil, fmt.Errorf("gossip: setting resource limits: %w", err)
	}
	h.admission = newAdmission(h, resources)
	muxer := *yamux.DefaultTransport
	muxer.KeepAliveInterval = keepAlive
	var secure []any
	if cfg.TLS != nil {
		secure = []any{websocket.WithTLSConfig(cfg.TLS), websocket.WithTLSClientConfig(cfg.TLS)}
	}
	h.host, err = libp2p.New(
		libp2p.Identity(peerKey(cfg.Seed)),
		libp2p.UserAgent("sjnode"),
		// With SO_REUSEPORT, two nodes would silently share one port.
		libp2p.Transport(tcp.NewTCPTransport, tcp.DisableReuseport()),
		libp2p.Transport(quic.NewTransport),
		libp2p.Transport(websocket.New, secure...),
		libp2p.Muxer(yamux.ID, &muxer),
		libp2p.NoListenAddrs,
		libp2p.EnableRelay(),
		libp2p.DisableMetrics(),
		libp2p.BandwidthReporter(&h.traffic),
		libp2p.DisableIdentifyAddressDiscovery(),
		// The detectors would skip a configured address because others failed.
		libp2p.IPv6BlackHoleSuccessCounter(nil),
		libp2p.UDPBlackHoleSuccessCounter(nil),
		libp2p.MultiaddrResolver(noResolver{}),
		libp2p.ConnectionGater(gater{h}),
		libp2p.ResourceManager(h.admission),
	)
	if err != nil {
		resources.Close()
		return nil, fmt.Errorf("gossip: starting libp2p: %w", err)
	}
	h.ctx, h.cancel = context.WithCancel(context.Background())
	h.closeOnce = sync.OnceValue(h.close)
	if err := h.start(cfg); err != nil {
		h.Close()
		return nil, fmt.Errorf("gossip: %w", err)
	}
	return h, nil
}

// start listens last, so that no connection meets a half-built host.
func (h *Host) start(cfg Options) error {
	identified, err := h.host.EventBus().Subscribe(new(event.EvtPeerIdentificationCompleted))
	if err != nil {
		return fmt.Errorf("watching connections: %w", err)
	}
	h.running.Go(func() { h.watchAccepted(identified) })
	h.host.Network().Notify(&network.NotifyBundle{ConnectedF: h.connected, DisconnectedF: h.disconnected})
	if h.pubsub, err = newPubSub(h); err != nil {
		return fmt.Errorf("starting gossipsub: %w", err)
	}
	if len(cfg.Listen) > 0 && !cfg.NoRelay {
		if h.relay, err = newRelay(h); err != nil {
			return fmt.Errorf("starting the relay: %w", err)
		}
	}
	// One at a time: given several, libp2p is content if any of them works.
	for _, s := range cfg.Listen {
		if needsTLS, err := ParseListen(s); err != nil {
			return err
		} else if needsTLS && cfg.TLS == nil {
			return fmt.Errorf("cannot listen on %s without a certificate: give one, or listen on /ws behind a proxy", s)
		}
		if err := h.host.Network().Listen(ma.StringCast(s)); err != nil {
			return fmt.Errorf("cannot listen on %s (free the port, or choose another address): %w", s, err)
		}
	}
	return nil
}

// ID returns the host's peer ID.
func (h *Host) ID() string { return h.host.ID().String() }

// Addrs returns the addresses that the host listens on, each ending /p2p/ID,
// with a wildcard expanded to the machine's interfaces.
func (h *Host) Addrs() []string {
	addrs, err := h.host.Network().InterfaceListenAddresses()
	if err != nil {
		addrs = h.host.Network().ListenAddresses()
	}
	var full []string
	for _, addr := range addrs {
		if !isCircuit(addr) {
			full = append(full, addr.String()+"/p2p/"+h.ID())
		}
	}
	return full
}

// Libp2p returns the underlying host, for protocols such as bitswap. It cannot
// be made to dial anything but configured peers, and its handlers' streams
// count towards their peer's rate.
func (h *Host) Libp2p() host.Host { return pacedHost{h.host, h} }

// Close drops all connections, cancels the handlers' contexts, and waits for
// every handler and callback to return. It must not be called from one.
func (h *Host) Close() error { return h.closeOnce() }

func (h *Host) close() error {
	h.mu.Lock()
	h.closed = true
	h.mu.Unlock()
	h.cancel()
	if h.relay != nil {
		_ = h.relay.Close() // it never fails
	}
	err := h.host.Close()
	h.running.Wait()
	return err
}

// enter reports whether the host is open. If so, Close will wait for a
// matching h.running.Done.
func (h *Host) enter() bool {
	h.mu.RLock()
	defer h.mu.RUnlock()
	if !h.closed {
		h.running.Add(1)
	}
	return !h.closed
}
