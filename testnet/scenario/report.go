package scenario

import (
	"bytes"
	"cmp"
	_ "embed"
	"fmt"
	"html/template"
	"slices"
	"strconv"
	"strings"

	"github.com/sjnode/sjnode/internal/plot"
)

//go:embed report.html
var reportSource string

var reportTemplate = template.Must(template.New("report").Parse(reportSource))

// maxLines is the most variants that share a chart over time.
const maxLines = 12

// everyone is what the report calls the groups together.
const everyone = "all"

type reportPage struct {
	*Summary
	About, Source string
	Fixed         []string
	// Headings and Rows are the table of measures, with a column for each variant.
	Headings        []string
	Rows            []reportRow
	Swept, OverTime []plot.Chart
	TooManyVariants bool
}

type reportRow struct {
	Measure, Meaning, Group string
	Span                    int
	Cells                   [][]string // a mean, and the notes under it
}

func renderReport(p *plan, s *Summary, results []*result) ([]byte, error) {
	page := reportPage{Summary: s, About: p.variants[0].About, Source: string(p.text), TooManyVariants: len(p.variants) > maxLines}
	for _, set := range p.fixed {
		page.Fixed = append(page.Fixed, set.key+"="+set.text())
	}
	for _, v := range p.variants {
		page.Headings = append(page.Headings, cmp.Or(v.label(0), "Value"))
	}
	for _, d := range definitions {
		groups := groupsWith(s, d.name)
		for i, group := range groups {
			row := reportRow{Group: cmp.Or(group, everyone)}
			if i == 0 {
				row.Measure, row.Meaning, row.Span = d.name, d.meaning, len(groups)
			}
			for _, v := range s.Variants {
				row.Cells = append(row.Cells, v.find(d.name, group).text(s.Seeds))
			}
			page.Rows = append(page.Rows, row)
		}
		if len(groups) == 2 && s.alike(d.name, groups[0], groups[1]) { // one group is all there is to measure
			groups = groups[1:]
		}
		page.Swept = append(page.Swept, p.measureCharts(s, d, groups)...)
	}
	page.OverTime = p.timeCharts(results)
	var out bytes.Buffer
	err := reportTemplate.Execute(&out, page)
	return out.Bytes(), err
}

// label names a variant by its settings from one axis on.
func (v variant) label(from int) string {
	var parts []string
	for _, s := range v.settings[min(from, len(v.settings)):] {
		parts = append(parts, strings.TrimPrefix(strings.TrimPrefix(s.key, "rules."), "agents.")+" = "+s.text())
	}
	return strings.Join(parts, ", ")
}

func groupsWith(s *Summary, measure string) (groups []string) {
	for _, v := range s.Variants {
		for _, e := range v.Estimates {
			if e.Measure == measure && !slices.Contains(groups, e.Group) {
				groups = append(groups, e.Group)
			}
		}
	}
	return groups
}

func (s *Summary) alike(measure, one, other string) bool {
	return !slices.ContainsFunc(s.Variants, func(v Variant) bool { return v.find(measure, one).point(0) != v.find(measure, other).point(0) })
}

// palette names the lines that are compared: the variants, by their settings from one axis on, or if those are alike, the groups.
func (p *plan) palette(from int) (names []string) {
	for _, v := range p.variants {
		if !slices.Contains(names, v.label(from)) {
			names = append(names, v.label(from))
		}
	}
	if len(names) > 1 {
		return names
	}
	return append([]string{everyone}, p.variants[0].groupNames()...)
}

// find returns an estimate of no runs if the variant has none.
func (v Variant) find(measure, group string) Estimate {
	if i := slices.IndexFunc(v.Estimates, func(e Estimate) bool { return e.Measure == measure && e.Group == group }); i >= 0 {
		return v.Estimates[i]
	}
	return Estimate{}
}

func (e Estimate) text(seeds int) []string {
	if e.Runs == 0 {
		return []string{"–"}
	}
	lines := []string{plot.Brief(e.Mean)}
	if e.Low != nil {
		lines = append(lines, plot.Brief(*e.Low)+" to "+plot.Brief(*e.High))
	}
	if e.Runs < seeds { // the others had nothing to measure
		lines = append(lines, fmt.Sprintf("in %d of %d runs", e.Runs, seeds))
	}
	return lines
}

func (e Estimate) point(x float64) plot.Point {
	p := plot.Point{X: x, Y: e.Mean, Low: e.Mean, High: e.Mean}
	if e.Low != nil {
		p.Low, p.High = *e.Low, *e.High
	}
	return p
}

// measureCharts plots a measure. Without a sweep, it compares the groups. With one, it goes along the first
// axis, with a line for each group or, if there are more axes, a chart for each group and a line for those.
func (p *plan) measureCharts(s *Summary, d definition, groups []string) (charts []plot.Chart) {
	if len(p.variants) == 1 {
		chart := plot.Chart{Title: d.meaning, XLabel: "group"}
		for _, group := range only(groups, func(group string) bool { return group != "" }) {
			chart.Add("", s.Variants[0].find(d.name, group).point(float64(len(chart.Categories))))
			chart.Categories, chart.Apart = append(chart.Categories, group), true
		}
		return only([]plot.Chart{chart}, func(c plot.Chart) bool { return len(c.Categories) > 1 && c.Varies() })
	}
	var values []string
	for _, v := range p.variants {
		if text := v.settings[0].text(); !slices.Contains(values, text) {
			values = append(values, text)
		}
	}
	blank, single := plot.Chart{Title: d.meaning, XLabel: p.axes()[0], Categories: values, Palette: p.palette(1)}, len(p.variants) == len(values)
	for _, group := range groups {
		if len(charts) == 0 || !single {
			charts = append(charts, blank)
		}
		chart := &charts[len(charts)-1]
		if !single && group != "" {
			chart.Title += ": " + group
		}
		for i, v := range p.variants {
			line := v.label(1)
			if single {
				line = cmp.Or(group, everyone)
			}
			if e := s.Variants[i].find(d.name, group); e.Runs > 0 {
				chart.Add(line, e.point(float64(slices.Index(values, v.settings[0].text()))))
			}
		}
	}
	return only(charts, plot.Chart.Varies)
}

// timeCharts gives one variant a chart for each subject. Several variants get one for each line of those.
func (p *plan) timeCharts(results []*result) (charts []plot.Chart) {
	for i, v := range p.variants[:min(len(p.variants), maxLines)] {
		runs := results[i*p.seeds : (i+1)*p.seeds]
		for j, s := range runs[0].series {
			title, line := s.chart, s.line
			if len(p.variants) > 1 {
				title, line = strings.TrimSuffix(s.chart+": "+s.line, ": "), v.label(0)
			}
			at := slices.IndexFunc(charts, func(c plot.Chart) bool { return c.Title == title })
			if at < 0 {
				at, charts = len(charts), append(charts, plot.Chart{Title: title, XLabel: "day", Palette: p.palette(0)})
			}
			for d := range s.values {
				var values []float64
				for _, r := range runs {
					values = append(values, r.series[j].values[d])
				}
				if e := estimate(values, s.least, inf); e.Runs > 0 {
					charts[at].Add(line, e.point(float64(d+1)))
				}
			}
		}
	}
	return only(charts, plot.Chart.Varies)
}

// Seeded says which seeds ran.
func (r reportPage) Seeded() string {
	if r.Seeds == 1 {
		return "seed " + strconv.FormatUint(r.Seed, 10)
	}
	return fmt.Sprintf("seeds %d to %d", r.Seed, r.Seed+uint64(r.Seeds)-1)
}
