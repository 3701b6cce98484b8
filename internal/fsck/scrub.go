package fsck

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/sjnode/sjnode/internal/alarm"
	"github.com/sjnode/sjnode/internal/durable"
	"github.com/sjnode/sjnode/internal/wake"
)

const (
	// firstWait keeps a node's first pass, and a check that failed, from following at once.
	firstWait = 10 * time.Minute
	// saveEvery is how much of a pass a crash can undo.
	saveEvery = 30 * time.Second
	burst     = 1 << 20
	placeFile = "scrub.json"
)

// Pace is how often and how fast a scrub runs.
type Pace struct {
	// Interval is from the start of one pass to that of the next. With 0 there are none, and
	// nothing is repaired unasked.
	Interval       time.Duration
	BytesPerSecond int
}

// A Scrub checks a running node in the background, repairs what it can, and keeps an alarm up
// for each check that has damage left. It is safe for concurrent use.
type Scrub struct {
	node    *Node
	pace    Pace
	alarms  *alarm.Board
	logger  *slog.Logger
	limiter *rate.Limiter
	changed wake.Signal

	mu       sync.Mutex
	place    place
	saved    time.Time
	status   Status
	suspects map[string]*suspect
	reported wake.Signal
}

// place is what a scrub keeps over a restart. If it is lost, a new pass begins.
type place struct {
	// Began is when the pass under way did, or else the last.
	Began time.Time
	// Check is the one under way, or "" between passes.
	Check, Mark string
	LastPass    time.Time
	Passes      uint64
	// Damaged has how many faults each check last left.
	Damaged map[string]int
}

// Status is what a scrub has done.
type Status struct {
	Enabled bool
	// Progress is that of the check under way. Its Step is "" if there is none.
	Progress Progress
	// LastPass is when the last whole pass ended, or zero. It and Passes outlive a restart.
	LastPass time.Time
	Passes   uint64
	// Damaged is how many faults are known and not repaired.
	Damaged int
	// These count from the node's start.
	Bytes, Repaired uint64
}

// NewScrub returns the scrub of a node, with the alarms up that were when it last ran.
func NewScrub(n *Node, pace Pace, alarms *alarm.Board, logger *slog.Logger) *Scrub {
	s := &Scrub{
		node: n, pace: pace, alarms: alarms, logger: logger, suspects: map[string]*suspect{},
		limiter: rate.NewLimiter(rate.Limit(pace.BytesPerSecond), burst), saved: time.Now(),
	}
	if n.Scratch != "" {
		if text, err := os.ReadFile(filepath.Join(n.Scratch, placeFile)); err != nil || json.Unmarshal(text, &s.place) != nil {
			s.place = place{}
		}
	}
	if s.place.Damaged == nil {
		s.place.Damaged = map[string]int{}
	}
	for name, left := range s.place.Damaged {
		s.raise(name, left)
	}
	return s
}

// Status is cheap to ask.
func (s *Scrub) Status() Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	status := s.status
	status.Enabled, status.LastPass, status.Passes = s.pace.Interval > 0, s.place.LastPass, s.place.Passes
	for _, left := range s.place.Damaged {
		status.Damaged += left
	}
	for _, suspect := range s.suspects {
		status.Damaged += min(suspect.tries, 1)
	}
	return status
}

// raise gives only a count, since a fault may name sealed work.
func (s *Scrub) raise(subject string, left int) {
	s.alarms.Raise(alarm.Damage, subject, fmt.Sprintf(`stored data is damaged (%s); "sjnode fsck" says what, and how to repair it`, count(left, "fault")))
}

// Note takes the outcome of checks that ran elsewhere, so that the alarms follow it.
func (s *Scrub) Note(report Report) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, result := range report {
		if result.Check != startCheck {
			s.note(result)
		}
	}
	for _, suspect := range s.suspects {
		suspect.due = time.Time{}
	}
	s.save()
	s.changed.Fire()
	s.reported.Fire()
}

func (s *Scrub) note(result Result) {
	if left := result.Left(); left > 0 {
		s.place.Damaged[result.Check] = left
		s.raise(result.Check, left)
	} else if result.Error == "" {
		delete(s.place.Damaged, result.Check)
		s.alarms.Clear(alarm.Damage, result.Check)
	}
}

func (s *Scrub) save() {
	if s.saved = time.Now(); s.node.Scratch == "" {
		return
	}
	text, _ := json.Marshal(s.place)
	err := os.MkdirAll(s.node.Scratch, 0o700)
	if err == nil {
		err = durable.Replace(filepath.Join(s.node.Scratch, placeFile), text, 0o600)
	}
	if err != nil {
		s.logger.Warn("cannot save the scrub's place", "error", err)
	}
}

func (s *Scrub) locked(fn func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	fn()
}

// Run scrubs until ctx ends. ready returns once the peers have had time to connect.
func (s *Scrub) Run(ctx context.Context, ready func(context.Context)) {
	var wg sync.WaitGroup
	defer wg.Wait()
	if wg.Go(func() { s.watch(ctx) }); s.pace.Interval == 0 {
		return
	}
	started, first := time.Now(), min(firstWait, s.pace.Interval)
	var retry time.Time // of what is damaged
	for tries := 0; ctx.Err() == nil; {
		changed := s.changed.Next()
		var at place
		s.locked(func() { at, at.Damaged = s.place, maps.Clone(s.place.Damaged) })
		if len(at.Damaged) == 0 {
			tries, retry = 0, time.Time{}
		} else if retry.IsZero() {
			tries++
			retry = time.Now().Add(wake.Backoff(tries, first, s.pace.Interval))
		}
		// A pass that began in the future is from before the clock was set right.
		wait := time.Until(at.Began.Add(s.pace.Interval))
		if at.Began.IsZero() || wait > s.pace.Interval {
			wait = time.Until(started.Add(first))
		}
		switch {
		case at.Check != "" || wait <= 0:
			ready(ctx)
			s.pass(ctx, at)
			retry = time.Time{}
		case !retry.IsZero() && time.Until(retry) <= 0:
			s.again(ctx, at.Damaged)
			retry = time.Time{}
		case !retry.IsZero():
			wake.Sleep(ctx, min(wait, time.Until(retry)), changed)
		default:
			wake.Sleep(ctx, wait, changed)
		}
	}
}

// maxTries is how often a pass tries a check that cannot finish, before it goes on without.
const maxTries = 3

func (s *Scrub) pass(ctx context.Context, at place) {
	defer s.locked(s.save)
	checks, whole := s.node.allChecks(), true
	first := slices.IndexFunc(checks, func(c check) bool { return c.name == at.Check })
	if first < 0 {
		first, at.Mark = 0, ""
		s.locked(func() { s.place.Began = time.Now() })
	}
	for _, c := range checks[first:] {
		for tries := 1; ; tries++ {
			s.locked(func() { s.place.Check, s.place.Mark = c.name, at.Mark })
			result := s.run(ctx, c, at.Mark, func(mark string) {
				s.locked(func() {
					if s.place.Mark = mark; time.Since(s.saved) >= saveEvery {
						s.save()
					}
				})
			})
			if at.Mark = ""; ctx.Err() != nil {
				return
			} else if result.Error == "" || tries == maxTries {
				whole = whole && result.Error == ""
				break
			}
			wake.Sleep(ctx, min(firstWait, s.pace.Interval), nil)
		}
	}
	s.locked(func() {
		if s.place.Check, s.place.Mark = "", ""; whole {
			s.place.LastPass = time.Now()
			s.place.Passes++
		}
		s.logger.Info("the scrub has ended a pass", "whole", whole, "took", time.Since(s.place.Began).Round(time.Second), "checks_with_damage", len(s.place.Damaged))
	})
}

// again repeats the checks that left damage, since a peer may be back.
func (s *Scrub) again(ctx context.Context, damaged map[string]int) {
	defer s.locked(s.save)
	for _, c := range s.node.allChecks() {
		if damaged[c.name] > 0 && ctx.Err() == nil {
			s.run(ctx, c, "", nil)
		}
		delete(damaged, c.name)
	}
	for name := range damaged { // the log of a member that has left
		s.locked(func() { s.note(Result{Check: name}) })
	}
}

func (s *Scrub) run(ctx context.Context, c check, from string, mark func(string)) Result {
	found := 0
	result := s.node.runOne(ctx, Options{
		Repair: true, background: true, from: from, mark: mark, pace: s.wait,
		Progress: func(p Progress) { s.locked(func() { s.status.Progress = p }) },
		found:    func() { found++; s.raise(c.name, found) },
	}, c)
	s.locked(func() {
		s.status.Progress = Progress{}
		if s.tally(ctx, result); result.Left() == 0 && s.place.Damaged[c.name] == 0 {
			s.alarms.Clear(alarm.Damage, c.name) // even if it was cut short
		}
		s.note(result)
	})
	return result
}

// tally counts and logs a result. The log has no more of sealed work than an alarm.
func (s *Scrub) tally(ctx context.Context, result Result) {
	s.status.Repaired += uint64(result.Repaired)
	for _, f := range result.Faults {
		if result.Check == sealedFiles {
			f.Detail = "in the sealed store"
		}
		s.logger.Warn("the scrub found damage", "check", result.Check, "detail", f.Detail, "repaired", f.Repaired)
	}
	if result.Error != "" && ctx.Err() == nil {
		s.logger.Warn("the scrub could not finish a check", "check", result.Check, "error", result.Error)
	}
}

func (s *Scrub) wait(ctx context.Context, bytes int) error {
	s.locked(func() { s.status.Bytes += uint64(bytes) })
	for ; bytes > 0; bytes -= burst {
		if err := s.limiter.WaitN(ctx, min(bytes, burst)); err != nil {
			return err
		}
	}
	return ctx.Err()
}
