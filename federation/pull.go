package federation

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sjnode/sjnode/internal/wake"
	"github.com/sjnode/sjnode/tlog"
)

const (
	statusTimeout = 10 * time.Second
	maxLevelWait  = 10 * time.Minute
	rangeTimeout  = time.Minute
	// maxTurnWait is how long one peer's fetch keeps others from the same range.
	// After that they fetch it too, so a slow peer cannot hold a log back.
	maxTurnWait = time.Second
	// maxRanges is how many ranges of one log are fetched before the next log
	// has its turn.
	maxRanges = 16
	// pullPause is the least time between two exchanges with a peer, however
	// often they are asked for.
	pullPause = 20 * time.Millisecond
	// While they fail, that doubles up to failingPause: each may download the same entries again.
	failingPause = time.Second
)

func (f *Federation) poke(peer string) {
	if m := f.peer(peer); m != nil {
		m.poke.Fire()
	}
}

func (f *Federation) connected(m *member) bool { return slices.Contains(f.transport.Peers(), m.peer) }

// followPeer keeps this node level with one peer.
func (f *Federation) followPeer(ctx context.Context, m *member) {
	defer f.noteClock(m, nil)
	for failures := 0; ; {
		f.mu.Lock()
		poked := m.poke.Next()
		m.asked++
		f.mu.Unlock()

		pause, level := f.opts.PullInterval, false
		if f.connected(m) {
			more, err := f.exchange(ctx, m)
			if failures++; err == nil || more {
				failures = 0
			}
			if err != nil && ctx.Err() == nil {
				f.logger.Debug("cannot pull", "peer", m.peer, "error", err)
			}
			if level = err == nil && !more; more {
				pause = 0
			}
		} else {
			failures = 0
			f.noteClock(m, nil)
		}

		least := wake.Backoff(failures, pullPause, failingPause)
		f.mu.Lock()
		m.answered, m.level, m.failing = m.asked, m.level || level, least == failingPause
		m.ended.Fire()
		f.mu.Unlock()
		if !wake.Sleep(ctx, least, nil) || !wake.Sleep(ctx, max(pause-least, 0), poked) {
			return
		}
	}
}

// Sync asks every connected peer for what it has, and returns when each has
// been heard or keeps failing, or ctx ends. A node calls it before it says that it does not know
// something which may have been logged elsewhere a moment ago.
func (f *Federation) Sync(ctx context.Context) {
	wanted := map[*member]uint64{}
	for _, peer := range f.transport.Peers() {
		f.mu.Lock()
		if m := f.peers[peer]; m != nil {
			wanted[m] = m.asked + 1 // one under way may have asked too early
			m.poke.Fire()
		}
		f.mu.Unlock()
	}
	for m, exchange := range wanted {
		for {
			f.mu.Lock()
			ended, done := m.ended.Next(), m.answered >= exchange || m.failing || f.peers[m.peer] != m
			f.mu.Unlock()
			if done || !wake.Sleep(ctx, wake.Never, ended) {
				break
			}
		}
	}
}

// WaitLevel returns once this node, since it started, has caught up with each peer that
// is connected. A peer that never lets it delays that by maxLevelWait at most.
func (f *Federation) WaitLevel(ctx context.Context) {
	f.Ahead(ctx) // gives the peers time to connect
	ctx, cancel := context.WithTimeout(ctx, maxLevelWait)
	defer cancel()
	_ = wake.Poll(ctx, func() (bool, error) {
		connected := f.transport.Peers()
		f.mu.Lock()
		defer f.mu.Unlock()
		return !slices.ContainsFunc(connected, func(peer string) bool { return f.peers[peer] != nil && !f.peers[peer].level }), nil
	})
}

// exchange asks a peer for its sizes and pulls what it has beyond ours. more
// says that it has still more.
func (f *Federation) exchange(ctx context.Context, m *member) (more bool, err error) {
	call, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	var held *Holding
	defer func() { f.noteHolding(m, held, err == nil && !more) }()
	ours := f.ledger.Own().Size()
	data, err := f.transport.Call(call, m.peer, statusProtocol, f.heads(), maxStatusReply)
	if err != nil {
		f.noteClock(m, nil)
		return false, err
	}
	var status statusReply
	if err := json.Unmarshal(data, &status); err != nil || len(status.Logs) > maxMembers {
		return false, errors.Join(errors.New("malformed status"), err)
	}
	clock := &reading{status.Time, time.Now()} // late by the reply's journey, which is small beside the limit
	f.noteStatus(m, status)
	held = f.holdingIn(status, ours)
	pull := func(own bool) {
		for _, theirs := range status.Logs {
			log, owner := f.ledger.Log(theirs.Log), f.member(theirs.Log)
			if halt, _ := f.ledger.Halted(theirs.Log); log != nil && owner != nil && halt == "" && own == (log == f.ledger.Own()) {
				behind, pullErr := f.pull(ctx, m.peer, owner, log, theirs)
				more, err = more || behind, errors.Join(err, pullErr)
			}
		}
	}
	// The peer counts as heard only once its copy of our own log has been compared.
	pull(true)
	f.noteClock(m, clock)
	if paused := f.opts.Paused(); paused != nil {
		return false, paused
	}
	pull(false)
	return more, err
}

func (f *Federation) noteStatus(m *member, status statusReply) {
	f.mu.Lock()
	defer f.mu.Unlock()
	digest := status.Federation
	if m.unwilling = status.ReadOnly; m.dropsUs != status.Retired {
		m.dropsUs = status.Retired
		f.countDrops()
	}
	// A node that is no member may rightly list only some of them.
	if digest != m.digest && digest != f.digest && f.members[f.ledger.Own().ID()] != nil {
		listed, _ := f.config.MemberByLog(m.log)
		f.logger.Warn("a member holds a different federation file", "member", listed.Name)
	}
	m.digest = digest
}

// pull brings one log up to the size that a peer says it has.
func (f *Federation) pull(ctx context.Context, peer string, owner *member, log *tlog.Log, theirs logSize) (more bool, err error) {
	goal := theirs.Size
	if until := owner.until; until != nil {
		if goal = until.Size; log.Size() >= goal || theirs.Size < goal || log == f.ledger.Own() {
			return false, nil
		}
		// Only a head that leads to that tree is of any use.
		if err := f.fetch(ctx, peer, rangeRequest{log.ID(), goal, 0}); err != nil {
			return false, err
		}
	} else if root, err := log.Root(goal); err == nil && root != theirs.Root {
		return false, f.fetch(ctx, peer, rangeRequest{log.ID(), goal, 0}) // its head will prove the fork
	}
	count := tlog.MaxExtensionEntries
	for range maxRanges {
		before := log.Held() + log.Size()
		if log.Size() >= goal {
			return false, nil
		}
		err := f.inTurn(ctx, owner, func() error {
			if log.Size() >= goal {
				return nil
			}
			return f.fetch(ctx, peer, rangeRequest{log.ID(), min(log.Held(), theirs.Size), count})
		})
		switch {
		case errors.Is(err, tlog.ErrTooLarge) && count > 1:
			count /= 4
		case errors.Is(err, tlog.ErrMismatch): // the peer lied, or the log forked; a bare proof tells which
			for _, size := range slices.Compact([]uint64{log.Size(), min(log.Held(), theirs.Size)}) {
				err = errors.Join(err, f.fetch(ctx, peer, rangeRequest{log.ID(), size, 0}))
			}
			return false, err
		case err != nil || log.Held()+log.Size() == before:
			return false, err
		}
	}
	return true, nil
}

func (f *Federation) inTurn(ctx context.Context, owner *member, fn func() error) error {
	patience := time.NewTimer(maxTurnWait)
	defer patience.Stop()
	select {
	case owner.turn <- struct{}{}:
		defer func() { <-owner.turn }()
	case <-patience.C:
	case <-ctx.Done():
		return ctx.Err()
	}
	return fn()
}

func (f *Federation) fetch(ctx context.Context, peer string, request rangeRequest) error {
	ctx, cancel := context.WithTimeout(ctx, rangeTimeout)
	defer cancel()
	data, _ := json.Marshal(request)
	reply, err := f.transport.Call(ctx, peer, rangeProtocol, data, tlog.MaxExtensionSize)
	if err != nil {
		return err
	}
	var x tlog.Extension
	if err := x.UnmarshalBinary(reply); err != nil {
		return err
	}
	if x.Head.Log != request.Log {
		return fmt.Errorf("asked for %s and got another log", request.Log)
	}
	return f.apply(&x)
}

// apply is the one way in for a replica's entries, gossiped or pulled.
func (f *Federation) apply(x *tlog.Extension) error {
	log, owner := f.ledger.Log(x.Head.Log), f.member(x.Head.Log)
	if log == nil || owner == nil {
		return errors.New("not a member's log")
	}
	if err := f.opts.Paused(); err != nil && log != f.ledger.Own() {
		return err
	}
	before := log.Size()
	err := f.ledger.Apply(x)
	grown := log.Size() > before
	if grown {
		f.gained.Fire()
	}
	halt, _ := f.ledger.Halted(owner.log)
	signed := log.VerifyHead(x.Head) == nil

	f.mu.Lock()
	defer f.mu.Unlock()
	if signed {
		owner.seen = max(owner.seen, x.Head.Size)
	}
	listed, _ := f.config.MemberByLog(owner.log)
	switch {
	case halt != "" && halt != owner.problem:
		owner.problem = halt
		f.logger.Error("a log goes no further", "member", listed.Name, "reason", halt)
	case halt == "" && err != nil && !errors.Is(err, tlog.ErrGap):
		owner.problem = err.Error()
	case halt == "" && grown:
		owner.problem = ""
	}
	return err
}
