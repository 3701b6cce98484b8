package plot

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestTicksCoverAnyRangeWithAFew(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 2000 {
		scale := math.Pow10(random.IntN(12) - 4)
		low, high := -random.Float64()*scale*float64(random.IntN(2)), random.Float64()*scale*float64(random.IntN(2))
		if all := ticks(low, high, 0); len(all) < 2 || len(all) > 8 || all[0] > low || all[len(all)-1] < high {
			t.Fatalf("from %v to %v, the ticks are %v", low, high, all)
		}
	}
}

func TestPointsAreWhereTheAxesSay(t *testing.T) {
	c := Chart{Title: "<b>", Categories: []string{"one", "two"}}
	c.Add("", Point{0, 0, 0, 0})
	c.Add("", Point{1, 4, 2, 10})
	figure, err := c.HTML()
	for _, want := range []string{`points="122.5,180.0 271.5,112.0"`, `y1="146.0" y2="10.0"`, "<title>4 (2 to 10)</title>", "<figcaption>&lt;b&gt;"} {
		if !strings.Contains(string(figure), want) {
			t.Errorf("no %s in %s (%v)", want, figure, err)
		}
	}
}

func TestBrief(t *testing.T) {
	for v, want := range map[float64]string{0.123456: "0.123", 12345.6: "12346", -99.96: "-100", 0.1 + 0.2: "0.3", math.Copysign(0, -1): "0"} {
		if got := Brief(v); got != want {
			t.Errorf("%v is %s, not %s", v, got, want)
		}
	}
}

func TestNumbersAreToScaleOrSaidNotToBe(t *testing.T) {
	const even = `points="97.7,180.0 197.0,180.0 296.3,180.0"`
	for categories, want := range map[string]struct {
		points    string
		distorted bool
	}{
		"0 0.25 1":    {`points="97.7,180.0 147.3,180.0 296.3,180.0"`, false},
		"4 3 0":       {`points="97.7,180.0 147.3,180.0 296.3,180.0"`, false},
		"0.1 0.2 0.3": {even, false},
		"0s 1d 9d":    {even, false},
		"1 10 1000":   {even, true},
		"2 1 3":       {even, true},
		"1 2 inf":     {even, true},
	} {
		c := Chart{Categories: strings.Fields(categories), Lines: []Line{{Points: []Point{{X: 0}, {X: 1}, {X: 2}}}}}
		figure, err := c.HTML()
		if !strings.Contains(string(figure), want.points) || strings.Contains(string(figure), "not to scale") != want.distorted {
			t.Errorf("%s: want %v in %s (%v)", categories, want, figure, err)
		}
	}
}
