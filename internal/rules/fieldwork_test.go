package rules

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sjnode/sjnode/internal/wire"
)

var taskOpens = time.Date(2027, 3, 1, 0, 0, 0, 0, time.UTC)

func testTask(replicas, most float64) Task {
	return Task{
		"opens_at": "2027-03-01T00:00:00Z", "closes_at": "2027-03-02T00:00:00Z", "replicas": replicas, "max_observations": most,
		"measurements": []any{
			wire.Object{"key": "t", "kind": "number", "decimals": 1.0, "tolerance": 0.2, "min": -5.0, "max": 50.0},
			wire.Object{"key": "sky", "kind": "choice", "options": []any{"clear", "cloudy"}},
			wire.Object{"key": "note", "kind": "text"},
		},
	}
}

// readings are each by a new observer, a minute apart from the opening.
func readings(numbers ...float64) (all []Observation) {
	for i, n := range numbers {
		all = append(all, Observation{uint64(i), fmt.Sprint("obs ", i), taskOpens.Add(time.Duration(i) * time.Minute), wire.Object{"t": n, "sky": "clear", "note": fmt.Sprint("note ", i)}})
	}
	return all
}

func TestTaskOutcomes(t *testing.T) {
	second := func(change func(*Observation)) []Observation {
		all := readings(1, 1)
		change(&all[1])
		return all
	}
	for name, c := range map[string]struct {
		replicas, most float64
		observations   []Observation
		want           string
	}{
		"the tolerance is exact in units":    {2, 5, readings(0.1, 0.3), "corroborated [0 1] 0.2 00:01"},
		"one unit beyond it":                 {2, 5, readings(0.1, 0.4), "open [] <nil> "},
		"a median may be half a unit":        {2, 5, readings(-0.1, 0), "corroborated [0 1] -0.05 00:01"},
		"they need match only the anchor":    {3, 5, readings(1, 1.4, 9, 1.2), "corroborated [0 1 3] 1.2 00:03"},
		"the earliest anchor wins":           {2, 5, readings(1, 1.4, 1.2), "corroborated [0 2] 1.1 00:02"},
		"later ones change nothing":          {2, 5, readings(1, 1, 7, 7, 7), "corroborated [0 1] 1 00:01"},
		"the last may corroborate":           {2, 3, readings(1, 5, 1), "corroborated [0 2] 1 00:02"},
		"or leave it unresolved":             {2, 3, readings(1, 5, 9, 1), "unresolved [] <nil> 00:02"},
		"an invalid one takes no place":      {2, 2, readings(51, 1.05, 1, 1), "corroborated [2 3] 1 00:03"},
		"another choice":                     {2, 5, second(func(o *Observation) { o.Values["sky"] = "cloudy" }), "open [] <nil> "},
		"the same observer":                  {2, 2, second(func(o *Observation) { o.Observer = "obs 0" }), "open [] <nil> "},
		"before it opens":                    {2, 2, second(func(o *Observation) { o.Time = taskOpens.Add(-time.Millisecond) }), "open [] <nil> "},
		"as it closes":                       {2, 2, second(func(o *Observation) { o.Time = taskOpens.AddDate(0, 0, 1) }), "open [] <nil> "},
		"an unknown key":                     {2, 2, second(func(o *Observation) { o.Values["x"] = 1.0 }), "open [] <nil> "},
		"no record":                          {2, 2, second(func(o *Observation) { o.Values = nil }), "open [] <nil> "},
		"blank text":                         {2, 2, second(func(o *Observation) { o.Values["note"] = " " }), "open [] <nil> "},
		"text is measured in UTF-16":         {2, 2, second(func(o *Observation) { o.Values["note"] = strings.Repeat("🐝", 250) + "." }), "open [] <nil> "},
		"and may have 500 units, or be left": {2, 2, second(func(o *Observation) { o.Values["note"] = strings.Repeat("🐝", 250) }), "corroborated [0 1] 1 00:01"},
	} {
		out := testTask(c.replicas, c.most).Outcome(c.observations, taskOpens.Add(time.Hour))
		closed := strings.TrimSuffix(strings.TrimPrefix(out.ClosedAt, "2027-03-01T"), ":00.000Z")
		if got := fmt.Sprint(out.Status, " ", out.Corroborating, " ", out.Values["t"], " ", closed); got != c.want || out.Values.Has("note") {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
	if out := testTask(2, 5).Outcome(readings(1), taskOpens.AddDate(0, 0, 1)); out.Status != TaskUnresolved || out.ClosedAt != "2027-03-02T00:00:00Z" {
		t.Errorf("at its end it is %+v", out)
	}
}

// Every node sees the values without their text, and the host sees the observations one at a time.
func TestAnOutcomeOnceReachedStands(t *testing.T) {
	random, seen := rand.New(rand.NewPCG(1, 2)), map[string]int{}
	for range 300 {
		task, numbers := testTask(float64(2+random.IntN(3)), float64(4+random.IntN(5))), make([]float64, random.IntN(12))
		for i := range numbers {
			numbers[i] = float64(random.IntN(25)) / 10
		}
		all := readings(numbers...)
		bare := slices.Clone(all)
		for i := range bare {
			bare[i].Values = task.Compared(bare[i].Values)
		}
		final := task.Outcome(bare, taskOpens)
		seen[final.Status]++
		for n := range len(all) + 1 {
			out := task.Outcome(all[:n], taskOpens)
			if closed := final.Status != TaskOpen && n >= len(final.Counted); closed != (out.Status != TaskOpen) || closed && fmt.Sprint(out) != fmt.Sprint(final) {
				t.Fatalf("%v: after %d it is %+v, and in the end %+v", numbers, n, out, final)
			}
		}
	}
	if len(seen) != 3 {
		t.Errorf("the cases gave only %v", seen)
	}
}
