package importance

import (
	"cmp"
	"iter"
	"maps"
	"math"
	"slices"
)

const (
	// The ridge penalties, as so many ratings that show no habit.
	familyShrinkage = 1
	modelShrinkage  = 8
	// maxGap is the most that two ratings of one claim are taken to differ, so that a wild one
	// bends no habit far.
	maxGap   = 40
	maxSteps = 1000
)

// A Pair is two different raters, in order.
type Pair [2]Rater

// Gaps is how often a pair has rated the same claim, and by how much in all its first rated higher.
// Least squares needs no more: a claim's own level drops out of the gaps between its ratings. Being
// whole, these sums are the same in whatever order claims are added.
type Gaps struct{ Count, Sum int }

// Gaps yields the gap between each two of the ratings.
func (p Panel) Gaps() iter.Seq2[Pair, int] {
	return func(yield func(Pair, int) bool) {
		for _, a := range p.Ratings {
			for _, b := range p.Ratings {
				if a.Compare(b.Rater) < 0 && !yield(Pair{a.Rater, b.Rater}, min(max(a.Score-b.Score, -maxGap), maxGap)) {
					return
				}
			}
		}
	}
}

// Habits are how much higher than the median rater each family, and each model, rates the same claims.
// The zero value has none.
type Habits struct {
	Families map[string]Points
	Models   map[Rater]Points
}

// Of returns a rater's habit. A model that has not been seen has its family's.
func (h *Habits) Of(r Rater) Points {
	if habit, seen := h.Models[r]; seen {
		return habit
	}
	return h.Families[r.Family]
}

// Fit finds the habits by ridge regression: a rating is its claim's level, plus an offset for its family
// and one for its model. Only differences between habits can be seen, so the median rater is given none.
func Fit(gaps map[Pair]Gaps) *Habits {
	var s system
	families, models, weights := map[string]int{}, map[Rater]int{}, map[Rater]float64{}
	for _, pair := range slices.SortedFunc(maps.Keys(gaps), func(a, b Pair) int { return slices.CompareFunc(a[:], b[:], Rater.Compare) }) {
		e := equation{weight: float64(gaps[pair].Count) / Raters, sum: float64(gaps[pair].Sum) / Raters}
		for side, r := range pair {
			e.offsets[side] = [2]int{place(&s, families, r.Family, familyShrinkage), place(&s, models, r, modelShrinkage)}
			weights[r] += e.weight
		}
		s.equations = append(s.equations, e)
	}
	offsets := s.solve()
	habit := func(r Rater) float64 { return offsets[families[r.Family]] + offsets[models[r]] }

	sums, totals := map[string]float64{}, map[string]float64{}
	for _, r := range slices.SortedFunc(maps.Keys(models), Rater.Compare) {
		sums[r.Family], totals[r.Family] = sums[r.Family]+times(weights[r], habit(r)), totals[r.Family]+weights[r]
	}
	for family := range sums {
		sums[family] /= totals[family]
	}
	h, zero := &Habits{map[string]Points{}, map[Rater]Points{}}, middle(sums, totals)
	relative := func(habit float64) Points { return Points(math.Round((habit - zero) * 100)) }
	for family, mean := range sums {
		h.Families[family] = relative(mean)
	}
	for r := range models {
		h.Models[r] = relative(habit(r))
	}
	return h
}

// middle lines up all ratings by their family's habit, and returns the mean of the middle fifth. A median of
// families would let a few ratings under rare names move every score, and a plain one of ratings would
// jump whenever one family overtook another.
func middle(habits, weights map[string]float64) (mean float64) {
	families := slices.SortedFunc(maps.Keys(habits), func(a, b string) int { return cmp.Or(cmp.Compare(habits[a], habits[b]), cmp.Compare(a, b)) })
	var total, below float64
	for _, family := range families {
		total += weights[family]
	}
	from, to := times(total, 0.4), times(total, 0.6)
	for _, family := range families {
		inside := max(min(below+weights[family], to)-max(below, from), 0)
		mean, below = mean+times(habits[family], inside/(to-from)), below+weights[family]
	}
	return mean
}

// A system is the normal equations, kept sparse. It is solved here, and not by a library, since every
// node must get the same bits: a library's vector code rounds differently on different processors.
type system struct {
	shrinkage []float64 // of each unknown
	equations []equation
}

// An equation says that the two offsets of one side exceed those of the other by sum/weight.
type equation struct {
	offsets     [2][2]int
	weight, sum float64
}

func place[K comparable](s *system, places map[K]int, key K, shrinkage float64) int {
	if _, known := places[key]; !known {
		places[key], s.shrinkage = len(s.shrinkage), append(s.shrinkage, shrinkage)
	}
	return places[key]
}

// times rounds its product, which keeps the compiler from fusing it with a sum.
func times(a, b float64) float64 { return float64(a * b) }

func dot(a, b []float64) (sum float64) {
	for i := range a {
		sum += times(a[i], b[i])
	}
	return sum
}

func (e equation) spread(into []float64, amount float64) {
	for i := range 2 {
		into[e.offsets[0][i]] += amount
		into[e.offsets[1][i]] -= amount
	}
}

// solve is the method of conjugate gradients.
func (s *system) solve() []float64 {
	x, residual, image := make([]float64, len(s.shrinkage)), make([]float64, len(s.shrinkage)), make([]float64, len(s.shrinkage))
	for _, e := range s.equations {
		e.spread(residual, e.sum)
	}
	direction, size := slices.Clone(residual), dot(residual, residual)
	for step := 0; step < maxSteps && size > 1e-10; step++ {
		for i := range image {
			image[i] = times(s.shrinkage[i], direction[i])
		}
		for _, e := range s.equations {
			a, b := e.offsets[0], e.offsets[1]
			e.spread(image, times(e.weight, direction[a[0]]+direction[a[1]]-direction[b[0]]-direction[b[1]]))
		}
		length := size / dot(direction, image)
		for i := range x {
			x[i], residual[i] = x[i]+times(length, direction[i]), residual[i]-times(length, image[i])
		}
		last := size
		size = dot(residual, residual)
		for i := range direction {
			direction[i] = residual[i] + times(size/last, direction[i])
		}
	}
	return x
}
