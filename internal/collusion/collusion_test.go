package collusion

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"testing"
	"time"
)

func near(got, want float64) bool { return math.Abs(got-want) <= 1e-9*want }

// The figures are from Python: fractions.Fraction for the binomials, and decimal for the rest.
func TestTailsMatchIndependentFigures(t *testing.T) {
	for name, c := range map[string][2]float64{
		"0 or fewer of 10":      {binomialTail(0, []binomial{{10, 0.5}}), 0.0009765625},
		"2 or fewer of 30":      {binomialTail(2, []binomial{{30, 0.4}}), 4.7383510126810514e-05},
		"400 or fewer of 1000":  {binomialTail(400, []binomial{{1000, 0.5}}), 1.3642320780330092e-10},
		"0 or fewer of 200":     {binomialTail(0, []binomial{{200, 0.9}}), 1e-200},
		"two kinds":             {binomialTail(3, []binomial{{12, 0.7}, {20, 0.25}}), 1.0830626641534467e-05},
		"1 or more for 0.001":   {poissonTail(1, 0.001), 0.0009995001666250082},
		"10 or more for 2.5":    {poissonTail(10, 2.5), 0.00027735209462083604},
		"60 or more for 8":      {poissonTail(60, 8), 7.108280043645255e-32},
		"1100 or more for 1000": {poissonTail(1100, 1000), 0.0009626304058665572},
		"the limit of 5 in 5":   {lowerLimits{}.of(5, 5), 0.7247796636776955},
		"the limit of 7 in 40":  {lowerLimits{}.of(7, 40), 0.12035393756079496},
	} {
		if !near(c[0], c[1]) {
			t.Errorf("%s: got %v, want %v", name, c[0], c[1])
		}
	}
}

func TestBinomialTailMatchesExactArithmetic(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 200 {
		var parts []binomial
		sums := []*big.Rat{big.NewRat(1, 1)} // trial by trial
		for range 1 + random.IntN(4) {
			n, sixteenths := 1+random.IntN(8), random.Int64N(16)
			parts = append(parts, binomial{n, float64(sixteenths) / 16})
			for range n {
				sums = append(sums, new(big.Rat))
				for i := len(sums) - 1; i >= 0; i-- {
					if sums[i].Mul(sums[i], big.NewRat(16-sixteenths, 16)); i > 0 {
						sums[i].Add(sums[i], new(big.Rat).Mul(sums[i-1], big.NewRat(sixteenths, 16)))
					}
				}
			}
		}
		total := new(big.Rat)
		for k, chance := range sums {
			if want, _ := total.Add(total, chance).Float64(); !near(binomialTail(k, parts), want) {
				t.Fatalf("%v at %d: got %v, want %v", parts, k, binomialTail(k, parts), want)
			}
		}
	}
}

// A world gives out jobs by the protocol's conflict rules.
type world struct {
	orgs, bundles int
	// Each may be nil. pace is how often an organization asks for jobs, and flawed how much of
	// its work is, at some share of the way through. judge may change a verdict, and steer
	// may pick a bundle's first reproducer.
	pace, flawed func(org int, at float64) float64
	author       func(random *rand.Rand, bundle int, at float64) int
	judge        func(random *rand.Rand, checker, checked int, flawed bool, honest Side) Side
	steer        func(host string, checked int) (checker int, ok bool)
}

func org(i int) string { return fmt.Sprintf("org%02d", i) }

func (w world) jobs(seed uint64) (jobs []Job) {
	random := rand.New(rand.NewPCG(seed, 7))
	names := make([]string, w.orgs)
	for i := range names {
		names[i] = org(i)
	}
	or := func(f func(int, float64) float64, i int, at, usual float64) float64 {
		if f == nil {
			return usual
		}
		return f(i, at)
	}
	for b := range w.bundles {
		at, checked, host := float64(b)/float64(w.bundles), random.IntN(w.orgs), fmt.Sprint("host", random.IntN(4))
		if w.author != nil {
			checked = w.author(random, b, at)
		}
		flawed, seated := random.Float64() < or(w.flawed, checked, at, 0.2), []int{checked}
		for seat, kind := range []string{"reproduction", "reproduction", "review", "review", "review"} {
			checker := checked
			if w.steer != nil && seat == 0 {
				if steered, ok := w.steer(host, checked); ok {
					checker = steered
				}
			}
			for ; slices.Contains(seated, checker) || checker%3 == checked%3; checker = w.draw(random, func(i int) float64 { return or(w.pace, i, at, 1) }) {
			}
			side := For
			if flawed != (random.Float64() < 0.05) {
				side = Against
			}
			if w.judge != nil {
				side = w.judge(random, checker, checked, flawed, side)
			}
			seated, jobs = append(seated, checker), append(jobs, Job{
				Host: host, Bundle: strconv.Itoa(b), Checker: names[checker], Checked: names[checked], Author: names[checked],
				Family: names[checker%3], Kind: kind, Side: side, Time: time.Unix(int64(b*10+seat), 0),
			})
		}
	}
	return jobs
}

func (w world) draw(random *rand.Rand, weight func(int) float64) int {
	for {
		if i := random.IntN(w.orgs); random.Float64() < weight(i) {
			return i
		}
	}
}

func flagged(jobs []Job) (found []string) {
	for _, p := range Run(jobs).Pairs {
		for _, flag := range p.Flags() {
			found = append(found, p.Checker+" "+flag+" "+p.Checked)
		}
	}
	return found
}

// Each world has an innocent cause that a plainer test would flag.
var honestWorlds = map[string]world{
	"alike":          {},
	"authors differ": {flawed: func(org int, _ float64) float64 { return []float64{0, 0.1, 0.2, 0.3, 1}[org%5] }},
	"lazy, harsh and careless checkers": {
		flawed: func(org int, _ float64) float64 { return []float64{0, 0.1, 0.2, 0.3, 1}[org%5] },
		judge: func(random *rand.Rand, checker, _ int, _ bool, honest Side) Side {
			switch x := random.Float64(); {
			case checker == 0, checker == 1 && x < 0.8, checker == 2 && x < 0.3:
				return For
			case checker == 3, checker == 4 && x < 0.5:
				return Against
			case checker == 5 && x < 0.25:
				return -honest
			}
			return honest
		},
	},
	"some come and go, and work changes": {
		pace: func(org int, at float64) float64 {
			if org < 6 && (org%2 == 0) != (at < 0.5) {
				return 0
			}
			return 1 / float64(1+org%4)
		},
		author: func(random *rand.Rand, _ int, at float64) int { return random.IntN(9) + 9*int(2*at) },
		flawed: func(org int, at float64) float64 {
			return map[bool]float64{true: 0.7, false: 0.1}[org%2 == 0 && at > 0.75]
		},
	},
	"bursts": {author: func(_ *rand.Rand, bundle int, _ float64) int { return bundle / 25 * 7 % 18 }, pace: func(org int, at float64) float64 {
		return map[bool]float64{true: 1, false: 0.2}[(int(at*60)+org)%4 == 0]
	}},
}

func TestHonestWorldsAreFlaggedNoMoreThanByChance(t *testing.T) {
	var all [3]float64
	for name, w := range honestWorlds {
		w.orgs = 18
		var pairs, flags, byChance float64
		var below [3]float64                                        // at a level that so few pairs can measure
		for seed, bundles := range []int{500, 1500, 3000, 10_000} { // the last fills the window, where a bias shows most
			w.bundles = bundles
			a := Run(w.jobs(uint64(seed)))
			pairs, flags, byChance = pairs+float64(len(a.Pairs)), flags+float64(a.Flagged), byChance+a.ByChance
			for _, p := range a.Pairs {
				for i, tail := range []float64{p.Favours, p.Disfavours, p.TooOften} {
					if tail < 0.05 {
						below[i]++
					}
				}
			}
		}
		t.Logf("%s: %v of %v pairs flagged, %.1f by chance; %v below 0.05", name, flags, pairs, byChance, below)
		if flags > byChance || slices.Max(below[:]) > 0.05*pairs {
			t.Errorf("%s has too many small tails", name)
		}
		for i := range all {
			all[i] += below[i]
		}
	}
	if slices.Min(all[:]) == 0 {
		t.Errorf("a test never has a small tail: %v", all)
	}
}

// ring has three organizations that pass each other's work, most of which is flawed.
func ring(bundles int) world {
	return world{
		orgs: 18, bundles: bundles,
		flawed: func(org int, _ float64) float64 { return map[bool]float64{true: 0.9, false: 0.2}[org < 3] },
		judge: func(_ *rand.Rand, checker, checked int, _ bool, honest Side) Side {
			return map[bool]Side{true: For, false: honest}[checker < 3 && checked < 3]
		},
	}
}

func feud(bundles int) world {
	return world{orgs: 18, bundles: bundles, judge: func(_ *rand.Rand, checker, checked int, _ bool, honest Side) Side {
		return map[bool]Side{true: Against, false: honest}[checker == 4 && checked == 5]
	}}
}

func TestRingIsFound(t *testing.T) {
	want := []string{"org00 favours org01", "org00 favours org02", "org01 favours org00", "org01 favours org02", "org02 favours org00", "org02 favours org01"}
	if got := flagged(ring(1500).jobs(1)); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestFeudIsFound(t *testing.T) {
	if got := flagged(feud(600).jobs(1)); !slices.Equal(got, []string{"org04 disfavours org05"}) {
		t.Errorf("got %q", got)
	}
}

func TestPowerGrowsWithTheJobsOfAPair(t *testing.T) {
	const seeds = 10
	var rings, feuds []int
	for _, bundles := range []int{200, 400, 800} {
		inRings, inFeuds := 0, 0
		for seed := range uint64(seeds) {
			inRings, inFeuds = inRings+len(flagged(ring(bundles).jobs(seed))), inFeuds+len(flagged(feud(bundles).jobs(seed)))
		}
		t.Logf("%.0f jobs a pair: %d of %d in rings, %d of %d feuds", float64(bundles)*5/18/12, inRings, 6*seeds, inFeuds, seeds)
		rings, feuds = append(rings, inRings), append(feuds, inFeuds)
	}
	if !slices.IsSorted(rings) || !slices.IsSorted(feuds) || rings[2] < 5*seeds || feuds[2] < seeds*8/10 {
		t.Errorf("got %v and %v", rings, feuds)
	}
}

func TestSteeringIsFoundUnderItsHost(t *testing.T) {
	jobs := world{orgs: 18, bundles: 3000, steer: func(host string, checked int) (int, bool) { return 7, host == "host2" && checked == 8 }}.jobs(1)
	for host, want := range map[string][]string{"host0": nil, "host1": nil, "host2": {"org07 too_often org08"}, "host3": nil} {
		if got := flagged(slices.DeleteFunc(slices.Clone(jobs), func(j Job) bool { return j.Host != host })); !slices.Equal(got, want) {
			t.Errorf("at %s: got %q", host, got)
		}
	}
}

func TestAHostThatServesLittleButItsRingIsFoundAmongTheOthers(t *testing.T) {
	turn := 0
	jobs := world{orgs: 18, bundles: 2000, steer: func(_ string, checked int) (int, bool) {
		turn++
		return (checked + 1 + turn%2) % 3, checked < 3
	}}.jobs(1)
	for i, j := range jobs {
		if j.Checked < org(3) {
			jobs[i].Host = "the ring's"
		}
	}
	want := []string{"org00 too_often org01", "org00 too_often org02", "org01 too_often org00", "org01 too_often org02", "org02 too_often org00", "org02 too_often org01"}
	if got := flagged(jobs); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
	if got := flagged(slices.DeleteFunc(jobs, func(j Job) bool { return j.Host != "the ring's" })); got != nil {
		t.Errorf("its own audit can tell, so this tests nothing: %q", got)
	}
}

func TestOrderAndRepeatsChangeNothing(t *testing.T) {
	jobs := world{orgs: 18, bundles: 300}.jobs(1)
	want := Run(jobs)
	for _, j := range jobs[:100] {
		again, own := j, j
		again.Time, again.Side, own.Checker = j.Time.Add(time.Hour), -j.Side, j.Checked
		jobs = append(jobs, again, own)
	}
	rand.New(rand.NewPCG(1, 1)).Shuffle(len(jobs), func(i, j int) { jobs[i], jobs[j] = jobs[j], jobs[i] })
	if got := Run(jobs); !reflect.DeepEqual(got, want) {
		t.Errorf("got %d jobs, want %d", got.Jobs, want.Jobs)
	}
}

func TestAnyJobsGiveProbabilities(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for range 500 {
		jobs, orgs, sides := make([]Job, random.IntN(60)), 1+random.IntN(5), 1+random.IntN(3)
		for i := range jobs {
			checked := org(random.IntN(orgs))
			jobs[i] = Job{
				Bundle: fmt.Sprint(checked, random.IntN(20)), Checker: org(random.IntN(orgs)), Checked: checked, Author: checked,
				Family: org(random.IntN(2)), Kind: org(random.IntN(2)), Side: For - Side(random.IntN(sides)), Time: time.Unix(random.Int64N(5), 0),
			}
		}
		for _, p := range Run(jobs).Pairs {
			if tails := []float64{p.Favours, p.Disfavours, p.TooOften}; !(slices.Min(tails) > 0 && slices.Max(tails) <= 1 && p.ExpectedJobs > 0) {
				t.Fatalf("got %+v", p)
			}
		}
	}
}

func BenchmarkRun(b *testing.B) {
	jobs := world{orgs: 300, bundles: 10_000}.jobs(1)
	for b.Loop() {
		Run(jobs)
	}
}
