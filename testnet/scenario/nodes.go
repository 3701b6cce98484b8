package scenario

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"testing/synctest"
	"time"

	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/gossip"
	"github.com/sjnode/sjnode/internal/agenttest"
	"github.com/sjnode/sjnode/internal/alarm"
	"github.com/sjnode/sjnode/internal/chance"
	"github.com/sjnode/sjnode/internal/core"
	"github.com/sjnode/sjnode/internal/identity"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/simnet"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	// gossipDelay is longer than the agents of one step take, so that what each sees of other
	// nodes does not depend on which goroutine ran first. Calls take no time.
	gossipDelay = 400 * time.Millisecond
	// pullInterval is long, since no gossip is lost and every new connection causes a pull.
	pullInterval = 6 * time.Hour
	maxSettling  = 5 * time.Minute
	// retryWait outlasts the pauses of workers that a rebuild has turned away, and ends clear of a whole minute.
	retryWait = 30 * time.Second
)

// A node outlives its runs.
type node struct {
	*core.Core // nil while it is down
	name       string
	key        *wire.Key
	log, peer  string
	skew       atomic.Int64
	retired    bool
	dishonest  *dishonestHost

	state, record kv.Store
	disk          *simnet.Disk
	chance        *chance.Source
	port          *simnet.Port

	cursor string // in its feed of claims
}

// serving reports whether agents would use it.
func (n *node) serving() bool { return n.Core != nil && !n.retired && n.Ledger.Err() == nil }

func (w *world) node(name string) *node {
	if i := slices.IndexFunc(w.nodes, func(n *node) bool { return n.name == name }); i >= 0 {
		return w.nodes[i]
	}
	return nil
}

// addNodes lists new members in everyone's federation file, and starts them.
func (w *world) addNodes(names ...string) error {
	members, first := slices.Clone(w.config.Members), len(w.nodes)
	for _, name := range names {
		key := agenttest.Key(fmt.Sprint("node ", w.seed, " ", name)).Telling(w.verifier)
		n := &node{
			name: name, key: key, log: wire.LogID(key.Public()), peer: gossip.PeerID(key.Derive("peer")),
			state: kv.NewMemory(), record: kv.NewMemory(), disk: new(simnet.Disk), chance: chance.Seeded(fmt.Sprint(w.seed, " ", name)),
		}
		if i := slices.IndexFunc(w.Dishonest, func(d dishonestHost) bool { return d.Node == name }); i >= 0 {
			n.dishonest = &w.Dishonest[i]
		}
		if err := ledger.Create(n.state, key); err != nil {
			return err
		}
		w.nodes = append(w.nodes, n)
		members = append(members, federation.Member{Name: name, Key: key.Public(), Addresses: []string{"/p2p/" + n.peer}, Invitations: new(federation.NoCap)})
	}
	if err := w.reload(members); err != nil {
		return err
	}
	return w.start(w.nodes[first:]...)
}

func (w *world) reload(members []federation.Member) error {
	w.config = &federation.Config{Rules: w.rules(), Members: members}
	for _, n := range w.nodes {
		if n.Core != nil {
			if err := n.Reload(w.config); err != nil {
				return fmt.Errorf("node %s: %w", n.name, err)
			}
		}
	}
	return nil
}

// everyDomain stands in for DNS: each agent's key is published at its organization's domain.
type everyDomain struct{ identity.Resolver }

func (everyDomain) Domain(_ context.Context, domain, _ string) (string, error) { return domain, nil }

func (w *world) start(nodes ...*node) (err error) {
	for _, n := range nodes {
		n.port = w.net.Open(n.peer, n.disk)
		public, sealed := n.disk.Stores(nil)
		parts := core.Parts{
			Key: n.key, Role: core.Member, Federation: w.config, State: n.state, Record: n.record, Public: public, Sealed: sealed,
			Transport: n.port, Fetch: public.Fetch(n.port), Resolver: everyDomain{}, PullInterval: pullInterval,
			Now:    func() time.Time { return time.Now().Add(time.Duration(n.skew.Load())) },
			Logger: w.logger.With("node", n.name), Alarms: alarm.NewBoard(slog.New(slog.DiscardHandler)), Chance: n.chance, Verifier: w.verifier,
		}
		if n.dishonest != nil {
			parts.Withholds = func(bundle, operator string) bool { return w.withholds(n.dishonest, bundle, operator) }
		}
		if n.Core, err = core.New(parts); err != nil {
			n.port.Close()
			return fmt.Errorf("starting node %s: %w", n.name, err)
		}
	}
	synctest.Wait()
	w.net.Change(func() {})
	return nil
}

// withholds is called only while an agent waits for its answer, so nothing that it reads is changing.
func (w *world) withholds(host *dishonestHost, bundle, operator string) bool {
	s := w.byBundle[bundle]
	return s != nil && host.favours(s.author) && w.now-s.submitted < host.Patience.Duration && !host.favours(w.byID[operator])
}

func (d *dishonestHost) favours(p *person) bool {
	return d != nil && slices.Contains(d.Favours, p.group.Name)
}

func (w *world) stop(nodes ...*node) {
	for _, n := range nodes {
		if n.Core != nil {
			n.port.Close()
			n.Close()
			n.Core = nil
		}
	}
}

// settle lets time pass until no log has grown for longer than any node pauses between two entries.
func (w *world) settle() {
	pause := time.Second + time.Duration(len(w.nodes))*100*time.Millisecond
	for before, waited := uint64(0), time.Duration(0); waited < maxSettling; waited += pause {
		synctest.Wait()
		size := uint64(1)
		for _, n := range w.nodes {
			if n.Core != nil {
				for _, log := range n.Ledger.Logs() {
					size += log.Size()
				}
			}
		}
		if size == before {
			return
		}
		before = size
		time.Sleep(pause)
	}
}

// pull has every node ask its peers for what it lacks, once a clock has been wrong. A node refuses entries
// that are stamped ahead of it, and its own timer would fetch them just before a step or just after, by chance.
func (w *world) pull() {
	if !w.skewed {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), maxSettling)
	defer cancel()
	for _, n := range w.nodes {
		if n.Core != nil {
			n.Federation.Sync(ctx)
		}
	}
	w.settle()
}

// observer returns the node whose record the tables show, or nil if none is serving.
func (w *world) observer() *node {
	if i := slices.IndexFunc(w.nodes, (*node).serving); i >= 0 {
		return w.nodes[i]
	}
	return nil
}
