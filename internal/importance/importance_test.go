package importance

import (
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"
)

var planted = map[Rater]float64{
	{"harsh", "one"}: -10, {"harsh", "two"}: -10, {"kind", "one"}: 6, {"kind", "two"}: 6,
	{"fair", "one"}: 0, {"just", "one"}: 0, {"even", "one"}: 0,
}

// world returns panels of random raters, whose noise has a deviation of 6.
func world(seed uint64, claims int) (panels []Panel) {
	random := rand.New(rand.NewPCG(seed, 1))
	var raters []Rater
	for r := range planted {
		raters = append(raters, r)
	}
	slices.SortFunc(raters, Rater.Compare)
	for range claims {
		var p Panel
		level := 25 + 50*random.Float64()
		for i := range p.Ratings {
			r := raters[random.IntN(len(raters))]
			p.Ratings[i] = Rating{r, int(min(max(math.Round(level+planted[r]+6*random.NormFloat64()), 0), 100))}
		}
		panels = append(panels, p)
	}
	return panels
}

func fit(panels []Panel) *Habits {
	gaps := map[Pair]Gaps{}
	for _, p := range panels {
		for pair, gap := range p.Gaps() {
			gaps[pair] = Gaps{gaps[pair].Count + 1, gaps[pair].Sum + gap}
		}
	}
	return Fit(gaps)
}

func TestPlantedOffsetsAreRecovered(t *testing.T) {
	worst := 0.0
	for seed := range uint64(20) {
		h := fit(world(seed, 1000))
		for r, want := range planted {
			worst = max(worst, math.Abs(h.Families[r.Family].Float()-want))
			if got := h.Of(r).Float(); math.Abs(got-want) > 1.2 {
				t.Errorf("seed %d: %v has %v, not %v", seed, r, got, want)
			}
		}
		if unseen := h.Of(Rater{"harsh", "new"}); unseen != h.Families["harsh"] || h.Of(Rater{"new", "new"}) != 0 {
			t.Errorf("a new model has %v", unseen)
		}
	}
	if t.Logf("the worst error in a family's habit is %.2f", worst); worst > 1 {
		t.Fail()
	}
}

func TestThinDataShrinksTowardZero(t *testing.T) {
	panels := world(1, 300)
	newcomer := Rater{"fair", "two"}
	before := 0.0
	for _, count := range []int{1, 10, 200} {
		for len(panels) < 300+count {
			panels = append(panels, Panel{Ratings: [Raters]Rating{{newcomer, 70}, {Rater{"fair", "one"}, 50}, {Rater{"just", "one"}, 50}, {Rater{"even", "one"}, 50}}})
		}
		h := fit(panels)
		habit := (h.Of(newcomer) - h.Of(Rater{"just", "one"})).Float()
		if habit <= before || count == 1 && habit > 20/4 || count == 200 && habit < 18 || habit > 20 {
			t.Errorf("after %d ratings that are 20 too high, its habit is %v", count, habit)
		}
		before = habit
	}
}

// The same regression, with a level for each claim, by a dense library solver.
func TestFitIsTheRidgeRegression(t *testing.T) {
	panels, columns := world(2, 40), map[string]int{}
	column := func(name string) int {
		if _, ok := columns[name]; !ok {
			columns[name] = len(columns)
		}
		return columns[name]
	}
	const unknowns = 40 + 5 + 7
	x, y := mat.NewDense(40*Raters+12, unknowns, nil), mat.NewVecDense(40*Raters+12, nil)
	row := 0
	for i, p := range panels {
		for _, r := range p.Ratings {
			for _, name := range []string{fmt.Sprint("claim ", i), r.Family, fmt.Sprint(r.Rater)} {
				x.Set(row, column(name), 1)
			}
			y.SetVec(row, float64(r.Score))
			row++
		}
	}
	for name, i := range columns {
		if name[0] == '{' {
			x.Set(row, i, math.Sqrt(modelShrinkage))
			row++
		} else if len(name) < len("claim 1") {
			x.Set(row, i, math.Sqrt(familyShrinkage))
			row++
		}
	}
	var solution mat.VecDense
	if err := solution.SolveVec(x, y); err != nil {
		t.Fatal(err)
	}
	dense := func(r Rater) float64 {
		return solution.AtVec(columns[r.Family]) + solution.AtVec(columns[fmt.Sprint(r)])
	}
	h, base := fit(panels), Rater{"fair", "one"}
	for r := range planted {
		if got, want := (h.Of(r) - h.Of(base)).Float(), dense(r)-dense(base); math.Abs(got-want) > 0.011 {
			t.Errorf("%v is %v above %v, and by the library %v", r, got, base, want)
		}
	}
}

func TestOneWildRatingStaysWithinTheMiddleTwoRule(t *testing.T) {
	panels, drift := world(3, 200), Points(0)
	settled := fit(panels)
	for i := range 40 {
		for _, wild := range []Rating{{panels[i].Ratings[0].Rater, 0}, {panels[i].Ratings[0].Rater, 100}, {Rater{"harsh", "unseen"}, 100}} {
			changed := slices.Clone(panels)
			changed[i].Ratings[0] = wild
			h := fit(changed)
			var others []Points
			for _, r := range changed[i].Ratings[1:] {
				others = append(others, h.Corrected(r))
			}
			slices.Sort(others)
			score := h.Score(changed[i])
			if score < (others[0]+others[1])/2-5 || score > (others[1]+others[2])/2+5 { // it is rounded to a tenth
				t.Errorf("%v scores %v", changed[i], score)
			}
			moved := score - settled.Score(changed[i])
			drift = max(drift, moved, -moved)
		}
	}
	if t.Logf("through the habits, it moved its claim by %v more at most", drift.Float()); drift > 100 {
		t.Fail()
	}
}

func TestAFewRatingsUnderRareFamiliesMoveNoOtherScore(t *testing.T) {
	panels := world(5, 500)
	settled, changed := fit(panels), slices.Clone(panels)
	for i := range 8 {
		changed[i].Ratings[0] = Rating{Rater{fmt.Sprint("rare ", i), "one"}, 0}
	}
	h := fit(changed)
	for _, p := range panels[8:] {
		if moved := (h.Score(p) - settled.Score(p)).Float(); math.Abs(moved) > 0.5 {
			t.Fatalf("%v moved by %v", p, moved)
		}
	}
}

func TestNoScoreJumpsWhenOneFamilyOvertakesAnother(t *testing.T) {
	harsh, kind := Rating{Rater{"harsh", "one"}, 40}, Rating{Rater{"kind", "one"}, 60}
	even := slices.Repeat([]Panel{{Ratings: [Raters]Rating{harsh, harsh, kind, kind}}}, 200)
	for _, r := range []Rating{harsh, kind} {
		other := Rating{Rater{r.Family, "two"}, r.Score}
		if score := fit(append(even, Panel{Ratings: [Raters]Rating{r, r, other, other}})).Score(even[0]).Float(); math.Abs(score-50) > 0.5 {
			t.Errorf("with %s just ahead, the score is %v", r.Family, score)
		}
	}
}

func TestScoresAndBands(t *testing.T) {
	h := &Habits{Families: map[string]Points{"harsh": -10_00, "kind": 6_25}}
	for _, c := range []struct {
		harsh, kind, third, fourth int
		score                      float64
		band                       string
	}{
		{60, 76, 0, 100, 69.9, "meaningful"}, {60, 77, 0, 100, 70.4, "high"}, {95, 100, 100, 100, 100, "changes civilization"},
		{0, 0, 0, 0, 0, "trivial"}, {15, 0, 25, 26, 25, "limited"},
	} {
		got := h.Score(Panel{Ratings: [Raters]Rating{{Rater{Family: "harsh"}, c.harsh}, {Rater{Family: "kind"}, c.kind}, {Score: c.third}, {Score: c.fourth}}})
		if got.Float() != c.score || got.Band().Label != c.band {
			t.Errorf("%+v scores %v, which is %s", c, got.Float(), got.Band().Label)
		}
	}
}

func TestOrderChangesNothing(t *testing.T) {
	panels := world(4, 100)
	want := fit(panels)
	slices.Reverse(panels)
	for i := range panels {
		slices.Reverse(panels[i].Ratings[:])
	}
	if got := fit(panels); !reflect.DeepEqual(got, want) || len(fit(nil).Models) != 0 {
		t.Errorf("got %v, and %v", got, want)
	}
}
