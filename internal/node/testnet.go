package node

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/gossip"
	"github.com/sjnode/sjnode/internal/httpjson"
	"github.com/sjnode/sjnode/internal/live"
	"github.com/sjnode/sjnode/internal/wire"
)

// controls are how a testnet splits its nodes and moves their clocks. A node has them only if its log
// key was made for that, so no file, setting or call can give them to another.
type controls struct {
	dir   string // the testnet's
	clock live.Clock

	mu         sync.Mutex // so that older conditions never replace newer
	conditions live.Conditions
}

// joinTestnet gives a testnet's node its controls, and does nothing to any other.
func (n *Node) joinTestnet() error {
	if !live.Marks(n.key) {
		return nil
	}
	if setting := n.config.exposed(); setting != "" {
		return fmt.Errorf(`%s is a testnet's node, whose clock and links can be tampered with, so it listens only on loopback; change %s, or create a real node with "sjnode init"`, n.dir, setting)
	}
	n.controls = &controls{dir: filepath.Dir(n.config.path(n.dir, n.config.Federation))}
	return n.controls.read()
}

// exposed names a setting by which the node would listen beyond loopback, or returns "".
func (c *config) exposed() string {
	loopback := func(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }
	if host, _, _ := net.SplitHostPort(c.HTTP.Listen); !loopback(host) {
		return "http.listen"
	}
	for _, addr := range c.P2P.Listen {
		if parts := strings.Split(addr, "/"); len(parts) < 3 || !loopback(parts[2]) {
			return "p2p.listen"
		}
	}
	return ""
}

func (c *controls) read() error {
	conditions, err := live.Read(c.dir)
	if err == nil {
		c.conditions = conditions
		c.clock.Set(conditions.Steps)
	}
	return err
}

func peerOf(m federation.Member) (id string) {
	if len(m.Addresses) > 0 {
		id, _ = gossip.ParseAddr(m.Addresses[0])
	}
	return id
}

// split blocks the members across the partition, and no others. A block is by peer ID, so it
// holds for circuits too, and for every protocol.
func (n *Node) split(members *federation.Config) {
	self, _ := members.MemberByLog(n.LogID())
	for _, m := range members.Members {
		if peer := peerOf(m); peer != "" && m.Key != self.Key {
			n.host.SetBlocked(peer, n.controls.conditions.Apart(self.Name, m.Name))
		}
	}
}

func (n *Node) applyConditions(context.Context) error {
	n.controls.mu.Lock()
	defer n.controls.mu.Unlock()
	err := n.controls.read()
	if err == nil {
		n.split(n.core.Federation.Config())
	}
	return err
}

// addTestnetRoutes adds none to a production node's.
func (n *Node) addTestnetRoutes(routes httpjson.Routes) httpjson.Routes {
	if n.controls == nil {
		return routes
	}
	for route, do := range map[string]func(context.Context) error{
		live.Look: func(context.Context) error { return nil }, live.Apply: n.applyConditions, live.Settle: n.core.Settle,
	} {
		routes["POST "+route] = func(_ http.ResponseWriter, r *http.Request) (any, error) {
			if err := do(r.Context()); err != nil {
				return nil, wire.Refuse(wire.CodeUnavailable, "%v", err)
			}
			return n.view(), nil
		}
	}
	return routes
}

func (n *Node) view() live.View {
	v, peers := live.View{Reaches: []string{}, Sizes: map[string]uint64{}}, n.host.Peers()
	for _, m := range n.core.Federation.Status() {
		if v.Sizes[m.Name] = m.Size; slices.Contains(peers, peerOf(m.Member)) {
			v.Reaches = append(v.Reaches, m.Name)
		}
		if m.Until != nil {
			v.Retired = append(v.Retired, m.Name)
		}
	}
	return v
}
