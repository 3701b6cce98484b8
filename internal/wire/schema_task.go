package wire

import (
	"fmt"
	"math"
	"slices"
	"time"
)

const (
	maxTaskWindow = 90 * 24 * time.Hour
	maxDecimals   = 6
)

var taskRow = entryRow{
	entry: joinMembers(stampOptional, Members{
		"operator_key_digest": DigestText,
		"title":               Nonblank(120),
		"instructions":        Nonblank(4000),
		"fields":              Array(Tag, 1, 5),
		"place?": Closed(Members{
			"name": Nonblank(120), "lat": degreesWithin(90), "lon": degreesWithin(180), "radius_m": Int(1, 100000),
		}),
		"opens_at":         Time,
		"closes_at":        Time,
		"measurements":     Array(measurementObject(), 1, 12).Then(Distinct("key")),
		"replicas":         Int(2, 10),
		"max_observations": Int(2, 30),
	}),
	leaf: operatorLeaf,
	rule: taskAgrees,
}

func degreesWithin(most float64) Schema {
	return Value(fmt.Sprintf("a number from %v to %v", -most, most), func(f float64) bool { return math.Abs(f) <= most })
}

func taskAgrees(e Object, at Pointer, issues *Issues) {
	opens, hasOpens := ParseTime(e.Str("opens_at"))
	closes, hasCloses := ParseTime(e.Str("closes_at"))
	if window := closes.Sub(opens); hasOpens && hasCloses && (window <= 0 || window > maxTaskWindow) {
		issues.Add(at.Member("closes_at"), "the task is open for no time, or for too long", `write a time after "opens_at" by at most 90 days`)
	}
	if most, ok := AsUint(e["max_observations"]); ok && most < e.Uint("replicas") {
		issues.Add(at.Member("max_observations"), "the task would close before it could be corroborated", `write a number no smaller than "replicas"`)
	}
	compared := func(v any) bool {
		m, _ := v.(Object)
		return m.Str("kind") != "text"
	}
	if list := e.List("measurements"); len(list) > 0 && !slices.ContainsFunc(list, compared) {
		issues.Add(at.Member("measurements"), "text alone cannot be corroborated", `add a measurement of kind "number" or "choice"`)
	}
}

func measurementObject() Schema {
	common := Members{
		"key":   Pattern(`a name such as "temp_c": a lowercase letter, then at most 39 lowercase letters, digits and underscores`, `[a-z][a-z0-9_]{0,39}`),
		"label": Nonblank(80),
		"kind":  Enum("number", "choice", "text"),
	}
	number := Members{
		"unit": Nonblank(20), "decimals": Int(0, maxDecimals), "min": AnyNumber, "max": AnyNumber,
		"tolerance": Value("a number that is not negative", func(f float64) bool { return f >= 0 }),
	}
	choice := Members{"options": Set(Nonblank(60), 2, 20)}
	kinds := map[string]Schema{
		"number": ruled(joinMembers(common, number), numberAgrees),
		"choice": Closed(joinMembers(common, choice)),
		"text":   Closed(common),
	}
	undecided := joinMembers(common)
	tolerate(undecided, joinMembers(number, choice))
	unknown := Closed(undecided)
	return func(v any, at Pointer, issues *Issues) {
		m, _ := v.(Object)
		if schema := kinds[m.Str("kind")]; schema != nil {
			schema(v, at, issues)
		} else {
			unknown(v, at, issues)
		}
	}
}

func numberAgrees(m Object, at Pointer, issues *Issues) {
	least, hasLeast := m["min"].(float64)
	most, hasMost := m["max"].(float64)
	if hasLeast && hasMost && most < least {
		issues.Add(at.Member("max"), "the range is empty", `write a number no smaller than "min"`)
	}
	decimals, ok := AsUint(m["decimals"])
	if !ok || decimals > maxDecimals {
		return
	}
	for _, name := range []string{"tolerance", "min", "max"} {
		v, _ := m[name].(float64)
		if _, ok := Units(v, int(decimals)); !ok {
			issues.Add(at.Member(name), show(v)+" has too many decimals or is too large",
				fmt.Sprintf(`round it to %d decimals, or change "decimals"`, decimals))
		}
	}
}

// Units returns a measured number as a whole count of its last decimal place.
// It reports false if v has more decimals, or the count is beyond [MaxInt].
func Units(v float64, decimals int) (int64, bool) {
	scale := math.Pow10(decimals)
	scaled := float64(v * scale) // the conversion forbids a fused multiply-subtract below
	units := math.Floor(scaled)
	if scaled-units >= 0.5 { // halves go up, as in JavaScript
		units++
	}
	if math.Abs(units) > MaxInt || units/scale != v {
		return 0, false
	}
	return int64(units), true
}
