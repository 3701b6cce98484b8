package node

import (
	"context"
	"fmt"

	"github.com/sjnode/sjnode/blockstore"
	"github.com/sjnode/sjnode/gossip"
	"github.com/sjnode/sjnode/internal/core"
)

func (n *Node) openNetwork(parts *core.Parts) (err error) {
	c := n.config
	settings := gossip.Options{
		Seed: peerSeed(n.key), Listen: c.P2P.Listen, Logger: n.logger, NoRelay: !c.P2P.Relay || c.Role != core.Member,
		PeerRate: c.Limits.MemberRequests, StrangerRate: c.Limits.StrangerRequests,
	}
	if n.certificate != nil {
		settings.TLS = n.certificate.TLS()
	}
	if n.host, err = gossip.New(settings); err != nil {
		return fmt.Errorf("%w; the setting is p2p.listen, in %s", err, n.path(configFile))
	}
	n.onClose(n.host.Close)
	if n.controls != nil { // before anything is dialled
		n.split(parts.Federation)
	}
	exchange, err := blockstore.NewExchange(n.host.Libp2p(), n.public, blockstore.ExchangeOptions{Withhold: n.withholds, Logger: n.logger})
	if err != nil {
		return err
	}
	n.onClose(exchange.Close)
	n.joinStorage(parts, exchange)
	parts.Transport, parts.Relayed = n.host, n.host.Relayed
	parts.Disk.Replace = func(ctx context.Context, digest string) error { return exchange.Replace(ctx, n.host.Peers(), digest) }
	parts.Fetch = func(ctx context.Context, likely string, maxSize int64, digests ...string) error {
		return exchange.Fetch(ctx, blockstore.Sources{Peers: n.host.Peers(), Likely: likely}, maxSize, digests...)
	}
	return nil
}
