package blockstore

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	bsmsg "github.com/ipfs/boxo/bitswap/message"
	bsnetwork "github.com/ipfs/boxo/bitswap/network"
	"github.com/ipfs/boxo/bitswap/network/bsnet"
	"github.com/ipfs/boxo/bitswap/server"
	blocks "github.com/ipfs/go-block-format"
	"github.com/ipfs/go-cid"
	ipld "github.com/ipfs/go-ipld-format"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
)

// Limits of the bitswap server.
const (
	sendWorkers       = 16
	readWorkers       = 16
	targetMessageSize = 256 << 10 // small blocks share a message up to this
	bytesInFlight     = 4 << 20   // to one peer
	queuedWants       = 4096      // from one peer; it must ask again for more
)

var errClosed = errors.New("blockstore: the exchange is closed")

// An Exchange serves a [Public] store to any peer over bitswap, and fetches
// files into it. It never dials, and does no content routing.
type Exchange struct {
	host   host.Host
	public *Public
	log    *slog.Logger
	net    bsnetwork.BitSwapNetwork
	server *server.Server

	// patience is the unit of every wait for a peer. Tests change it.
	patience time.Duration

	withheld func() bool // may be nil

	ctx       context.Context // ends at Close, and forbids dialling
	cancel    context.CancelFunc
	running   sync.WaitGroup
	closeOnce sync.Once

	mu      sync.Mutex
	closed  bool
	waiting map[want][]*session
	lines   map[peer.ID]*line   // to connected peers that have been asked for something
	conduct map[peer.ID]conduct // of connected peers that have let us down
}

// ExchangeOptions are all optional.
type ExchangeOptions struct {
	// Withhold, if set, has the exchange serve nothing whenever it returns true. It must not block.
	Withhold func() bool
	Logger   *slog.Logger // nil discards
}

// NewExchange starts an exchange on h, which may have only one. It works with
// peers that connect before or after.
func NewExchange(h host.Host, p *Public, opts ExchangeOptions) (*Exchange, error) {
	for _, id := range h.Mux().Protocols() {
		if id == askProtocol || id == bsnet.ProtocolBitswap {
			return nil, errors.New("blockstore: the host already runs bitswap: close its exchange first")
		}
	}
	logger := opts.Logger
	if logger == nil {
		logger = slog.New(slog.DiscardHandler)
	}
	e := &Exchange{
		host:     h,
		public:   p,
		log:      logger,
		net:      bsnet.NewFromIpfsHost(h, bsnet.SupportedProtocols([]protocol.ID{bsnet.ProtocolBitswap})),
		patience: defaultPatience,
		withheld: opts.Withhold,
		waiting:  make(map[want][]*session),
		lines:    make(map[peer.ID]*line),
		conduct:  make(map[peer.ID]conduct),
	}
	e.ctx, e.cancel = context.WithCancel(network.WithNoDial(context.Background(), "the exchange never dials"))
	store := servedBlocks{p, logger}
	e.server = server.New(e.ctx, e.net, store,
		// The store holds nothing else, but the filter also keeps wants for
		// absent blocks from being remembered.
		server.WithPeerBlockRequestFilter(func(_ peer.ID, c cid.Cid) bool {
			_, ok := store.locate(c)
			return ok && e.serving()
		}),
		server.TaskWorkerCount(sendWorkers),
		server.EngineBlockstoreWorkerCount(readWorkers),
		server.WithTargetMessageSize(targetMessageSize),
		server.MaxOutstandingBytesPerPeer(bytesInFlight),
		server.MaxQueuedWantlistEntriesPerPeer(queuedWants),
	)
	e.net.Start(receiver{e})
	h.SetStreamHandler(askProtocol, e.handleAsk)
	return e, nil
}

func (e *Exchange) serving() bool { return e.withheld == nil || !e.withheld() }

// Close stops serving, fails any Fetch, and waits for them. The host and the
// store stay open.
func (e *Exchange) Close() error {
	e.closeOnce.Do(func() {
		e.mu.Lock()
		e.closed = true
		e.mu.Unlock()
		e.cancel()
		e.host.RemoveStreamHandler(askProtocol)
		e.host.RemoveStreamHandler(bsnet.ProtocolBitswap)
		e.net.Stop()
		e.running.Wait()
		e.server.Close()
	})
	return nil
}

// enter reports whether the exchange is open. If so, Close will wait for a
// matching e.running.Done.
func (e *Exchange) enter() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	if !e.closed {
		e.running.Add(1)
	}
	return !e.closed
}

// receiver hands wants to the server, and blocks to the sessions.
type receiver struct{ *Exchange }

func (r receiver) ReceiveMessage(_ context.Context, from peer.ID, m bsmsg.BitSwapMessage) {
	if !r.enter() {
		return
	}
	defer r.running.Done()
	// Decoding computed each block's CID from its bytes.
	for _, b := range m.Blocks() {
		r.deliver(from, b.Cid(), b.RawData(), true)
	}
	for _, c := range m.DontHaves() {
		r.deliver(from, c, nil, false)
	}
	if len(m.Wantlist()) > 0 {
		r.server.ReceiveMessage(r.ctx, from, m)
	}
}

func (r receiver) ReceiveError(err error) { r.log.Debug("bitswap stream failed", "err", err) }

func (r receiver) PeerConnected(id peer.ID) { r.server.PeerConnected(id) }

func (r receiver) PeerDisconnected(id peer.ID) {
	r.server.PeerDisconnected(id)
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.conduct, id)
	delete(r.lines, id)
}

// servedBlocks is the read-only view of a Public that bitswap gets.
type servedBlocks struct {
	public *Public
	log    *slog.Logger
}

func (s servedBlocks) locate(c cid.Cid) (extent, bool) {
	b, ok := parseCID(c)
	if !ok {
		return extent{}, false
	}
	return s.public.locate(b)
}

func (s servedBlocks) Has(_ context.Context, c cid.Cid) (bool, error) {
	_, ok := s.locate(c)
	return ok, nil
}

func (s servedBlocks) GetSize(_ context.Context, c cid.Cid) (int, error) {
	at, ok := s.locate(c)
	if !ok {
		return -1, ipld.ErrNotFound{Cid: c}
	}
	// The server uses sizes only to schedule, and takes zero to mean absent,
	// which would hide the empty file.
	return max(at.size, 1), nil
}

func (s servedBlocks) Get(_ context.Context, c cid.Cid) (blocks.Block, error) {
	if b, ok := parseCID(c); ok {
		data, err := s.public.block(b)
		if err == nil {
			return blocks.NewBlockWithCid(data, c)
		}
		if !errors.Is(err, ErrNotFound) {
			s.log.Error("cannot serve a public block", "err", err)
		}
	}
	return nil, ipld.ErrNotFound{Cid: c}
}

func (servedBlocks) Put(context.Context, blocks.Block) error       { return errors.ErrUnsupported }
func (servedBlocks) PutMany(context.Context, []blocks.Block) error { return errors.ErrUnsupported }
func (servedBlocks) DeleteBlock(context.Context, cid.Cid) error    { return errors.ErrUnsupported }
func (servedBlocks) AllKeysChan(context.Context) (<-chan cid.Cid, error) {
	return nil, errors.ErrUnsupported
}
