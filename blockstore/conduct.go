package blockstore

import (
	"errors"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
)

// Every wait for a peer is a multiple of Exchange.patience.
const (
	defaultPatience = time.Second

	stallFactor  = 10 // a transfer is given up after this many times slowAfter
	shunFactor   = 60 // how long a slow or lying peer is tried last
	resendFactor = 4  // wants are first repeated after patience divided by this
)

var (
	errSilent  = errors.New("it did not answer in time")
	errStalled = errors.New("it stopped sending")
)

// askTimeout is 3 seconds, and 1 more for every thousand files.
func (e *Exchange) askTimeout(files int) time.Duration {
	return 3*e.patience + time.Duration(files)*e.patience/1000
}

// slowAfter is how long a transfer may go without a block before another peer
// is tried beside it: 1 second, and 1 more for each MiB asked for, since blocks
// share the link and may all land together.
func (e *Exchange) slowAfter(bytes int) time.Duration {
	return e.patience + time.Duration(bytes)*e.patience/blockSize
}

// conduct is what earlier fetches learnt about a peer, so that a bad one costs
// a wait once and not on every fetch. It decides only order and waiting, and
// says nothing about any file.
type conduct struct {
	silent    bool      // its last ask timed out
	probing   bool      // and another is under way
	shunUntil time.Time // it was slow or lied
}

// amend changes what is known of a peer, and returns what was known before.
func (e *Exchange) amend(id peer.ID, change func(*conduct)) conduct {
	connected := e.host.Network().Connectedness(id) == network.Connected
	e.mu.Lock()
	defer e.mu.Unlock()
	before := e.conduct[id]
	after := before
	change(&after)
	if connected && after != (conduct{}) {
		e.conduct[id] = after
	} else {
		delete(e.conduct, id)
	}
	return before
}

func (e *Exchange) shun(id peer.ID) {
	e.amend(id, func(c *conduct) { c.shunUntil = time.Now().Add(shunFactor * e.patience) })
}

func (e *Exchange) inFavour(id peer.ID) bool {
	known := e.amend(id, func(*conduct) {})
	return !known.silent && !time.Now().Before(known.shunUntil)
}
