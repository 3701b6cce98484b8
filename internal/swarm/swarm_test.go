package swarm

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestAdvancesStayWithinTheirShares(t *testing.T) {
	groupOf := func(operator string) string { return operator[:1] }
	for seed := range uint64(200) {
		r := rand.New(rand.NewPCG(seed, 0))
		staked := 1 + r.Int64N(200)
		p := &pool{Stakes: []stake{{Amount: staked}}, Paid: map[string]bool{}, Earned: map[string]int64{}}
		var owed []debt
		byGroup := map[string]int64{}
		for i := range 60 {
			owed = append(owed, debt{work: fmt.Sprint(i), operator: fmt.Sprint(r.IntN(1+int(seed%8)), "-", r.IntN(3)), amount: 1 + r.Int64N(10)})
			for _, d := range p.due(slices.Clone(owed), false, groupOf) {
				p.Stakes[0].Spent += d.amount
				p.Earned[d.operator] += d.amount
				if byGroup[groupOf(d.operator)] += d.amount; byGroup[groupOf(d.operator)] > staked/8 || p.Stakes[0].Spent > staked/2 {
					t.Fatalf("seed %d: of %d it has paid %v", seed, staked, byGroup)
				}
				owed = slices.DeleteFunc(owed, func(other debt) bool { return other == d })
			}
		}
		if staked >= 80 && len(byGroup) == 0 {
			t.Errorf("seed %d: a pool of %d paid nothing", seed, staked)
		}
		if due := p.due(slices.Clone(owed), true, groupOf); len(due) != len(owed) {
			t.Errorf("seed %d: at the answer, %d of %d debts are due", seed, len(due), len(owed))
		}
	}
}

func TestGroupsTakeTurnsAtTheAnswer(t *testing.T) {
	p := &pool{Earned: map[string]int64{"padder": 1}}
	var order string
	for _, d := range p.due([]debt{{"a", "", "padder", 2}, {"b", "", "padder", 2}, {"c", "", "solver", 2}, {"c", "", "solver", 2}}, true, func(s string) string { return s }) {
		order += d.work
	}
	if order != "cab" {
		t.Errorf("the order is %s", order)
	}
}

func TestAFloodOfNotesDisplacesOnlyItself(t *testing.T) {
	flood := []*note{{Organization: "flooder"}, {Organization: "flooder"}, {Organization: "flooder"}}
	flood[2].Useful = 1
	if got := displace(append(slices.Clone(flood), &note{Organization: "other"})); got != flood[1] {
		t.Errorf("it displaces %+v", got)
	}
}
