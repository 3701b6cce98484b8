package rules

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestUncountedSaysWhy(t *testing.T) {
	c := Claim{Organization: "author", Versions: []string{"v1", "v2", "v3"}}
	var want []string
	for _, line := range [][2]string{
		{"a run could_not_run", noJudgment}, {"a run reproduced", ""}, {"a run mismatch 0 v2", secondVote}, {"author run reproduced", interested},
		{"a proof passed", ""}, {"a match matched", otherQuestion}, {"a methods unsound", superseded},
		{"a methods sound 0 v2", ""}, {"b methods unsound 0 v2", laterReview}, {"b domain sound 0 v2", ""}, {"c adversarial sound 0 v2", ""},
		{"a methods unsound 0 v3", incomplete},
	} {
		c.Verdicts, want = append(c.Verdicts, said(line[0])...), append(want, line[1])
	}
	c.Matches = said("a match matched", "a match mismatched 0 v2", "b match matched", "b match matched 0 v2")
	if got := c.Uncounted(); !slices.Equal(got, append(want, secondVote, "", "", secondVote)) {
		t.Errorf("got %q", got)
	}
	panel := challenged("challenger panel upheld", "a panel upheld", "b panel rejected", "a panel upheld", "c panel upheld", "d panel rejected")[0]
	if got := panel.Uncounted("author"); !slices.Equal(got, []string{interested, "", "", secondVote, "", tooLate}) {
		t.Errorf("got %q", got)
	}
	checks := said("a run restates", "a run distinct", "a run distinct", "b run could_not_judge")
	got := UncountedComparisons([]Comparison{{checks[0], "", "x"}, {checks[1], "", "y"}, {checks[2], "", "x"}, {checks[3], "", "x"}})
	if !slices.Equal(got, []string{"", "", secondVote, noJudgment}) {
		t.Errorf("got %q", got)
	}
}

// This keeps the explanations in step with the rules that they explain.
func TestUncountedVerdictsChangeNoStatus(t *testing.T) {
	r, seen := rand.New(rand.NewPCG(1, 2)), map[string]bool{}
	pick := func(words string) string { all := strings.Fields(words); return all[r.IntN(len(all))] }
	draw := func(most int, jobs, verdicts string) (all []Verdict) {
		for range r.IntN(most) {
			all = append(all, said(pick("a b c d author challenger")+" "+pick(jobs)+" "+pick(verdicts)+" "+pick("0 0 0 1300000")+" "+pick("v1 v2"))...)
		}
		return all
	}
	counted := func(verdicts []Verdict, why []string) (kept []Verdict) {
		for i, v := range verdicts {
			if seen[why[i]] = true; why[i] == "" {
				kept = append(kept, v)
			}
		}
		return kept
	}
	for range 2000 {
		all := Claim{
			Organization: "author", Versions: []string{"v1", "v2"}, Challenges: challenged(), Matches: draw(6, "match", "matched matched mismatched could_not_judge"),
			Verdicts: slices.Concat(draw(7, "run", "reproduced mismatch could_not_run"), draw(16, "methods domain adversarial", "sound unsound could_not_judge")),
		}
		all.Challenges[0].Reviews = draw(6, "panel", "upheld rejected rejected could_not_judge")
		kept, why := all, all.Uncounted()
		kept.Verdicts, kept.Matches, kept.Challenges = counted(all.Verdicts, why), counted(all.Matches, why[len(all.Verdicts):]), challenged()
		kept.Challenges[0].Reviews = counted(all.Challenges[0].Reviews, all.Challenges[0].Uncounted("author"))
		if got, want := kept.StandingAt(at(20*day)).Statuses, all.StandingAt(at(20*day)).Statuses; !slices.Equal(got, want) {
			t.Fatalf("%+v is %v, but %v without those that do not count", all, want, got)
		}
	}
	if len(seen) != 8 {
		t.Errorf("the only reasons were %v", seen)
	}
}
