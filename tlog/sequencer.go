package tlog

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/wire"
)

// A group's last change may take it past maxGroupBytes; together the two byte
// limits stay under badger's largest transaction.
const (
	maxQueue       = 4096
	maxGroup       = 256
	maxGroupBytes  = 3 << 20
	maxChangeBytes = 5 << 20
)

// Errors of [Sequencer.Do], by what the caller should do.
var (
	// ErrTooLarge means that an entry, or a change as a whole, can never fit.
	ErrTooLarge = errors.New("too large for the log")
	// ErrBusy means that the queue is full. Nothing happened; try again later.
	ErrBusy = errors.New("the log's queue is full")
	// ErrStopped means that the sequencer signs no more: it was closed, or a
	// commit failed. A failed commit may have reached the disk, so to sign
	// another head of that size could fork the log. Reopening resolves it.
	ErrStopped = errors.New("the log has stopped signing")
)

// A Signer holds a log's hybrid key.
type Signer interface {
	Public() string
	Sign(message []byte) string
}

// SequencerOptions are what a sequencer signs and stamps with.
type SequencerOptions struct {
	Signer         Signer
	CheckpointSeed [32]byte         // of the Ed25519 key that signs checkpoints
	Now            func() time.Time // nil means time.Now
	// Grown, if set, is called after each new head. It must not block.
	Grown func()
}

// A Sequencer is the one writer of a log. It runs changes one at a time, and
// commits all that are waiting as one transaction under one signed head, so an
// idle log waits for no timer and a busy one shares each sync.
type Sequencer struct {
	log        *Log
	config     SequencerOptions
	checkpoint checkpointSigner
	queue      chan *change
	closing    context.Context
	close      context.CancelFunc
	done       chan struct{}

	mu    sync.Mutex
	floor time.Time // no stamp is earlier
	err   error     // set once, when signing stops
}

type change struct {
	ctx    context.Context
	run    func(*Tx) error
	err    error
	result chan error
}

// NewSequencer starts writing l. There must be only one for a log, ever, at a
// time: two would fork it.
func NewSequencer(l *Log, config SequencerOptions) (*Sequencer, error) {
	if config.Signer.Public() != l.key {
		return nil, errors.New("the signer's key is not the log's")
	}
	if config.Now == nil {
		config.Now = time.Now
	}
	s := &Sequencer{
		log: l, config: config, checkpoint: newCheckpointSigner(l.id, config.CheckpointSeed),
		queue: make(chan *change, maxQueue), done: make(chan struct{}), floor: wire.Head(l.Head()).Time(),
	}
	if err := s.bindCheckpointKey(); err != nil {
		return nil, err
	}
	s.closing, s.close = context.WithCancel(context.Background())
	go s.run()
	return s, nil
}

func (s *Sequencer) bindCheckpointKey() error {
	l := s.log
	next := *l.state.Load()
	if next.keys != nil {
		if next.noteKeys[0].String() != s.checkpoint.key.String() {
			return errors.New("the checkpoint seed is not the one that this log was created with")
		}
		return nil
	}
	if err := l.bindKeys(&next, s.checkpoint.binding(l.id, s.config.Signer)); err != nil {
		return err
	}
	writes := kv.NewOverlay(l.storage)
	writes.Set(l.prefix+rowKeys, next.keys)
	return l.commit(writes, &next)
}

// Do runs fn in its turn, and returns once what it wrote is durable and under
// a signed head. If fn fails, none of it is kept. fn holds up every other
// writer, so it must do no slow work, and must not call Do.
func (s *Sequencer) Do(ctx context.Context, fn func(*Tx) error) error {
	c := &change{ctx: ctx, run: fn, result: make(chan error, 1)}
	if err := s.Err(); err != nil {
		return err
	}
	select {
	case s.queue <- c:
	default:
		return ErrBusy
	}
	// Not ctx.Done: a caller must never leave while fn may still commit.
	select {
	case err := <-c.result:
		return err
	case <-s.done:
		select {
		case err := <-c.result:
			return err
		default:
			return s.Err()
		}
	}
}

// StampAfter makes every later stamp strictly later than t.
func (s *Sequencer) StampAfter(t time.Time) { s.raiseFloor(t.Add(time.Millisecond)) }

func (s *Sequencer) stamp() time.Time { return s.raiseFloor(s.config.Now()) }

func (s *Sequencer) raiseFloor(t time.Time) time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	if t = t.UTC().Truncate(time.Millisecond); t.After(s.floor) {
		s.floor = t
	}
	return s.floor
}

// Err returns why the sequencer has stopped, or nil if it is signing.
func (s *Sequencer) Err() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.err
}

// Stop ends signing for the given reason, without waiting.
func (s *Sequencer) Stop(reason error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err == nil {
		s.err = fmt.Errorf("%w: %w", ErrStopped, reason)
	}
	s.close()
}

// Close stops the sequencer, and waits for the commit in progress.
func (s *Sequencer) Close() {
	s.Stop(errors.New("it is shutting down"))
	<-s.done
}

func (s *Sequencer) run() {
	defer close(s.done)
	for s.closing.Err() == nil {
		select {
		case <-s.closing.Done():
		case first := <-s.queue:
			s.group(first)
		}
	}
}

// group runs first and whatever else is waiting, and commits them.
func (s *Sequencer) group(first *change) {
	l := s.log
	l.writing.Lock()
	defer l.writing.Unlock()
	writes, size := kv.NewOverlay(l.storage), l.Size()
	var changes []*change
	for c := first; c != nil; {
		changes = append(changes, c)
		tx := &Tx{State: State{kv.NewOverlay(writes)}, sequencer: s, size: size}
		if c.err = tx.run(c); c.err == nil {
			writes.Merge(tx.writes)
			size = tx.size
		}
		c = nil
		if len(changes) < maxGroup && writes.Size() < maxGroupBytes {
			select {
			case c = <-s.queue:
			default:
			}
		}
	}
	err := s.commit(writes, size)
	if err != nil && !errors.As(err, new(unsigned)) && !errors.Is(err, kv.ErrFull) { // after either, nothing was written
		s.Stop(fmt.Errorf("a commit failed: %w", err))
		err = s.Err()
	}
	for _, c := range changes {
		// A refusal may rest on a write of this group, so it fails with it.
		if err != nil {
			c.err = err
		}
		c.result <- c.err
	}
}

func (s *Sequencer) commit(writes *kv.Overlay, size uint64) error {
	l := s.log
	next := *l.state.Load()
	switch {
	case len(writes.Writes()) == 0:
		return nil
	case size == next.Head.Size:
		return l.storage.Commit(writes.Writes())
	}
	root, err := l.rootToSign(writes, size)
	if err != nil {
		return err
	}
	h := Head{Type: "tree_head", Log: l.id, Size: size, Root: root, Timestamp: wire.FormatTime(s.stamp())}
	h.Sig = s.config.Signer.Sign(wire.Payload(wire.Head(h).Object()))
	next.Held = size
	l.show(writes, &next, h, s.checkpoint.sign(h))
	if err := l.commit(writes, &next); err != nil {
		return err
	}
	if s.config.Grown != nil {
		s.config.Grown()
	}
	return nil
}
