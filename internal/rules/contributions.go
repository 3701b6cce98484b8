package rules

import (
	"slices"

	"github.com/sjnode/sjnode/internal/priority"
	"github.com/sjnode/sjnode/internal/wire"
)

// A Contribution is an entry that has words and an ID of its own, such as a post. Its ID names
// no log, so several may hold it.
type Contribution struct {
	// Notice is its first entry, with the state of the whole.
	Notice
	// Entry is as its leaf holds it.
	Entry wire.Object
	// Writer is nil unless an operator signed it.
	Writer  *Operator
	Origins []Origin
}

// An Origin is an entry of a contribution whose log has a say in what becomes of its words.
type Origin struct {
	Ref
	// Logs are that log and its successors.
	Logs []string
	// State is what they have decided, and Reason what the flags said that led to it.
	State, Reason string
	// Shown is set once they have ruled that the words are up, whatever came afterwards.
	Shown bool
}

// Decider returns the log that speaks for the origin now.
func (o Origin) Decider() string { return o.Logs[len(o.Logs)-1] }

// Gone reports whether it has taken the words down for good.
func (o Origin) Gone() bool { return isGone(o.State) }

// DecidedBy returns the origin for which a log speaks now, or nil.
func (c *Contribution) DecidedBy(log string) *Origin {
	if i := slices.IndexFunc(c.Origins, func(o Origin) bool { return o.Decider() == log }); i >= 0 {
		return &c.Origins[i]
	}
	return nil
}

// Host returns the log that decides whatever must be decided once for it.
func (c *Contribution) Host() string { return c.Origins[0].Decider() }

// Hosts reports whether a log is one of its origins, or has inherited from one.
func (c *Contribution) Hosts(log string) bool {
	return slices.ContainsFunc(c.Origins, func(o Origin) bool { return slices.Contains(o.Logs, log) })
}

// Origins returns, earliest first, the entries of one contribution that were corroborated
// within a minute of the first. Times that close cannot tell a copy from its original, and a
// later copy must not bring back what has been taken down. There is at least one entry.
func Origins(entries []Timed) (origins []Fact) {
	entries = slices.Clone(entries)
	for earliest := first(entries); len(entries) > 0; {
		next := first(entries)
		if !priority.InTime(next.Times, earliest.Times) {
			break
		}
		origins, entries = append(origins, next.Fact), slices.DeleteFunc(entries, func(e Timed) bool { return e.Ref == next.Ref })
	}
	return origins
}

// Moderate replays the "x_moderation" entries about an origin, which are in record order.
func (o *Origin) Moderate(rulings []Fact) {
	for _, ruling := range rulings {
		if !slices.Contains(o.Logs, ruling.Log) {
			continue
		}
		if o.Shown = o.Shown || ruling.Verdict == "shown"; o.Gone() {
			continue
		}
		if o.State, o.Reason = ruling.Verdict, ruling.Reason; ruling.Verdict == "shown" {
			o.State = Up
		}
	}
}

// Mildest returns the origin whose state is the contribution's. Words stay while any origin
// keeps them, so a member that copies a post can never take it down.
func Mildest(origins []Origin) Origin {
	order := []string{Up, Hidden, Waiting, Blocked, Removed}
	return slices.MinFunc(origins, func(a, b Origin) int { return slices.Index(order, a.State) - slices.Index(order, b.State) })
}

// flagsThatHide is how many organizations' flags, of any reasons, hide something.
const flagsThatHide = 3

// Hides returns the reason for which counted flags, oldest first, call for a person, or "":
// "harmful" if any says so, and otherwise the commonest of three or more.
func Hides(reasons []string) (reason string) {
	if slices.Contains(reasons, "harmful") {
		return "harmful"
	}
	if len(reasons) < flagsThatHide {
		return ""
	}
	times := func(reason string) int { return len(filter(reasons, func(r string) bool { return r == reason })) }
	return slices.MaxFunc(reasons, func(a, b string) int { return times(a) - times(b) })
}
