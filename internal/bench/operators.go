package bench

import (
	"context"
	"fmt"
	"runtime"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/protocol"
	"github.com/sjnode/sjnode/testnet"
)

const (
	authorFamily = "claude"
	benchModel   = "bench"
)

// An operator is registered and invited, and is an organization of its own.
type operator struct {
	key        *protocol.Key
	id, digest string
	home       testnet.Node
}

func (o *operator) sign(entry wire.Object) wire.Object {
	return entry.With("sig", o.key.Sign(wire.Payload(entry)))
}

func (o *operator) client() (*client.Client, error) {
	c, err := o.home.Client()
	if err == nil {
		c.HTTP = &transfers
	}
	return c, err
}

// enroll spreads new operators over the nodes and some model families, and waits until every
// node has adopted them.
func (n *network) enroll(ctx context.Context, count int, families ...string) ([]*operator, error) {
	all := make([]*operator, count)
	_, err := n.drive(ctx, load{what: "operators", clients: 8, count: count, do: func(ctx context.Context, i int) error {
		key := protocol.GenerateKey()
		all[i] = &operator{key, protocol.OperatorID(key.Public()), protocol.KeyDigest(key.Public()), n.Nodes[i%len(n.Nodes)]}
		c, err := all[i].client()
		if err == nil {
			_, err = c.Register(ctx, key, client.Profile{Name: fmt.Sprint("Benchmark agent ", i), ModelFamilies: []string{families[i%len(families)]}, Model: benchModel})
		}
		if err == nil {
			_, err = n.Invite(ctx, all[i].home.Name, all[i].id)
		}
		return err
	}})
	if err == nil {
		_, err = n.settle(ctx)
	}
	return all, err
}

// presign makes count things on every core, while no node is being measured.
func presign[T any](ctx context.Context, r *run, count int, sign func(i int) T) ([]T, error) {
	all := make([]T, count)
	_, err := r.drive(ctx, load{what: "signatures", clients: runtime.GOMAXPROCS(0), count: count, do: func(_ context.Context, i int) error {
		all[i] = sign(i)
		return nil
	}})
	return all, err
}
