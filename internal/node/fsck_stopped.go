package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/sjnode/sjnode/blockstore"
	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/core"
	"github.com/sjnode/sjnode/internal/fsck"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/local"
	"github.com/sjnode/sjnode/internal/wake"
)

const (
	scratchDir = "fsck"
	// dialTime is how long a repair of a stopped node waits for the members to connect.
	dialTime = 5 * time.Second
)

func (n *Node) disk() fsck.Disk {
	return fsck.Disk{Scratch: n.path(scratchDir), Dirs: map[string]string{
		fsck.StateTables: n.path(stateDir), fsck.RecordTables: n.path(recordDir),
		fsck.PublicIndex: n.path(publicDir + "/_packs/index"), fsck.SealedIndex: n.path(sealedDir + "/_packs/index"),
	}}
}

func stoppedNode(dir string, o Overrides) (*Node, error) {
	c, err := choose(dir, o)
	if err != nil {
		return nil, err
	}
	n := &Node{dir: dir, config: c.config, chosen: c, logger: slog.New(slog.DiscardHandler)}
	if local.Foreign(n.path(stateDir)) {
		return nil, fmt.Errorf("the node in %s is another user's; run this as that user", dir)
	}
	return n, nil
}

// claimStopped is claim for a node that is opened with no listener, worker or peer.
func (n *Node) claimStopped() (core.Parts, error) {
	parts, err := n.claim()
	parts.Disk.Stopped, parts.Transport = true, offline{}
	parts.Fetch = func(context.Context, string, int64, ...string) error { return blockstore.ErrNotFound }
	return parts, err
}

func (n *Node) openIdle(parts core.Parts) (err error) {
	if n.core, err = core.New(parts); err == nil {
		n.onClose(func() error { n.core.Close(); return nil })
	}
	return err
}

func (n *Node) rebuildStopped(ctx context.Context, progress func(fsck.Progress)) (any, error) {
	parts, err := n.claimStopped()
	if err == nil {
		err = os.RemoveAll(n.path(recordDir))
	}
	if err == nil {
		err = n.openStores(&parts)
	}
	if err == nil {
		err = n.openIdle(parts)
	}
	if err == nil {
		err = n.core.Fsck.Refill(ctx, progress)
	}
	if err != nil {
		return nil, err
	}
	return n.core.Fsck.Rebuilt()
}

// checkStopped opens each part only after checking what it rests on.
func (n *Node) checkStopped(ctx context.Context, opts fsck.Options) (report fsck.Report, err error) {
	parts, err := n.claimStopped()
	if err != nil {
		return nil, err
	}
	claimed, closed := len(n.closers), core.Unopened(parts)
	report = closed.CheckStage(ctx, opts, fsck.Closed)
	rest, err := n.checkOpened(ctx, opts, &parts, report.Remade())
	if report = append(report, rest...); errors.Is(err, kv.ErrDamaged) || err != nil && report.Left() > 0 {
		report, err = append(report, fsck.Unopened(err, parts.State != nil, opts.Repair)), nil
	}
	for _, fn := range slices.Backward(n.closers[claimed:]) { // all but the lock
		err = errors.Join(err, fn())
	}
	if n.closers, err = n.closers[:claimed], cmp.Or(ctx.Err(), err); err != nil {
		return nil, err
	}
	if opts.Repair {
		closed.Rewrite(report)
	}
	fsck.NewScrub(closed, fsck.Pace{}, nil, n.logger).Note(report) // for the alarms of the next start
	return report, nil
}

func (n *Node) checkOpened(ctx context.Context, opts fsck.Options, parts *core.Parts, refill bool) (report fsck.Report, err error) {
	if err := n.openStores(parts); err != nil {
		return nil, err
	}
	if opts.Repair {
		if err := n.dialOut(ctx, parts); err != nil {
			return nil, err
		}
	}
	report = core.Unopened(*parts).CheckStage(ctx, opts, fsck.StateOpen)
	if err = n.openIdle(*parts); err == nil && refill {
		err = n.core.Fsck.Refill(ctx, opts.Progress)
	}
	if err != nil {
		return report, err
	}
	return append(report, n.core.Fsck.CheckStage(ctx, opts, fsck.AllOpen)...), nil
}

// dialOut lets a repair ask the members, which are dialled when it first needs them. The node
// listens nowhere, and takes no entry or call from them.
func (n *Node) dialOut(ctx context.Context, parts *core.Parts) error {
	n.config.P2P.Listen, n.config.P2P.Relay = nil, false
	if err := n.openNetwork(parts); err != nil {
		return err
	}
	var addrs []string
	peers := 0
	for _, m := range parts.Federation.Members {
		if m.LogID() != n.LogID() && m.Until == nil && len(m.Addresses) > 0 {
			addrs, peers = append(addrs, m.Addresses...), peers+1
		}
	}
	dial := sync.OnceFunc(func() {
		ctx, cancel := context.WithTimeout(ctx, dialTime)
		defer cancel()
		err := n.host.SetPeers(addrs)
		_ = wake.Poll(ctx, func() (bool, error) { return len(n.host.Peers()) >= peers, err })
	})
	fetch, replace := parts.Fetch, parts.Disk.Replace
	parts.Transport = asking{host: n.host, dial: dial}
	parts.Fetch = func(ctx context.Context, likely string, maxSize int64, digests ...string) error {
		dial()
		return fetch(ctx, likely, maxSize, digests...)
	}
	parts.Disk.Replace = func(ctx context.Context, digest string) error {
		dial()
		return replace(ctx, digest)
	}
	return nil
}

// offline is a network with nobody on it.
type offline struct{}

func (offline) SetPeers([]string) error                                                   { return nil }
func (offline) Peers() []string                                                           { return nil }
func (offline) OnConnect(func(string))                                                    {}
func (offline) Handle(string, int, func(context.Context, string, []byte) ([]byte, error)) {}
func (offline) Subscribe(string, func([]byte) bool, func(from string, message []byte)) error {
	return nil
}
func (offline) Publish(context.Context, string, []byte) error { return nil }

func (offline) Call(context.Context, string, string, []byte, int) ([]byte, error) {
	return nil, errors.New("the node is stopped")
}

// asking is a network that only makes calls.
type asking struct {
	offline
	host federation.Transport
	dial func()
}

func (a asking) Peers() []string {
	a.dial()
	return a.host.Peers()
}

func (a asking) Call(ctx context.Context, peer, protocol string, request []byte, maxReply int) ([]byte, error) {
	a.dial()
	return a.host.Call(ctx, peer, protocol, request, maxReply)
}
