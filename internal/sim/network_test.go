package sim

import (
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/sjnode/sjnode/gossip"
	"github.com/sjnode/sjnode/internal/wake"
)

type handler = func(ctx context.Context, from string, request []byte) ([]byte, error)

// network carries each message after a random delay, so they overtake one another.
type network struct {
	mu     sync.Mutex
	random *rand.Rand
	ports  map[string]*port
	side   map[string]int // peers on different sides cannot talk
	loss   float64
	// tap, if set, sees whatever one peer is shown by another.
	tap func(to, protocol string, data []byte)
}

func (n *network) show(to, protocol string, data []byte) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.tap != nil {
		n.tap(to, protocol, data)
	}
}

// port is one run of a node's transport.
type port struct {
	net      *network
	id       string
	ctx      context.Context
	cancel   context.CancelFunc
	inFlight sync.WaitGroup

	// Guarded by network.mu.
	wanted    []string
	handlers  map[string]handler
	connected func(string)
	deliver   func(from string, message []byte)
	files     *memFiles
}

func (n *network) open(id string) *port {
	p := &port{net: n, id: id, handlers: map[string]handler{}}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	n.mu.Lock()
	defer n.mu.Unlock()
	n.ports[id] = p
	return p
}

func (p *port) close() {
	p.net.mu.Lock()
	delete(p.net.ports, p.id)
	p.net.mu.Unlock()
	p.cancel()
	p.inFlight.Wait()
}

// change alters the network, and tells the nodes of their connections.
func (n *network) change(fn func()) {
	n.mu.Lock()
	fn()
	ports := slices.Collect(maps.Values(n.ports))
	n.mu.Unlock()
	for _, p := range ports {
		n.mu.Lock()
		connected := p.connected
		n.mu.Unlock()
		for _, peer := range p.Peers() {
			if connected != nil {
				connected(peer)
			}
		}
	}
}

// travel takes a message from one peer to another, and returns where it arrived.
// The caller marks it done there.
func (n *network) travel(ctx context.Context, from *port, to string) (*port, error) {
	n.mu.Lock()
	delay, lost := time.Duration(n.random.ExpFloat64()*float64(40*time.Millisecond)), n.random.Float64() < n.loss
	n.mu.Unlock()
	if !wake.Sleep(ctx, delay, from.ctx.Done()) {
		return nil, ctx.Err()
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	target := n.ports[to]
	if lost || target == nil || from.ctx.Err() != nil || n.side[from.id] != n.side[to] {
		return nil, errors.New("lost")
	}
	target.inFlight.Add(1)
	return target, nil
}

func (p *port) set(fn func()) {
	p.net.mu.Lock()
	defer p.net.mu.Unlock()
	fn()
}

func (p *port) SetPeers(addrs []string) error {
	var wanted []string
	for _, addr := range addrs {
		id, _ := gossip.ParseAddr(addr)
		wanted = append(wanted, id)
	}
	p.set(func() { p.wanted = wanted })
	return nil
}

func (p *port) Peers() (peers []string) {
	p.set(func() {
		for _, id := range p.wanted {
			if p.net.ports[id] != nil && p.net.side[id] == p.net.side[p.id] {
				peers = append(peers, id)
			}
		}
	})
	return peers
}

func (p *port) OnConnect(fn func(string)) { p.set(func() { p.connected = fn }) }

func (p *port) Handle(protocol string, _ int, fn handler) {
	p.set(func() { p.handlers[protocol] = fn })
}

func (p *port) Subscribe(_ string, valid func([]byte) bool, deliver func(string, []byte)) error {
	p.set(func() {
		p.deliver = func(from string, message []byte) {
			if valid(message) {
				deliver(from, message)
			}
		}
	})
	return nil
}

func (p *port) Call(ctx context.Context, peer, protocol string, request []byte, _ int) ([]byte, error) {
	target, err := p.net.travel(ctx, p, peer)
	if err != nil {
		return nil, err
	}
	p.net.show(peer, protocol, request)
	var fn handler
	target.set(func() { fn = target.handlers[protocol] })
	reply, err := []byte(nil), errors.New("no such protocol")
	if fn != nil {
		reply, err = fn(target.ctx, p.id, request)
	}
	target.inFlight.Done()
	back, lost := p.net.travel(ctx, target, p.id)
	if lost != nil {
		return nil, lost
	}
	back.inFlight.Done()
	p.net.show(p.id, protocol, reply)
	return reply, err
}

func (p *port) Publish(_ context.Context, topic string, message []byte) error {
	for _, peer := range p.Peers() {
		go func() {
			target, err := p.net.travel(p.ctx, p, peer)
			if err != nil {
				return
			}
			defer target.inFlight.Done()
			p.net.show(peer, topic, message)
			var deliver func(string, []byte)
			if target.set(func() { deliver = target.deliver }); deliver != nil {
				deliver(p.id, message)
			}
		}()
	}
	return nil
}
