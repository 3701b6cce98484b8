// Package federation keeps a node in step with the other members: it reads the
// federation file, replicates their logs, cross-logs what arrives, and relays
// calls to the member that must answer them.
//
// Gossip is only the fast way. Each peer is also asked for its sizes, on connect
// and on a timer, and that alone converges.
//
// To read or write the file, begin with [Load] and [Config]. To replicate logs of your own,
// give [New] a [Ledger] and a [Transport], and call [Federation.Run].
package federation

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sjnode/sjnode/internal/wake"
	"github.com/sjnode/sjnode/tlog"
)

// Transport is the network, with peers named by ID. A *gossip.Host is one.
type Transport interface {
	SetPeers(addrs []string) error
	Peers() []string
	OnConnect(func(peer string))
	Handle(protocol string, maxRequest int, fn func(ctx context.Context, from string, request []byte) ([]byte, error))
	Call(ctx context.Context, peer, protocol string, request []byte, maxReply int) ([]byte, error)
	Subscribe(topic string, valid func(message []byte) bool, deliver func(from string, message []byte)) error
	Publish(ctx context.Context, topic string, message []byte) error
}

// Ledger is the node's own log and its audited replicas. Its owner gives it the
// members before it gives them to the Federation.
type Ledger interface {
	Own() *tlog.Log
	// Log returns a member's log, or nil.
	Log(id string) *tlog.Log
	// Apply audits an extension and advances its replica.
	Apply(*tlog.Extension) error
	// Halted returns why a log goes no further, or "".
	Halted(id string) (reason string, paused bool)
	// CrossLog logs a receipt for what the replicas have gained, if anything.
	CrossLog(context.Context) (logged bool, err error)
	// Changed returns a channel that is closed when any log next grows.
	Changed() <-chan struct{}
}

// Options are a node's own part in a federation.
type Options struct {
	Ledger    Ledger
	Transport Transport
	// Relayed, if set, reports whether the link to a peer runs through another.
	Relayed func(peer string) bool
	// NoGossip leaves replication to pulling.
	NoGossip bool
	// PullInterval is how often each peer is asked for its sizes; 0 means 2 s.
	PullInterval time.Duration
	// FollowInterval is how often a followed member is asked; 0 means 30 s.
	FollowInterval time.Duration
	Now            func() time.Time // nil means time.Now
	Logger         *slog.Logger     // nil discards
	// Unwilling, if set, returns why the node signs nothing for now, or "". It must not block.
	Unwilling func() string
	// Paused, if set, returns why the replicas must wait, or nil. It must not block.
	Paused func() error
}

// A Federation is safe for concurrent use.
type Federation struct {
	opts      Options
	ledger    Ledger
	transport Transport
	logger    *slog.Logger
	gained    wake.Signal // a replica grew
	reloaded  wake.Signal

	started time.Time
	median  atomic.Pointer[reading] // of the reachable peers' clocks
	heard   wake.Signal
	dropped atomic.Bool // most peers have retired this node

	mu      sync.Mutex
	config  *Config
	digest  string
	members map[string]*member // by log ID, this node included
	peers   map[string]*member // by peer ID, this node left out
	retired map[string]bool    // the peer IDs of retired members
}

// identity is how a member is reached. If it changes, the member starts afresh.
type identity struct {
	log     string
	peer    string // "" unless it is an active member with addresses
	url     string // "" unless it is followed
	retired string
}

func identify(m Member) identity {
	switch id := (identity{log: m.LogID(), retired: fmt.Sprint(m.Until)}); {
	case len(m.Addresses) == 0:
		id.url = m.URL
		return id
	case m.Until == nil:
		id.peer = m.peer()
		return id
	default:
		return id
	}
}

// member is what this node knows of another. It outlives a reload.
type member struct {
	identity
	until *Until
	turn  chan struct{} // held while a range of its log is being fetched
	poke  wake.Signal   // ask its node for sizes now

	// Guarded by Federation.mu.
	seen      uint64 // the largest signed head of its log that has been seen
	problem   string // why its log last failed to advance
	digest    string // of the federation file at its node
	reached   bool   // whether a followed member last answered
	unwilling bool   // its node says that it is not signing
	dropsUs   bool   // its node says that it has retired ours
	clock     *reading
	holding   *Holding // from the last exchange, unless that failed
	level     bool     // an exchange has left nothing to pull
	failing   bool     // so many have failed in a row that nobody waits for the next
	asked     uint64   // exchanges with its node begun...
	answered  uint64   // ...and the last that has ended
	ended     wake.Signal
}

// New joins the federation. A node that it does not list only follows it. Nothing
// is pulled or cross-logged until [Federation.Run].
func New(config *Config, opts Options) (*Federation, error) {
	if opts.PullInterval <= 0 {
		opts.PullInterval = 2 * time.Second
	}
	if opts.FollowInterval <= 0 {
		opts.FollowInterval = 30 * time.Second
	}
	if opts.Now == nil {
		opts.Now = time.Now
	}
	if opts.Logger == nil {
		opts.Logger = slog.New(slog.DiscardHandler)
	}
	if opts.Unwilling == nil {
		opts.Unwilling = func() string { return "" }
	}
	if opts.Paused == nil {
		opts.Paused = func() error { return nil }
	}
	f := &Federation{opts: opts, ledger: opts.Ledger, transport: opts.Transport, logger: opts.Logger, started: time.Now()}
	f.transport.Handle(statusProtocol, maxStatusRequest, f.serveStatus)
	f.transport.Handle(rangeProtocol, maxRangeRequest, f.serveRange)
	f.transport.OnConnect(f.poke)
	if !opts.NoGossip {
		if err := f.transport.Subscribe(extensionTopic, f.validAnnouncement, f.receiveAnnouncement); err != nil {
			return nil, err
		}
	}
	return f, f.Reload(config)
}

// Reload takes a new federation file. The caller must not change it afterwards.
func (f *Federation) Reload(config *Config) error {
	if err := config.Validate(); err != nil {
		return err
	}
	own := f.ledger.Own().ID()
	f.mu.Lock()
	defer f.mu.Unlock()
	members, peers := map[string]*member{}, map[string]*member{}
	var addrs []string
	f.retired = map[string]bool{}
	for _, listed := range config.Members {
		if listed.Until != nil {
			f.retired[listed.peer()] = true
		}
		m := f.members[listed.LogID()]
		if m == nil || m.identity != identify(listed) {
			m = &member{identity: identify(listed), until: listed.Until, turn: make(chan struct{}, 1)}
		}
		if members[m.log] = m; m.log != own && m.peer != "" {
			peers[m.peer] = m
			addrs = append(addrs, listed.Addresses...)
		}
	}
	f.config, f.digest, f.members, f.peers = config, config.Digest(), members, peers
	f.countDrops()
	f.reloaded.Fire()
	return f.transport.SetPeers(addrs)
}

// Config returns the federation file in force. The caller must not change it.
func (f *Federation) Config() *Config {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.config
}

func (f *Federation) member(log string) *member {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.members[log]
}

func (f *Federation) peer(id string) *member {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.peers[id]
}

// Run replicates, cross-logs and announces until ctx ends.
func (f *Federation) Run(ctx context.Context) {
	var wg sync.WaitGroup
	defer wg.Wait()
	if own := f.member(f.ledger.Own().ID()); own != nil && own.until == nil {
		wg.Go(func() { f.crossLog(ctx) })
		if !f.opts.NoGossip {
			wg.Go(func() { f.announce(ctx) })
		}
	}
	following := map[*member]context.CancelFunc{}
	for {
		f.mu.Lock()
		reloaded, members := f.reloaded.Next(), f.members
		f.mu.Unlock()
		for m, stop := range following {
			if members[m.log] != m {
				stop()
				delete(following, m)
			}
		}
		for _, m := range members {
			follow := f.followPeer
			if m.url != "" {
				follow = f.followHTTP
			}
			if following[m] == nil && m.peer+m.url != "" && m.log != f.ledger.Own().ID() {
				ctx, stop := context.WithCancel(ctx)
				following[m] = stop
				wg.Go(func() { follow(ctx, m) })
			}
		}
		if !wake.Sleep(ctx, wake.Never, reloaded) {
			return
		}
	}
}

// crossLogInterval batches receipts under load. An idle node gives the first
// one at once.
const crossLogInterval = 250 * time.Millisecond

// crossLogPause is longer beyond four members, so that all together write about 16 cross-logs a
// second. Every member stores each, and each names every log that has grown.
func crossLogPause(members int) time.Duration {
	return min(max(crossLogInterval*time.Duration(members)/4, crossLogInterval), 10*time.Second)
}

func (f *Federation) crossLog(ctx context.Context) {
	var warned time.Time
	for ctx.Err() == nil {
		gained, began := f.gained.Next(), time.Now()
		logged, err := f.ledger.CrossLog(ctx)
		switch {
		case err != nil && ctx.Err() == nil:
			if halt, _ := f.ledger.Halted(f.ledger.Own().ID()); halt != "" {
				f.logger.Error("this node signs no more", "reason", halt)
				return
			}
			if f.opts.Unwilling() != "" { // which its administrator has been told
				wake.Sleep(ctx, 4*crossLogInterval, nil)
				continue
			}
			if time.Since(warned) > time.Hour { // a fast clock can keep it from signing for days
				f.logger.Warn("cannot cross-log", "error", err)
				warned = time.Now()
			}
			wake.Sleep(ctx, 20*crossLogInterval, nil)
		case logged:
			wake.Sleep(ctx, crossLogPause(len(f.Config().Members))-time.Since(began), nil)
		default:
			wake.Sleep(ctx, wake.Never, gained)
		}
	}
}
