package rules

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

// anyTree has proofs that pass, fail, refute and assume at random, circles included, and some settlements.
func anyTree(random *rand.Rand) *Tree {
	t, serial := &Tree{Formal: true}, uint64(0)
	signed := func() *Contribution {
		serial++
		fact := Fact{Ref: Ref{Log: "log", Index: serial}, ID: fmt.Sprint(serial), Time: time.Unix(int64(serial), 0), Operator: fmt.Sprint("op", random.IntN(5))}
		return &Contribution{Notice: Notice{Fact: fact, State: Up}}
	}
	for i := range 1 + random.IntN(12) {
		g := &Goal{ID: fmt.Sprint("g", i), Stated: signed()}
		if i > 0 {
			g.Parent = t.Goals[random.IntN(i)]
		}
		t.Goals = append(t.Goals, g)
	}
	some := func() (ids []string) {
		for _, i := range random.Perm(len(t.Goals))[:random.IntN(min(3, len(t.Goals)))] {
			ids = append(ids, t.Goals[i].ID)
		}
		return ids
	}
	for range 2 * len(t.Goals) {
		g := t.Goals[random.IntN(len(t.Goals))]
		p := &Proof{Contribution: signed(), Goal: g.ID, Organization: "prover", Negation: random.IntN(8) == 0, Assumes: some()}
		for _, by := range []string{"prover", "one", "two"} {
			verdict := map[bool]string{true: "passed", false: "failed"}[random.IntN(8) > 0]
			p.Checks = append(p.Checks, Verdict{Fact: Fact{Operator: by, Job: "goal_check", Verdict: verdict}, Organization: by})
		}
		if g.Proofs = append(g.Proofs, p); random.IntN(8) == 0 {
			g.Settlement = &Settlement{Operator: "author", Cites: some()}
		}
	}
	t.Root = t.Goals[0]
	return t
}

func TestATreeResolvesAlikeInAnyOrderAndItsSharesAddUp(t *testing.T) {
	answered := 0
	for seed := range uint64(2000) {
		random := rand.New(rand.NewPCG(seed, 0))
		tree := anyTree(random)
		describe := func() string {
			tree.Resolve()
			statuses := map[string]string{}
			for _, g := range tree.Goals {
				statuses[g.ID] = fmt.Sprintf("%s %p", g.Status, g.Proof)
			}
			return fmt.Sprint(statuses, tree.Shares())
		}
		before := describe()
		if random.Shuffle(len(tree.Goals), func(i, j int) { tree.Goals[i], tree.Goals[j] = tree.Goals[j], tree.Goals[i] }); describe() != before {
			t.Fatalf("seed %d: %s became %s", seed, before, describe())
		}
		for _, g := range tree.Goals {
			counts := func(p *Proof) bool {
				return p.Checks[1].Verdict == "passed" && p.Checks[2].Verdict == "passed" &&
					!slices.ContainsFunc(p.Assumes, func(id string) bool { return id == g.ID || tree.Goal(id).Status != Proved })
			}
			if (g.Proof != nil) != slices.ContainsFunc(g.Proofs, counts) || g.Proof != nil && (!counts(g.Proof) || g.Proof.Negation != (g.Status == Refuted)) {
				t.Fatalf("seed %d: %s is %s", seed, g.ID, g.Status)
			}
		}
		total, want := 0, 0
		for _, share := range tree.Shares() {
			total += share.Parts
		}
		if tree.Root.Status != Open {
			want, answered = WholeShare, answered+1
		}
		if total != want {
			t.Fatalf("seed %d: the shares come to %d", seed, total)
		}
	}
	if answered < 200 || answered > 1800 {
		t.Errorf("%d trees are answered, which tests little", answered)
	}
}
