package collusion

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

// rated has a generous rater, a harsh one, and authors whose work differs. o1 adds a bias for o2.
func rated(seed uint64, bias float64) (jobs []Job) {
	random := rand.New(rand.NewPCG(seed, 1))
	for bundle := range 1200 {
		orgs := random.Perm(12)
		for _, checker := range orgs[1:5] {
			score := 20 + 4*float64(orgs[0]) + 6*random.NormFloat64() + map[int]float64{3: 20, 4: -15}[checker]
			if checker == 1 && orgs[0] == 2 {
				score += bias
			}
			jobs = append(jobs, Job{
				Bundle: fmt.Sprint(bundle), Checker: fmt.Sprint("o", checker), Checked: fmt.Sprint("o", orgs[0]), Author: fmt.Sprint("o", orgs[0]),
				Kind: Rating, Score: score, Time: time.Unix(int64(bundle), 0),
			})
		}
	}
	return jobs
}

func TestRatingsAreAuditedWithoutBlamingAGenerousRater(t *testing.T) {
	found, allowed := 0, 0.0
	for seed := range uint64(20) {
		a := Run(rated(seed, 0))
		found, allowed = found+a.Flagged, allowed+a.ByChance
	}
	if t.Logf("%d honest pairs are flagged, and %.1f by chance", found, allowed); float64(found) > allowed {
		t.Fail()
	}
	for bias, want := range map[float64]string{25: "o1 favours o2", -25: "o1 disfavours o2"} {
		if got := flagged(rated(1, bias)); !slices.Contains(got, want) {
			t.Errorf("with a bias of %v, the flags are %q", bias, got)
		}
	}
}
