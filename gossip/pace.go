package gossip

import (
	"fmt"
	"net/netip"
	"time"

	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"

	"github.com/sjnode/sjnode/internal/ratelimit"
)

// maxPacing is how long a stream waits for its peer's turn. It is refused if
// that is further off.
const maxPacing = 5 * time.Second

// A caller is whom a rate applies to: a peer, or a site.
type caller struct {
	id   peer.ID
	site netip.Prefix
}

// rates holds configured peers to one rate, and strangers to another.
type rates struct{ configured, strangers *ratelimit.Limiter[caller] }

func newRates(cfg Options) rates {
	return rates{ratelimit.New[caller](cfg.PeerRate, maxPacing), ratelimit.New[caller](cfg.StrangerRate, maxPacing)}
}

// pace returns when a new stream has its turn.
func (h *Host) pace(c network.Conn) error {
	limiter, who := h.streamRates.configured, caller{id: c.RemotePeer()}
	if configured, _ := h.standing(who.id); !configured {
		limiter = h.streamRates.strangers
		// A stranger can make any number of IDs. Behind a proxy they are all there is.
		if site := siteOf(c.RemoteMultiaddr()); !site.Addr().IsLoopback() {
			who = caller{site: site}
		}
	}
	if seconds := limiter.Wait(h.ctx, who); seconds > 0 {
		h.counts.refusedStreams.Add(1)
		return fmt.Errorf("over this peer's limit of %d requests a minute; try again in %d s", limiter.PerMinute(), seconds)
	}
	return nil
}

// pacedHost holds other packages' protocols to the same rates as calls.
type pacedHost struct {
	host.Host
	h *Host
}

func (p pacedHost) SetStreamHandler(id protocol.ID, handler network.StreamHandler) {
	p.Host.SetStreamHandler(id, func(s network.Stream) {
		if p.h.pace(s.Conn()) != nil {
			_ = s.ResetWithError(network.StreamRateLimited)
			return
		}
		handler(s)
	})
}
