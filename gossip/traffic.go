package gossip

import (
	"sync/atomic"

	"github.com/libp2p/go-libp2p/core/metrics"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
)

// traffic counts the bytes of every stream. libp2p's own counter keeps a meter for each peer
// that has ever called, and its totals lag by a second.
type traffic struct {
	metrics.Reporter // nil: libp2p calls only the methods below
	in, out          atomic.Int64
}

func (t *traffic) LogSentMessage(n int64)                         { t.out.Add(n) }
func (t *traffic) LogRecvMessage(n int64)                         { t.in.Add(n) }
func (*traffic) LogSentMessageStream(int64, protocol.ID, peer.ID) {}
func (*traffic) LogRecvMessageStream(int64, protocol.ID, peer.ID) {}
