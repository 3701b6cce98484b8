package fsck

import (
	"cmp"
	"context"
	"time"

	"github.com/sjnode/sjnode/internal/alarm"
	"github.com/sjnode/sjnode/internal/wake"
	"github.com/sjnode/sjnode/internal/wire"
)

// What a reader has found damaged is being refused to somebody now, so it waits for no pass and
// keeps to no rate.

const (
	// maxSuspects is how many are known at once. A pass finds any others.
	maxSuspects = 32
	// A suspect is looked at no more often than this, and at least as often as that.
	firstLook, lastLook = 10 * time.Second, time.Hour
)

type suspect struct {
	tries int // that left it damaged
	due   time.Time
}

// Suspect has a log, or a public file, looked at soon. It does not block.
func (s *Scrub) Suspect(logOrDigest string) {
	if _, known := s.node.reading.Load(logOrDigest); known {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.suspects[logOrDigest] == nil && len(s.suspects) < maxSuspects {
		s.suspects[logOrDigest] = new(suspect)
		s.reported.Fire()
	}
}

func (s *Scrub) watch(ctx context.Context) {
	for {
		reported, pause, due := s.reported.Next(), wake.Never, ""
		s.locked(func() {
			for id, suspect := range s.suspects {
				if wait := max(time.Until(suspect.due), 0); wait < pause {
					pause, due = wait, id
				}
			}
		})
		if pause == 0 && ctx.Err() == nil {
			s.look(ctx, due)
		} else if !wake.Sleep(ctx, pause, reported) {
			return
		}
	}
}

func (s *Scrub) look(ctx context.Context, id string) {
	c := check{"file " + id, func(r *run) error {
		_, err := r.publicFile(id, new(int64))
		return err
	}}
	if !wire.IsDigest(id) {
		m, _ := s.node.Federation().MemberByLog(id)
		c = check{"entries of " + cmp.Or(m.Name, id), func(r *run) error {
			copies, err := r.copies()
			for _, c := range copies {
				if c.ID == id && err == nil {
					_, err = r.leaves(c)
				}
			}
			return err
		}}
	}
	found := 0
	result := s.node.runOne(ctx, Options{Repair: s.pace.Interval > 0, background: true, found: func() { found++; s.raise(c.name, found) }}, c)
	s.mu.Lock()
	defer s.mu.Unlock()
	suspect := s.suspects[id]
	if s.tally(ctx, result); result.Left() > 0 || result.Error != "" {
		suspect.tries++
		suspect.due = time.Now().Add(wake.Backoff(suspect.tries, firstLook, lastLook))
		return
	}
	s.alarms.Clear(alarm.Damage, c.name)
	// A log that proves sound must not be read again with every request.
	if !wire.IsDigest(id) && result.Found == 0 && suspect.due.IsZero() && suspect.tries == 0 {
		suspect.due = time.Now().Add(firstWait)
	} else {
		delete(s.suspects, id)
	}
}
