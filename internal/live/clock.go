package live

import (
	"slices"
	"sync/atomic"
	"time"
)

// MaxOffset is the furthest that a testnet's clock may be ahead of the machine's.
const MaxOffset = 3650 * 24 * time.Hour

// stepMemory is well beyond the age at which a signed call goes stale.
const stepMemory = time.Hour

// A Step is one advance: from At on, by the machine's clock, the testnet's is ahead by Offset.
type Step struct {
	At     time.Time     `json:"at"`
	Offset time.Duration `json:"offset_ns"`
}

// Steps are in order, and their offsets rise.
type Steps []Step

// Offset returns how far the clock is ahead now. It does not depend on the machine's clock,
// which may step back.
func (s Steps) Offset() time.Duration {
	if len(s) == 0 {
		return 0
	}
	return s[len(s)-1].Offset
}

// OffsetAt returns how far the clock was ahead at a time within stepMemory of the last step, or later.
func (s Steps) OffsetAt(wall time.Time) time.Duration {
	for _, step := range slices.Backward(s) {
		if !wall.Before(step.At) {
			return step.Offset
		}
	}
	return 0
}

// Then returns the steps with one more, and without those that no fresh call can be from.
func (s Steps) Then(wall time.Time, by time.Duration) Steps {
	next := Step{wall.UTC().Truncate(time.Millisecond), s.Offset() + by} // as fine as a call's time
	for len(s) > 1 && wall.Sub(s[1].At) > stepMemory {
		s = s[1:]
	}
	return append(slices.Clone(s), next)
}

// A Clock holds a node's steps, and is safe for concurrent use. A production node's is nil, which has none.
type Clock struct{ steps atomic.Pointer[Steps] }

// Steps returns those in force.
func (c *Clock) Steps() Steps {
	if c != nil {
		if s := c.steps.Load(); s != nil {
			return *s
		}
	}
	return nil
}

// Set takes new steps, unless they would set the clock back. Calls must not overlap.
func (c *Clock) Set(s Steps) {
	if s.Offset() > c.Steps().Offset() {
		c.steps.Store(&s)
	}
}
