package federation

import (
	"context"
	"time"

	"github.com/sjnode/sjnode/internal/wake"
	"github.com/sjnode/sjnode/tlog"
)

const (
	extensionTopic = "/sjnode/extensions/1"
	// Beyond either limit only the head is announced, and peers pull the rest.
	maxAnnouncedEntries = 64
	maxAnnouncement     = 256 << 10
	// announcePause batches announcements under load. Each costs every member a head's
	// signature and a sync, whatever it holds.
	announcePause = 25 * time.Millisecond
)

// announce gossips each new head of the node's own log.
func (f *Federation) announce(ctx context.Context) {
	own := f.ledger.Own()
	for sent := own.Size(); ctx.Err() == nil; {
		changed := f.ledger.Changed()
		if own.Size() == sent {
			wake.Sleep(ctx, wake.Never, changed)
			continue
		}
		from := sent
		if sent = own.Size(); len(f.transport.Peers()) == 0 { // whoever connects will pull
			continue
		}
		message, err := announcement(own, from)
		if err == nil {
			err = f.transport.Publish(ctx, extensionTopic, message)
		}
		if err != nil && ctx.Err() == nil {
			f.logger.Warn("cannot announce a head; peers will pull it", "error", err)
		}
		wake.Sleep(ctx, announcePause, nil)
	}
}

func announcement(log *tlog.Log, from uint64) ([]byte, error) {
	encode := func(start uint64, count int) ([]byte, error) {
		x, err := log.Extension(start, count)
		if err != nil {
			return nil, err
		}
		if start > 0 {
			x.CheckpointKeys = nil // 5 KB that a replica already has
		}
		return x.MarshalBinary()
	}
	if log.Size()-from <= maxAnnouncedEntries {
		if message, err := encode(from, maxAnnouncedEntries); err != nil || len(message) <= maxAnnouncement {
			return message, err
		}
	}
	return encode(log.Size(), 0)
}

// validAnnouncement decides whether a message is passed on to other peers.
func (f *Federation) validAnnouncement(message []byte) bool {
	var x tlog.Extension
	if len(message) > maxAnnouncement || x.UnmarshalBinary(message) != nil {
		return false
	}
	log := f.ledger.Log(x.Head.Log)
	return log != nil && log.VerifyHead(x.Head) == nil
}

func (f *Federation) receiveAnnouncement(from string, message []byte) {
	var x tlog.Extension
	if x.UnmarshalBinary(message) != nil {
		return
	}
	err := f.apply(&x)
	log, owner := f.ledger.Log(x.Head.Log), f.member(x.Head.Log)
	if log == nil || owner == nil || err == nil && log.Size() >= x.Head.Size || f.opts.Paused() != nil {
		return
	}
	// Whoever handed it over may not have applied it yet, so ask the writer too.
	f.poke(from)
	f.poke(owner.peer)
}
