package collusion

import (
	"math"
	"strconv"

	"gonum.org/v1/gonum/mathext"
)

// confidence is that of the one-sided limits which stand for estimated rates.
const confidence = 0.8

// poissonTail returns the chance of k or more, given the mean.
func poissonTail(k int, mean float64) float64 {
	if k == 0 {
		return 1
	}
	return mathext.GammaIncReg(float64(k), mean)
}

// A binomial is n trials, each with the chance p, which is below 1.
type binomial struct {
	n int
	p float64
}

func (b binomial) atMost(k int) float64 {
	if k >= b.n || b.p == 0 {
		return 1
	}
	return mathext.RegIncBeta(float64(b.n-k), float64(k+1), 1-b.p)
}

func (b binomial) exactly(k int) float64 {
	n, hits := float64(b.n), float64(k)
	return math.Exp(hits*math.Log(b.p) + (n-hits)*math.Log1p(-b.p) - math.Log(n+1) - mathext.Lbeta(n-hits+1, hits+1))
}

// binomialTail returns the chance that some independent binomials add up to k or fewer.
func binomialTail(k int, parts []binomial) (tail float64) {
	if len(parts) == 0 {
		return 1
	}
	sums := []float64{1} // the chance of each sum of all but the first part, up to k
	for _, part := range parts[1:] {
		if part.p == 0 {
			continue
		}
		next := make([]float64, min(k+1, len(sums)+part.n))
		for hits := range min(k, part.n) + 1 {
			if chance := part.exactly(hits); chance > 0 {
				for sum, before := range sums[:min(len(sums), len(next)-hits)] {
					next[sum+hits] += before * chance
				}
			}
		}
		sums = next
	}
	for sum, chance := range sums {
		tail += chance * parts[0].atMost(k-sum)
	}
	return min(tail, 1)
}

// lowerLimits remembers Clopper–Pearson limits, since most pairs have the same small counts.
type lowerLimits map[[2]int]float64

// of returns the lower confidence limit of a rate that gave k in n.
func (known lowerLimits) of(k, n int) float64 {
	limit, ok := known[[2]int{k, n}]
	if !ok && k > 0 {
		limit = mathext.InvRegIncBeta(float64(k), float64(n-k+1), 1-confidence)
		known[[2]int{k, n}] = limit
	}
	return limit
}

// rounded keeps four significant digits, so that nodes agree whose processors round the
// last bit differently.
func rounded(x float64) float64 {
	x, _ = strconv.ParseFloat(strconv.FormatFloat(x, 'e', 3, 64), 64)
	return x
}
