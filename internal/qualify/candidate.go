package qualify

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/chance"
	"github.com/sjnode/sjnode/internal/qualify/items"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// A model's name is the operator's own word, so new names must not buy attempts without end.
const (
	// maxTrying is how many of an operator's models may be within a level, or waiting to retake one.
	maxTrying = 3
	// maxModels is how many may have passes. The record reads all of those.
	maxModels = 64
	// idleLife is how long, beyond the wait, an unfinished attempt is kept after its last item.
	idleLife = 7 * 24 * time.Hour
)

// A candidate is what a home keeps of an operator's tests that have not ended in a pass.
type candidate struct {
	Attempts []*attempt
	Held     *held `json:",omitempty"`
	// Lapsed can still be handed back, to say why.
	Lapsed   *seat `json:",omitempty"`
	Restores uint64
}

type model struct{ Family, Model string }

// An attempt is one model's go at one level. One that has all its answers has failed.
type attempt struct {
	model
	Level           int
	Seed            string
	Answered, Right int
	Last            time.Time // when its last item ended, to the precision that agents are told
}

func (a *attempt) failed() bool { return a.Answered == items.Count(a.Level) }

// expires returns when the attempt is forgotten, so that another can begin.
func (a *attempt) expires(wait time.Duration) time.Time {
	if a.failed() {
		return a.Last.Add(wait)
	}
	return a.Last.Add(wait + idleLife)
}

type seat struct{ Job, Kind, Bundle string }

// held is the next item of the attempt with its model and level.
type held struct {
	seat
	model
	Level    int
	Assigned time.Time
	Lease    time.Duration
	Served   int
	Key      items.Key
}

func (c *candidate) find(m model, level int) *attempt {
	if i := slices.IndexFunc(c.Attempts, func(a *attempt) bool { return a.model == m && a.Level == level }); i >= 0 {
		return c.Attempts[i]
	}
	return nil
}

// current returns the attempt whose item is held, or nil.
func (c *candidate) current() *attempt {
	if c.Held == nil {
		return nil
	}
	return c.find(c.Held.model, c.Held.Level)
}

// named returns the item with a job ID, which may have lapsed, or for "" the one that is held.
func (c *candidate) named(job string) *seat {
	switch {
	case c.Held != nil && (job == "" || job == c.Held.Job):
		return &c.Held.seat
	case c.Lapsed != nil && job == c.Lapsed.Job:
		return c.Lapsed
	}
	return nil
}

func (c *candidate) forget(now time.Time, wait time.Duration) {
	current := c.current()
	c.Attempts = slices.DeleteFunc(c.Attempts, func(a *attempt) bool { return a != current && !now.Before(a.expires(wait)) })
}

// startAfresh keeps only the waits.
func (c *candidate) startAfresh(restores uint64) {
	*c = candidate{Attempts: slices.DeleteFunc(c.Attempts, func(a *attempt) bool { return !a.failed() }), Restores: restores}
}

// bars says why a model may not be given an item of a level now, or returns nil. Its times are
// put on the agent's clock by toWall.
func (c *candidate) bars(m model, level int, passes []rules.Pass, wait time.Duration, toWall func(time.Time) time.Time) *client.QualificationWait {
	if a := c.find(m, level); a != nil && a.failed() {
		at := wire.FormatTime(toWall(a.expires(wait)))
		return &client.QualificationWait{RetakeAt: at, Message: fmt.Sprintf(
			"This model did not pass %s of the qualification test. It may try again, with fresh items, at %s.", levelName(level), at)}
	}
	passed, trying := map[model]bool{}, map[model]time.Time{} // until when
	for _, p := range passes {
		passed[model{p.Family, p.Model}] = true
	}
	for _, a := range c.Attempts {
		if until := a.expires(wait); until.After(trying[a.model]) {
			trying[a.model] = until
		}
	}
	switch _, begun := trying[m]; {
	case begun:
	case len(passed) >= maxModels && !passed[m]:
		return &client.QualificationWait{Message: fmt.Sprintf(
			"This operator has taken the qualification test with %d models, which is the most. Register another key for this one.", maxModels)}
	case len(trying) >= maxTrying:
		var first time.Time
		for _, until := range trying {
			if first.IsZero() || until.Before(first) {
				first = until
			}
		}
		at := wire.FormatTime(toWall(first))
		return &client.QualificationWait{RetakeAt: at, Message: fmt.Sprintf(
			"This operator has %d other models within a level of the qualification test, or waiting to retake one, which is the most. "+
				"This one may go on when one of those has passed, or at %s.", maxTrying, at)}
	}
	return nil
}

// hold gives a model the next item of a level. The job's ID is drawn apart from the seed.
func (c *candidate) hold(m model, level int, random *rand.Rand, now time.Time, lease time.Duration) {
	if c.find(m, level) == nil {
		c.Attempts = append(c.Attempts, &attempt{model: m, Level: level, Seed: chance.Hex(random, 32), Last: now})
	}
	if level == rules.SetupLevel {
		lease += 2 * items.Minutes * time.Minute
	}
	c.Held = &held{seat: seat{Job: "job:" + chance.Hex(random, 16)}, model: m, Level: level, Assigned: now, Lease: lease}
}

// mark ends the item that is held, and returns its attempt if that has now passed. A level always
// runs to its last item, or its end would tell which answers were right.
func (c *candidate) mark(right bool, at time.Time) (passed *attempt) {
	a := c.current()
	if c.Held, a.Answered, a.Last = nil, a.Answered+1, at.Truncate(time.Millisecond); right {
		a.Right++
	}
	if a.Answered < items.Count(a.Level) || a.Right < items.Needed(a.Level) {
		return nil
	}
	c.Attempts = slices.DeleteFunc(c.Attempts, func(other *attempt) bool { return other == a })
	return a
}
