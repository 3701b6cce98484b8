package news

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sjnode/sjnode/internal/wake"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	// A study that comes down changes the search index. The timer is for any way that does not.
	longestWait = time.Minute
	// restPerArticle keeps sweeping to a small share of a busy node's time.
	restPerArticle = 10 * time.Millisecond
	leastRest      = 250 * time.Millisecond
)

// Run erases the articles whose studies have come down, until ctx ends. Readers do not wait for
// that: they are never shown one.
func (s *Store) Run(ctx context.Context) {
	for ctx.Err() == nil {
		added, listed := s.added.Next(), s.Record.Listed()
		left, err := s.sweep()
		if err != nil && ctx.Err() == nil && !errors.As(err, new(*wire.Refusal)) {
			s.Logger.Warn("cannot tidy the articles", "error", err)
		}
		if left == 0 && err == nil {
			wake.Sleep(ctx, wake.Never, added)
			continue
		}
		wake.Sleep(ctx, leastRest+time.Duration(left)*restPerArticle, nil)
		wake.Sleep(ctx, longestWait, listed)
	}
}

// sweep returns how many articles are left.
func (s *Store) sweep() (left int, err error) {
	shelf, err := s.all()
	for i, at := range shelf {
		_, down, standingErr := s.standing(at.bundle)
		if standingErr != nil && err == nil {
			err = standingErr
		}
		if !down && at.digest != "" && len(shelf)-i <= maxKept {
			left++
			continue
		}
		s.mu.Lock()
		if slices.Contains(s.shelf, at) { // and not one that has replaced it
			err = errors.Join(err, s.erase(at.bundle))
		}
		s.mu.Unlock()
	}
	return left, err
}
