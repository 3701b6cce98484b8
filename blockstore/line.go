package blockstore

import (
	"errors"
	"sync/atomic"

	bsmsg "github.com/ipfs/boxo/bitswap/message"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/sjnode/sjnode/internal/wake"
)

// maxJoined is how many files, or wants, of different fetches share a message.
const maxJoined = 512

// A line joins what concurrent fetches have to say to one peer. A stream costs more than
// a small file, so a busy node opens one for many.
type line struct {
	questions wake.Batch[*question]
	wants     wake.Batch[bsmsg.BitSwapMessage]
	silences  atomic.Uint64
}

type question struct {
	files    []hash
	offers   []offer
	silences uint64 // the line's, when this was put
}

func (e *Exchange) line(id peer.ID) *line {
	connected := e.host.Network().Connectedness(id) == network.Connected
	e.mu.Lock()
	defer e.mu.Unlock()
	if l := e.lines[id]; l != nil {
		return l
	}
	l := new(line)
	l.questions.Most, l.wants.Most = maxJoined, maxJoined
	l.questions.Run = func(all []*question) error { return e.askAll(id, l, all) }
	l.wants.Run = func(all []bsmsg.BitSwapMessage) error { return e.net.SendMessage(e.ctx, id, merged(all)) }
	if connected {
		e.lines[id] = l
	}
	return l
}

// ask returns a peer's offers for those of the files that it says it holds.
func (e *Exchange) ask(id peer.ID, files []hash) ([]offer, error) {
	l := e.line(id)
	q := &question{files: files, silences: l.silences.Load()}
	err := l.questions.Do(q, len(files))
	return q.offers, err
}

func (e *Exchange) askAll(id peer.ID, l *line, all []*question) error {
	if all[len(all)-1].silences != l.silences.Load() { // they have all waited through one already
		return errSilent
	}
	var files []hash
	for _, q := range all {
		files = append(files, q.files...)
	}
	offers, err := e.askNow(id, files)
	if errors.Is(err, errSilent) {
		l.silences.Add(1)
	}
	held := make(map[hash]offer, len(offers))
	for _, o := range offers {
		held[o.file] = o
	}
	for _, q := range all {
		for _, h := range q.files {
			if o, ok := held[h]; ok {
				q.offers = append(q.offers, o)
			}
		}
	}
	return err
}

// merged keeps the last word on each block.
func merged(all []bsmsg.BitSwapMessage) bsmsg.BitSwapMessage {
	m := all[0]
	for _, more := range all[1:] {
		for _, entry := range more.Wantlist() {
			if m.Remove(entry.Cid); entry.Cancel {
				m.Cancel(entry.Cid)
			} else {
				m.AddEntry(entry.Cid, entry.Priority, entry.WantType, entry.SendDontHave)
			}
		}
	}
	return m
}
