package scenario

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
)

// A Summary is what an experiment found.
type Summary struct {
	Title string `json:"title"`
	// Seed is the first of Seeds, with each of which every variant ran.
	Seed     uint64    `json:"seed"`
	Seeds    int       `json:"seeds"`
	Variants []Variant `json:"variants"`
	// Report is the path of the HTML report, and Files the names of all that was written beside it.
	Report string   `json:"report"`
	Files  []string `json:"files"`
}

// A Variant is one combination of the values that are swept.
type Variant struct {
	// Settings are such as "rules.screens=1". Without a sweep there are none.
	Settings  []string   `json:"settings"`
	Estimates []Estimate `json:"estimates"`
}

// An Estimate is a measure's mean over the seeds.
type Estimate struct {
	Measure string `json:"measure"`
	// Group is "" for all the agents together.
	Group string `json:"group"`
	// Runs is how many had anything to measure.
	Runs int     `json:"runs"`
	Mean float64 `json:"mean"`
	// Low and High bound the 95% confidence interval, by Student's t. They are nil with one run.
	Low  *float64 `json:"low"`
	High *float64 `json:"high"`
}

// estimate leaves out values that are NaN, and cuts the interval off where the measure's range ends.
func estimate(values []float64, least, most float64) (e Estimate) {
	values = only(values, func(v float64) bool { return !math.IsNaN(v) })
	if e.Runs = len(values); e.Runs == 0 {
		return e
	}
	mean, deviation := stat.MeanStdDev(values, nil)
	if e.Mean = rounded(mean); e.Runs > 1 {
		n := float64(e.Runs)
		half := distuv.StudentsT{Sigma: 1, Nu: n - 1}.Quantile(0.975) * stat.StdErr(deviation, n)
		e.Low, e.High = new(rounded(max(mean-half, least))), new(rounded(min(mean+half, most)))
	}
	return e
}

// rounded drops the digits in which one processor's arithmetic may differ from another's.
func rounded(v float64) float64 { return math.Round(v*1e4)/1e4 + 0 }

// summarize takes the results of one variant.
func summarize(v variant, results []*result) Variant {
	out := Variant{Settings: []string{}, Estimates: []Estimate{}}
	for _, s := range v.settings {
		out.Settings = append(out.Settings, s.key+"="+s.text())
	}
	for _, d := range definitions {
		for _, group := range append([]string{""}, v.groupNames()...) {
			var values []float64
			for _, r := range results {
				if i := slices.IndexFunc(r.measures, func(m measure) bool { return m.name == d.name && m.group == group }); i >= 0 {
					values = append(values, r.measures[i].value)
				}
			}
			if e := estimate(values, d.least, d.most); e.Runs > 0 {
				e.Measure, e.Group = d.name, group
				out.Estimates = append(out.Estimates, e)
			}
		}
	}
	return out
}
