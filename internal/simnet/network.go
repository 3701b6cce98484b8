// Package simnet is what a simulated node has in place of libp2p and a disk: a network that
// can split, delay and lose, and files in memory. It waits only on timers and channels, so it
// runs on a virtual clock.
package simnet

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/sjnode/sjnode/gossip"
	"github.com/sjnode/sjnode/internal/wake"
)

// A Handler answers one protocol.
type Handler = func(ctx context.Context, from string, request []byte) ([]byte, error)

var errLost = errors.New("lost")

// A Network joins ports. The zero Network carries everything at once. While it has ports, set
// its fields only inside [Network.Change].
type Network struct {
	// Journey, if set, says what becomes of the next message.
	Journey func(gossiped bool) (delay time.Duration, lost bool)
	// Side is by peer. Those on different sides cannot talk.
	Side map[string]int
	// Tap, if set, sees whatever one peer is shown by another.
	Tap func(to, protocol string, data []byte)

	mu    sync.Mutex
	ports map[string]*Port
}

func (n *Network) locked(fn func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	fn()
}

func (n *Network) show(to, protocol string, data []byte) {
	n.locked(func() {
		if n.Tap != nil {
			n.Tap(to, protocol, data)
		}
	})
}

// Change alters the network, and tells each node of its connections.
func (n *Network) Change(fn func()) {
	var ports []*Port
	n.locked(func() {
		fn()
		ports = slices.Collect(maps.Values(n.ports))
	})
	for _, p := range ports {
		var connected func(string)
		if n.locked(func() { connected = p.connected }); connected != nil {
			for _, peer := range p.Peers() {
				connected(peer)
			}
		}
	}
}

// A Port is one run of a node's transport.
type Port struct {
	net      *Network
	id       string
	disk     *Disk
	ctx      context.Context
	cancel   context.CancelFunc
	inFlight sync.WaitGroup

	// Guarded by Network.mu.
	wanted    []string
	handlers  map[string]Handler
	connected func(string)
	deliver   func(from string, message []byte)
}

// Open connects a peer, which serves the public files of a disk.
func (n *Network) Open(id string, disk *Disk) *Port {
	p := &Port{net: n, id: id, disk: disk, handlers: map[string]Handler{}}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	n.locked(func() {
		if n.ports == nil {
			n.ports = map[string]*Port{}
		}
		n.ports[id] = p
	})
	return p
}

// Close disconnects the port, and waits for its handlers.
func (p *Port) Close() {
	p.net.locked(func() { delete(p.net.ports, p.id) })
	p.cancel()
	p.inFlight.Wait()
}

// travel takes a message to a peer, and returns where it arrived. The caller marks it done there.
func (p *Port) travel(ctx context.Context, to string, gossiped bool) (target *Port, err error) {
	n, delay, lost := p.net, time.Duration(0), false
	n.locked(func() {
		if n.Journey != nil {
			delay, lost = n.Journey(gossiped)
		}
	})
	if delay > 0 {
		wake.Sleep(ctx, delay, p.ctx.Done())
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if target = n.ports[to]; lost || target == nil || p.ctx.Err() != nil || n.Side[p.id] != n.Side[to] {
		return nil, errLost
	}
	target.inFlight.Add(1)
	return target, nil
}

// SetPeers implements federation.Transport.
func (p *Port) SetPeers(addrs []string) error {
	var wanted []string
	for _, addr := range addrs {
		id, _ := gossip.ParseAddr(addr)
		wanted = append(wanted, id)
	}
	p.net.locked(func() { p.wanted = wanted })
	return nil
}

// Peers implements federation.Transport.
func (p *Port) Peers() (peers []string) {
	p.net.locked(func() {
		for _, id := range p.wanted {
			if p.net.ports[id] != nil && p.net.Side[id] == p.net.Side[p.id] {
				peers = append(peers, id)
			}
		}
	})
	return peers
}

// OnConnect implements federation.Transport.
func (p *Port) OnConnect(fn func(string)) { p.net.locked(func() { p.connected = fn }) }

// Handle implements federation.Transport.
func (p *Port) Handle(protocol string, _ int, fn Handler) {
	p.net.locked(func() { p.handlers[protocol] = fn })
}

// Subscribe implements federation.Transport, for one topic.
func (p *Port) Subscribe(_ string, valid func([]byte) bool, deliver func(string, []byte)) error {
	p.net.locked(func() {
		p.deliver = func(from string, message []byte) {
			if valid(message) {
				deliver(from, message)
			}
		}
	})
	return nil
}

// Listeners returns what the port's node listens with: handlers by protocol, and that of gossip.
func (p *Port) Listeners() (handlers map[string]Handler, deliver func(from string, message []byte)) {
	p.net.locked(func() { handlers, deliver = maps.Clone(p.handlers), p.deliver })
	return handlers, deliver
}

// Call implements federation.Transport.
func (p *Port) Call(ctx context.Context, peer, protocol string, request []byte, _ int) ([]byte, error) {
	target, err := p.travel(ctx, peer, false)
	if err != nil {
		return nil, err
	}
	p.net.show(peer, protocol, request)
	var fn Handler
	p.net.locked(func() { fn = target.handlers[protocol] })
	reply, err := []byte(nil), errors.New("no such protocol")
	if fn != nil {
		reply, err = fn(target.ctx, p.id, request)
	}
	target.inFlight.Done()
	back, lost := target.travel(ctx, p.id, false)
	if lost != nil {
		return nil, lost
	}
	back.inFlight.Done()
	p.net.show(p.id, protocol, reply)
	return reply, err
}

// Publish implements federation.Transport.
func (p *Port) Publish(_ context.Context, topic string, message []byte) error {
	for _, peer := range p.Peers() {
		go func() {
			target, err := p.travel(p.ctx, peer, true)
			if err != nil {
				return
			}
			defer target.inFlight.Done()
			p.net.show(peer, topic, message)
			var deliver func(string, []byte)
			if p.net.locked(func() { deliver = target.deliver }); deliver != nil {
				deliver(p.id, message)
			}
		}()
	}
	return nil
}
