package blockstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/sjnode/sjnode/internal/packs"
)

// maxAttempts is how many peers may be sending one file at once. When our own
// link is what is slow, every further one makes it slower.
const maxAttempts = 2

// Sources say where a fetch looks for files.
type Sources struct {
	// Peers are the IDs of those that may be asked.
	Peers []string
	// Likely, if set, is the one of them that should have the files. The others are asked
	// only if it lacks some, or has not sent them all within a second.
	Likely string
}

// Fetch durably stores those of the files that are missing, taking them from
// the given peers, small files first. It takes up to 5,000 digests, skips peers
// that are not connected, and checks every file against its digest.
//
// It stores all that it can. If some file is over maxSize, as held here or as
// stated by a peer while no other supplied it, the error is [ErrTooLarge]. If
// no peer supplied some file, it is [ErrNotFound], and nothing about that file
// is remembered, so a retry may follow at once. An error can be both.
//
// There is no overall deadline. A peer has 3 seconds to say what it holds, and
// one that failed to is not waited for again until it answers. A peer that goes
// a second without sending a block, plus a second for each MiB outstanding, is
// joined by the next, and at ten times that is given up. A peer that keeps
// sending false leaves is found out only at the end, after up to maxSize bytes.
func (e *Exchange) Fetch(ctx context.Context, from Sources, maxSize int64, digests ...string) error {
	return e.fetchInto(ctx, e.public, from.Likely, from.Peers, maxSize, digests...)
}

func (e *Exchange) fetchInto(ctx context.Context, into *Public, likely string, peers []string, maxSize int64, digests ...string) error {
	if len(digests) > maxDigests {
		return fmt.Errorf("%w: %d digests is over the limit of %d for one fetch", ErrInvalid, len(digests), maxDigests)
	}
	ids, err := e.connected(peers)
	first, _ := peer.Decode(likely)
	if err != nil {
		return err
	}
	f := &fetch{e: e, into: into, maxSize: maxSize, files: make(map[hash]*wantedFile), events: make(chan func())}
	for _, digest := range digests {
		h, err := parseDigest(digest)
		if err != nil {
			return err
		}
		if f.files[h] != nil {
			continue
		}
		size, held := into.size(h)
		f.files[h] = &wantedFile{stored: held && size <= maxSize, size: size}
		f.order = append(f.order, h)
		if !held {
			f.missing = append(f.missing, h)
		}
	}
	if !e.enter() {
		return errClosed
	}
	defer e.running.Done()

	if f.left = len(f.missing); f.left > 0 {
		err = f.run(ctx, first, ids)
	}
	plain := func(h hash) bool { // a packed file is durable once it is there
		_, packed, _ := into.packs.Size(packs.KeyOf("", h))
		return f.files[h].stored && !packed
	}
	if slices.ContainsFunc(f.order, plain) {
		err = errors.Join(err, into.sync())
	}
	if err != nil {
		return err
	}
	return f.shortfall()
}

func (e *Exchange) connected(peers []string) ([]peer.ID, error) {
	var ids []peer.ID
	for _, name := range peers {
		id, err := peer.Decode(name)
		if err != nil {
			return nil, fmt.Errorf("%w: %.80q is not a peer ID", ErrInvalid, name)
		}
		if e.host.Network().Connectedness(id) == network.Connected && !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	return ids, nil
}

// A fetch is one call of Fetch. Its state belongs to the calling goroutine:
// asks and transfers report by posting a function for it to run.
type fetch struct {
	e       *Exchange
	into    *Public
	maxSize int64
	order   []hash
	files   map[hash]*wantedFile
	missing []hash // when it began
	left    int    // files still to get
	sources []*source

	events    chan func()
	transfers sync.WaitGroup
	fatal     error // a local failure, which ends the fetch
	lastFault error // a peer's, to explain ErrNotFound
}

type wantedFile struct {
	stored  bool
	size    int64 // the largest stated
	senders []*source
}

// A source is a peer, as one fetch sees it. It has one transfer at a time.
type source struct {
	id      peer.ID
	asking  bool
	silent  bool    // not worth waiting for, unless all are
	shunned bool    // tried only when no other peer has anything in hand
	offers  []offer // not yet tried, smallest first

	batch []offer // of the transfer under way, if there is one
	slow  bool    // it has been overdue
	stop  context.CancelFunc
}

func (s *source) sending() bool { return len(s.batch) > 0 }

func (f *fetch) run(ctx context.Context, likely peer.ID, peers []peer.ID) error {
	ctx, cancel := context.WithCancel(ctx)
	defer f.transfers.Wait() // so that nothing is stored after Fetch returns
	defer cancel()
	if i := slices.Index(peers, likely); i >= 0 && f.e.inFavour(likely) {
		f.ask(ctx, likely, f.missing)
		peers = slices.Delete(peers, i, i+1)
	}
	askOthers := func() {
		missing := slices.DeleteFunc(slices.Clone(f.missing), func(h hash) bool { return f.files[h].stored })
		for _, id := range peers {
			f.ask(ctx, id, missing)
		}
		peers = nil
	}
	overdue := time.NewTimer(f.e.patience)
	defer overdue.Stop()
	for f.left > 0 && f.fatal == nil {
		if err := ctx.Err(); err != nil {
			return err
		}
		if f.schedule(ctx); !f.hopeful() {
			if askOthers(); !f.hopeful() {
				break
			}
		}
		select {
		case <-overdue.C:
			askOthers()
		case event := <-f.events:
			event()
		case <-ctx.Done():
		case <-f.e.ctx.Done():
			return errClosed
		}
	}
	return f.fatal
}

func (f *fetch) post(ctx context.Context, event func()) {
	select {
	case f.events <- event:
	case <-ctx.Done():
	}
}

// ask may outlive the fetch, so that we learn whether the peer was silent.
func (f *fetch) ask(ctx context.Context, id peer.ID, files []hash) {
	known := f.e.amend(id, func(c *conduct) { c.probing = c.silent })
	if known.probing {
		f.fault(id, errSilent)
		return
	}
	src := &source{id: id, asking: true, silent: known.silent, shunned: time.Now().Before(known.shunUntil)}
	f.sources = append(f.sources, src)
	f.e.running.Go(func() {
		offers, err := f.e.ask(id, files)
		f.e.amend(id, func(c *conduct) { c.silent, c.probing = errors.Is(err, errSilent), false })
		slices.SortStableFunc(offers, func(a, b offer) int { return cmp.Compare(a.size, b.size) })
		f.post(ctx, func() {
			src.asking = false
			if err != nil {
				f.fault(id, err)
			}
			for _, o := range offers {
				file := f.files[o.file]
				file.size = max(file.size, o.size)
				if o.size <= f.maxSize {
					src.offers = append(src.offers, o)
				}
			}
		})
	})
}

func (f *fetch) fault(id peer.ID, err error) {
	f.lastFault = fmt.Errorf("peer %s failed: %w", id, err)
}

// hopeful reports whether anything under way is worth waiting for.
func (f *fetch) hopeful() bool {
	allSilent := !slices.ContainsFunc(f.sources, func(s *source) bool { return !s.silent })
	return slices.ContainsFunc(f.sources, func(s *source) bool {
		return s.sending() || s.asking && (allSilent || !s.silent)
	})
}

// schedule gives every idle source a batch, if it has one to offer.
func (f *fetch) schedule(ctx context.Context) {
	othersActive := false
	for _, src := range f.sources {
		if !src.shunned {
			f.start(ctx, src)
			othersActive = othersActive || src.asking && !src.silent || src.sending() && !src.slow
		}
	}
	for _, src := range f.sources {
		if src.shunned && !othersActive {
			f.start(ctx, src)
		}
	}
}

func (f *fetch) start(ctx context.Context, src *source) {
	if src.sending() {
		return
	}
	batch := f.takeBatch(src)
	if len(batch) == 0 {
		return
	}
	needed, stop := context.WithCancel(ctx)
	src.batch, src.slow, src.stop = batch, false, stop
	for _, o := range batch {
		f.files[o.file].senders = append(f.files[o.file].senders, src)
	}
	session := f.e.newSession(src.id, func() {
		f.e.shun(src.id)
		f.post(ctx, func() { src.slow = true })
	})
	f.transfers.Go(func() {
		defer stop()
		stored, err := session.transfer(needed, f.into, batch)
		if ctx.Err() == nil {
			f.post(ctx, func() { f.finish(src, stored, err) })
		}
	})
}

// takeBatch removes from src's offers a window of small files, or one large one.
func (f *fetch) takeBatch(src *source) (batch []offer) {
	var bytes int64
	src.offers = slices.DeleteFunc(src.offers, func(o offer) bool {
		file := f.files[o.file]
		if file.stored {
			return true
		}
		inHand := len(file.senders) >= maxAttempts || slices.ContainsFunc(file.senders, func(s *source) bool { return !s.slow })
		fits := len(batch) == 0 || len(batch) < windowBlocks && o.size <= blockSize && bytes+o.size <= windowBytes
		if inHand || !fits {
			return false
		}
		batch, bytes = append(batch, o), bytes+o.size
		return true
	})
	return batch
}

func (f *fetch) finish(src *source, stored []hash, err error) {
	batch := src.batch
	src.batch = nil
	for _, o := range batch {
		file := f.files[o.file]
		file.senders = slices.DeleteFunc(file.senders, func(s *source) bool { return s == src })
	}
	for _, h := range stored {
		if file := f.files[h]; !file.stored {
			file.stored = true
			f.left--
		}
	}
	for _, other := range f.sources {
		if other.sending() && f.allStored(other.batch) {
			other.stop()
		}
	}
	switch {
	case errors.Is(err, context.Canceled) && f.allStored(batch):
		// Another peer overtook it.
	case errors.As(err, new(peerError)):
		// One failure ends its part, or it could waste as much on every file.
		src.offers = nil
		f.e.shun(src.id)
		f.e.log.Warn("peer failed to supply files", "peer", src.id, "err", err)
		f.fault(src.id, err)
	case err != nil:
		f.fatal = fmt.Errorf("storing fetched files: %w", err)
	case len(stored) < len(batch):
		f.fault(src.id, errRetracted)
	}
}

func (f *fetch) allStored(batch []offer) bool {
	return !slices.ContainsFunc(batch, func(o offer) bool { return !f.files[o.file].stored })
}

// shortfall describes the files that were not stored, if there are any.
func (f *fetch) shortfall() error {
	var tooLarge, notFound []hash
	for _, h := range f.order {
		if file := f.files[h]; !file.stored && file.size > f.maxSize {
			tooLarge = append(tooLarge, h)
		} else if !file.stored {
			notFound = append(notFound, h)
		}
	}
	var errs []error
	if len(tooLarge) > 0 {
		errs = append(errs, fmt.Errorf("%w: the limit of %d bytes excludes %s", ErrTooLarge, f.maxSize, someOf(tooLarge)))
	}
	if len(notFound) > 0 {
		reason := ""
		if f.lastFault != nil {
			reason = " (" + f.lastFault.Error() + ")"
		}
		errs = append(errs, fmt.Errorf("%w: no connected peer supplied %s%s", ErrNotFound, someOf(notFound), reason))
	}
	return errors.Join(errs...)
}

func someOf(files []hash) string {
	if len(files) == 1 {
		return files[0].String()
	}
	return fmt.Sprintf("%s and %d more", files[0], len(files)-1)
}
