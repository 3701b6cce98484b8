package rules

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestLimitsDoubleAndHalveWithinBounds(t *testing.T) {
	for points, want := range map[float64][2]int{
		0: {10, 100}, 9.9: {10, 100}, 10: {20, 200}, 25: {40, 400}, 100: {10240, 102400}, 1e12: {10240, 102400},
		-9.9: {10, 100}, -10: {5, 50}, -20: {2, 25}, -40: {1, 6}, -70: {1, 1}, -1e12: {1, 1},
	} {
		if r := (Reputation{Points: points}); [2]int{r.Limit(10), r.Limit(100)} != want {
			t.Errorf("at %v: got %d and %d, want %v", points, r.Limit(10), r.Limit(100), want)
		}
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 10_000 {
		base, points := 1+random.IntN(1<<random.IntN(30)), random.NormFloat64()*100
		if low, high := (Reputation{Points: points}).Limit(base), (Reputation{Points: points + 1}).Limit(base); low < LeastLimit(base) || high < low || high > math.MaxInt32 {
			t.Fatalf("%d at %v gives %d, and a point higher %d", base, points, low, high)
		}
	}
}

func TestPointsAddUpExactly(t *testing.T) {
	var m Merits
	for range 100 {
		m.Add(VerdictHeldUp, 1)
	}
	figures := map[string]float64{VerdictHeldUp: 0.1, BuiltOn: 0.5, BuiltOnMost: 2}
	if r := m.Reputation(figures); r.Points != 10 || r.Limit(10) != 20 { // a hundred floating tenths fall short
		t.Errorf("got %+v", r)
	}
	for builders := range 2 * MaxBuilders {
		m.Rebuilt(builders, builders+1)
	}
	m.Rebuilt(0, 3)
	if r := m.Reputation(figures); r.Points != 10+2+1.5 {
		t.Errorf("got %+v", r)
	}
}

func TestWhatOverturnsAVerdict(t *testing.T) {
	reviews, upheld := []string{"a methods sound", "b domain unsound", "c adversarial sound"}, []string{"d panel upheld", "e panel rejected", "f panel upheld"}
	for name, c := range map[string]struct {
		verdicts, panel []string
		want            string // the marks of the verdicts that are overturned
	}{
		"unsettled":         {[]string{"a run reproduced", "b run mismatch"}, nil, ".."},
		"outvoted":          {[]string{"a run reproduced", "b run mismatch", "c run reproduced"}, nil, ".x."},
		"failed":            {[]string{"a proof passed", "b proof failed", "c proof failed"}, nil, "x.."},
		"no votes":          {[]string{"author run mismatch", "a run could_not_run", "b run reproduced", "b run mismatch", "c run reproduced"}, nil, "....."},
		"dissenting review": {reviews, nil, "..."},
		"refuted reviews":   {reviews, upheld, "x.x.x."},
		"borne out":         {[]string{"a run reproduced", "b run mismatch", "c run reproduced"}, upheld, "x.x.x."},
		"rejected":          {nil, []string{"d panel upheld", "e panel rejected", "f panel rejected"}, "x.."},
	} {
		claim := Claim{Organization: "author", Versions: []string{"v1"}, Verdicts: placed(said(c.verdicts...), 0)}
		if c.panel != nil {
			claim.Challenges = []Challenge{{Fact: Fact{Time: at(0)}, Organization: "x", Reviews: placed(said(c.panel...), uint64(len(c.verdicts)))}}
		}
		got := []byte(strings.Repeat(".", len(c.want)))
		for _, f := range claim.fates(slices.Contains(claim.StandingAt(at(1)).Statuses, "refuted"), at(1)) {
			if f.kind == VerdictOverturned {
				got[f.Index] = 'x'
			}
		}
		if string(got) != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestConcernsAreSettledByThoseWhoLookAfterThem(t *testing.T) {
	for _, c := range []struct {
		screens   string // each is an organization, and ! for a concern
		withdrawn bool
		want      string
	}{
		{"a b c!", false, ""},
		{"a! b", false, ""},
		{"a! b b a", false, ""},
		{"a! b c", false, "a-"},
		{"a! b c! d", false, "a-c-"},
		{"a! b c d!", false, "a-"},
		{"a! a! b c a! d e", false, "a-"},
		{"a! b c! d!", true, "a+c+d+"},
		{"a! b c", true, ""}, // its host's own decision
	} {
		var screens []Verdict
		for i, s := range strings.Fields(c.screens) {
			hazard := map[bool]string{true: "cyber", false: "none"}[len(s) > 1]
			screens = append(screens, Verdict{Fact: Fact{Ref: Ref{Index: uint64(i)}, Type: "hazard_review", Operator: s[:1], Hazard: hazard}, Organization: s[:1]})
		}
		slices.Reverse(screens)
		got := ""
		for _, a := range ConcernAwards(screens, c.withdrawn) {
			got += fmt.Sprint(a.Operator, map[string]string{ConcernUpheld: "+", ConcernOverturned: "-"}[a.Kind])
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", c.screens, got, c.want)
		}
	}
}
