package bench

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/testnet"
)

// A network is some of a testnet's nodes, which start and stop together.
type network struct {
	*run
	*testnet.Testnet
	stop func()
}

// rules lift the quotas that one operator would soon meet. Each is still counted and checked.
func rules(screens int) federation.Rules {
	const plenty = 1_000_000_000
	r := federation.DefaultRules()
	r.Screens, r.SeedBundles, r.DailyBundles, r.DailyAttestations, r.HandBacks = screens, plenty, plenty, plenty, plenty
	r.Qualification = federation.QualificationOff // or a verifier that found no work would be timed on test items
	return r
}

func (r *run) create(nodes, screens int) (*network, error) {
	dir, err := os.MkdirTemp(r.dir, "")
	if err != nil {
		return nil, err
	}
	t, err := testnet.Create(dir, testnet.CreateOptions{Nodes: nodes, Rules: new(rules(screens))})
	return &network{run: r, Testnet: t}, err
}

func (r *run) start(ctx context.Context, nodes, screens int) (*network, error) {
	n, err := r.create(nodes, screens)
	if err != nil {
		return nil, err
	}
	return n, n.up(ctx)
}

// only returns one node, to be started by itself.
func (n *network) only(i int) (*network, error) {
	dir, err := os.MkdirTemp(n.dir, "")
	return &network{run: n.run, Testnet: &testnet.Testnet{Dir: dir, Federation: n.Federation, Nodes: slices.Clone(n.Nodes[i : i+1])}}, err
}

// up returns once the nodes are serving, and connected. If it fails, none is left running.
func (n *network) up(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	ready, ended := make(chan struct{}), make(chan error, 1)
	go func() {
		ended <- n.Up(ctx, testnet.UpOptions{
			Binary: n.Binary, Empty: true, Ready: func() { close(ready) }, Exited: func(_ testnet.Node, err error) { n.say("%v", err) },
		})
	}()
	select {
	case <-ready:
		n.stop = sync.OnceFunc(func() {
			cancel()
			if err := <-ended; err != nil {
				n.say("%v", err)
			}
		})
		return nil
	case err := <-ended:
		cancel()
		return errors.Join(err, ctx.Err())
	}
}

// down stops the nodes in good order.
func (n *network) down() { n.stop() }

// crash ends the nodes with no warning.
func (n *network) crash() error {
	defer n.stop()
	for _, node := range n.Nodes {
		process, err := os.FindProcess(node.PID)
		if err == nil {
			err = process.Kill()
		}
		if err != nil {
			return fmt.Errorf("killing node %s: %w", node.Name, err)
		}
	}
	return nil
}

// disk returns the bytes in the files of the nodes, which must be down: a running database
// has files that are far larger than what they hold.
func (n *network) disk() (total int64, err error) {
	for _, node := range n.Nodes {
		err = errors.Join(err, filepath.WalkDir(node.Dir, func(_ string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			info, err := entry.Info()
			if err == nil {
				total += info.Size()
			}
			return err
		}))
	}
	return total, err
}
