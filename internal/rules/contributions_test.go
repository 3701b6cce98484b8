package rules

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/sjnode/sjnode/internal/priority"
)

func TestWhichFlagsHide(t *testing.T) {
	for want, lists := range map[string][][]string{
		"":        {nil, {"spam"}, {"illegal", "personal"}},
		"harmful": {{"harmful"}, {"spam", "spam", "harmful"}},
		"spam":    {{"illegal", "spam", "spam"}, {"spam", "illegal", "personal"}},
	} {
		for _, reasons := range lists {
			if got := Hides(reasons); got != want {
				t.Errorf("%v give %q, want %q", reasons, got, want)
			}
		}
	}
}

func TestOriginsAreTheSameInAnyOrder(t *testing.T) {
	start := time.Unix(1_800_000_000, 0)
	entry := func(log string, claimed, corroborated time.Duration) Timed {
		e := Timed{Fact{Ref: Ref{Log: log}}, priority.Times{Claimed: start.Add(claimed)}}
		if corroborated > 0 {
			e.Corroborated = start.Add(corroborated)
		}
		return e
	}
	entries := []Timed{entry("first", 0, time.Second), entry("close", -time.Hour, 61*time.Second), entry("late", -time.Hour, 62*time.Second), entry("alone", -time.Hour, 0)}
	random := rand.New(rand.NewPCG(1, 1))
	for range 24 {
		random.Shuffle(len(entries), func(i, j int) { entries[i], entries[j] = entries[j], entries[i] })
		if origins := Origins(entries); len(origins) != 2 || origins[0].Log != "first" || origins[1].Log != "close" {
			t.Fatalf("got %+v", origins)
		}
	}
}

func TestOnlyAnOriginAndItsSuccessorsModerate(t *testing.T) {
	for want, rulings := range map[string][][2]string{
		"up ":          {{"a", "hidden"}, {"heir", "shown"}, {"other", "removed"}},
		"hidden spam":  {{"a", "hidden"}, {"other", "shown"}},
		"removed spam": {{"heir", "removed"}, {"a", "shown"}},
	} {
		o, facts := Origin{Logs: []string{"a", "heir"}, State: Up}, []Fact{}
		for _, r := range rulings {
			facts = append(facts, Fact{Ref: Ref{Log: r[0]}, Verdict: r[1], Reason: map[bool]string{true: "spam"}[r[1] != "shown"]})
		}
		if o.Moderate(facts); fmt.Sprint(o.State, " ", o.Reason) != want {
			t.Errorf("%v give %+v, want %q", rulings, o, want)
		}
	}
}
