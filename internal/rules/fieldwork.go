package rules

import (
	"fmt"
	"math"
	"slices"
	"time"
	"unicode/utf16"

	"github.com/sjnode/sjnode/internal/wire"
)

// MaxObservedText is the most UTF-16 code units in an observation's text.
const MaxObservedText = 500

// The statuses of a field task.
const (
	TaskOpen         = "open"
	TaskCorroborated = "corroborated"
	TaskUnresolved   = "unresolved"
)

// A Task is a "task" entry that fits its schema.
type Task wire.Object

// Measurements returns what it asks for, in its order.
func (t Task) Measurements() (all []wire.Object) {
	for _, m := range wire.Object(t).List("measurements") {
		all = append(all, m.(wire.Object))
	}
	return all
}

// Window returns when it opens, and when it closes at the latest.
func (t Task) Window() (opens, closes time.Time) {
	opens, _ = wire.ParseTime(wire.Object(t).Str("opens_at"))
	closes, _ = wire.ParseTime(wire.Object(t).Str("closes_at"))
	return opens, closes
}

// Values is the schema of a record's values.
func (t Task) Values() wire.Schema {
	members := wire.Members{}
	for _, m := range t.Measurements() {
		switch key, decimals := m.Str("key"), int(m.Uint("decimals")); m.Str("kind") {
		case "number":
			least, most := m["min"].(float64), m["max"].(float64)
			members[key] = wire.Value(fmt.Sprintf("a number from %v to %v, with at most %d decimals", least, most, decimals), func(v float64) bool {
				_, whole := wire.Units(v, decimals)
				return whole && least <= v && v <= most
			})
		case "choice":
			members[key] = wire.Enum(m.Strs("options")...)
		default:
			members[key+"?"] = wire.Value(fmt.Sprintf("text of at most %d characters that is not blank", MaxObservedText), func(s string) bool {
				return wire.Trim(s) != "" && len(utf16.Encode([]rune(s))) <= MaxObservedText
			})
		}
	}
	return wire.Closed(members)
}

// Record is the schema of a record for the task with an ID.
func (t Task) Record(id string) wire.Schema {
	return wire.Closed(wire.Members{"task": wire.Enum(id), "values": t.Values(), "nonce": wire.Pattern("32 random lowercase hex digits", "[0-9a-f]{32}")})
}

// Compared returns some values without their text, which decides nothing and must stay erasable.
func (t Task) Compared(values wire.Object) wire.Object {
	for _, m := range t.Measurements() {
		if m.Str("kind") == "text" {
			values = values.Without(m.Str("key"))
		}
	}
	return values
}

// An Observation is one on its task's log. Values is nil if its record is not known.
type Observation struct {
	Index    uint64
	Observer string
	Time     time.Time
	Values   wire.Object
}

// An Outcome is what a task's observations come to.
type Outcome struct {
	Status   string
	ClosedAt string
	// Counted and Corroborating are log indexes, ascending.
	Counted, Corroborating []uint64
	Values                 wire.Object
}

// Outcome is a pure function of the observations, which are in log order, and the time.
func (t Task) Outcome(observations []Observation, now time.Time) Outcome {
	out, schema := Outcome{Status: TaskOpen}, t.Values()
	opens, closes := t.Window()
	var counted []Observation
	for _, o := range observations {
		if o.Time.Before(opens) || !o.Time.Before(closes) || len(schema.Check(o.Values)) > 0 ||
			slices.ContainsFunc(counted, func(earlier Observation) bool { return earlier.Observer == o.Observer }) {
			continue
		}
		counted, out.Counted = append(counted, o), append(out.Counted, o.Index)
		if set := t.corroborating(counted); set != nil {
			for _, member := range set {
				out.Corroborating = append(out.Corroborating, member.Index)
			}
			slices.Sort(out.Corroborating)
			out.Status, out.ClosedAt, out.Values = TaskCorroborated, wire.FormatTime(o.Time), t.agreed(set)
			return out
		}
		if len(counted) == int(wire.Object(t).Uint("max_observations")) {
			out.Status, out.ClosedAt = TaskUnresolved, wire.FormatTime(o.Time)
			return out
		}
	}
	if !now.Before(closes) {
		out.Status, out.ClosedAt = TaskUnresolved, wire.Object(t).Str("closes_at")
	}
	return out
}

// corroborating returns the earliest observation that enough others match, with the earliest of
// those, or nil. They need not match each other.
func (t Task) corroborating(counted []Observation) []Observation {
	replicas := int(wire.Object(t).Uint("replicas"))
	for _, anchor := range counted {
		others := filter(counted, func(o Observation) bool { return o.Index != anchor.Index && t.match(anchor.Values, o.Values) })
		if len(others) >= replicas-1 {
			return append(others[:replicas-1], anchor)
		}
	}
	return nil
}

func units(m wire.Object, v any) int64 {
	u, _ := wire.Units(v.(float64), int(m.Uint("decimals")))
	return u
}

func (t Task) match(a, b wire.Object) bool {
	return !slices.ContainsFunc(t.Measurements(), func(m wire.Object) bool {
		key := m.Str("key")
		if m.Str("kind") == "number" {
			apart := units(m, a[key]) - units(m, b[key])
			return max(apart, -apart) > units(m, m["tolerance"])
		}
		return m.Str("kind") == "choice" && a[key] != b[key]
	})
}

// agreed returns each choice's shared value, and each number's median.
func (t Task) agreed(set []Observation) wire.Object {
	values := t.Compared(set[0].Values.Without("")) // a copy
	for _, m := range filter(t.Measurements(), func(m wire.Object) bool { return m.Str("kind") == "number" }) {
		var all []int64
		for _, o := range set {
			all = append(all, units(m, o.Values[m.Str("key")]))
		}
		slices.Sort(all)
		values[m.Str("key")] = float64(all[(len(all)-1)/2]+all[len(all)/2]) / 2 / math.Pow10(int(m.Uint("decimals")))
	}
	return values
}
