package scenario

import (
	"math"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/net/html"
)

func TestNoTextCellIsAFormula(t *testing.T) {
	for text, want := range map[any]string{"=1+1": "'=1+1", " @x": " '@x", "\t-4m": " '-4m", "a;+b": "a;'+b", "a-b": "a-b", "x\r=y": "x =y", -4: "-4", -0.25: "-0.25", -1e-9: "0"} {
		if got := cell(text); got != want {
			t.Errorf("%#v is written %q, not %q", text, got, want)
		}
	}
}

func TestIntervalsAreStudents(t *testing.T) {
	// The deviation is √2.5, and t is 2.776 with four degrees of freedom.
	if e := estimate([]float64{1, 2, math.NaN(), 3, 4, 5}, -inf, inf); e.Runs != 5 || e.Mean != 3 || *e.Low != 1.0368 || *e.High != 4.9632 {
		t.Errorf("got %+v, from %v to %v", e, *e.Low, *e.High)
	}
	if e := estimate([]float64{0, 1}, 0, 1); *e.Low != 0 || *e.High != 1 {
		t.Errorf("a share is from %v to %v", *e.Low, *e.High)
	}
	if e := estimate([]float64{7}, 0, inf); e.Mean != 7 || e.Low != nil {
		t.Errorf("one run gives %+v", e)
	}
	random, covered := rand.New(rand.NewPCG(1, 1)), 0
	for range 2000 {
		if e := estimate([]float64{random.NormFloat64(), random.NormFloat64(), random.NormFloat64()}, -inf, inf); *e.Low < 0 && 0 < *e.High {
			covered++
		}
	}
	if covered < 1870 || covered > 1930 {
		t.Errorf("%d of 2000 intervals hold the true mean", covered)
	}
}

func TestASweepIsSummarizedAndItsReportStandsAlone(t *testing.T) {
	t.Parallel()
	const hostile = `<script>alert(1)</script><img src=x>`
	e := run(t, written(t, "title = '"+hostile+"'\nabout = '"+hostile+"'\nfamilies = ['=cmd()', 'gpt']\n"+small+`
[[agents]]
count = 3
studies_per_day = 0.5
[[sweep.vary]]
setting = "about"
values = ['`+hostile+`', '=1+1']
`), Options{Seed: 7, Seeds: 2, Set: []string{"nodes=['a']"}, Sweep: []string{"agents.honest.count=2,4"}})
	e.some("runs", "run", "8", "variant", "4", "seed", "8", "about", "'=1+1", "agents.honest.count", "4")
	e.some("agents", "run", "8", "agent", "honest_3", "family", "'=cmd()")
	e.none("agents", "run", "5", "agent", "honest_3")
	mean := float64(len(e.rows("truth", "run", "7"))+len(e.rows("truth", "run", "8"))) / 2
	e.measures(3, "studies", "", mean)
	e.some("summary", "variant", "4", "measure", "studies", "runs", "2", "mean", number(mean))

	page, err := html.Parse(strings.NewReader(e.file(reportFile)))
	if err != nil {
		t.Fatal(err)
	}
	count := map[string]int{}
	for n := range page.Descendants() {
		if n.Type == html.ElementNode {
			count[n.Data]++
		}
		for _, a := range n.Attr {
			if a.Key == "src" || a.Key == "href" || strings.Contains(a.Val, "NaN") || strings.Contains(a.Val, "Zgotmpl") {
				t.Errorf("a %s has %s=%q", n.Data, a.Key, a.Val)
			}
		}
		if n.Data == "h1" && n.FirstChild.Data != hostile {
			t.Errorf("the title is %q", n.FirstChild.Data)
		}
	}
	if count["script"]+count["img"]+count["link"] > 0 || count["polyline"] == 0 || count["polygon"] == 0 || count["circle"] == 0 {
		t.Errorf("the report has %v", count)
	}
}

func TestTheReportSaysWhenAMeanIsOfFewerRuns(t *testing.T) {
	p, err := newPlan(written(t, "[[agents]]\n"), Options{Seeds: 3}, behaviours)
	if err != nil {
		t.Fatal(err)
	}
	results := []*result{{measures: []measure{{"jobs", "", 4}, {"wrong_share", "", 0.5}}}, {measures: []measure{{"jobs", "", 4}}}, {measures: []measure{{"jobs", "", 4}}}}
	report, err := renderReport(p, &Summary{Seeds: 3, Variants: []Variant{summarize(p.variants[0], results)}}, results)
	for _, want := range []string{">4<small>4 to 4</small></td>", ">0.5<small>in 1 of 3 runs</small></td>"} {
		if err != nil || !strings.Contains(string(report), want) {
			t.Errorf("the report lacks %s: %v", want, err)
		}
	}
}

func TestAGroupHasOneColourAndOneLine(t *testing.T) {
	p, err := newPlan(written(t, "[[agents]]\nname = 'x'\n[[agents]]\nname = 'y'\n"), Options{Sweep: []string{"days=1,2"}}, behaviours)
	if err != nil {
		t.Fatal(err)
	}
	s, results := &Summary{Seeds: 1}, []*result(nil)
	for i, v := range p.variants {
		n := float64(i)
		results = append(results, &result{measures: []measure{{"jobs", "", n + 2}, {"jobs", "x", 2}, {"jobs", "y", n}, {"wrong_share", "", n}, {"wrong_share", "y", n}}})
		s.Variants = append(s.Variants, summarize(v, results[i:]))
	}
	report, err := renderReport(p, s, results)
	var legends []string
	for _, m := range regexp.MustCompile(`<li>.*?stroke="(#\w+)".*?</svg> (\w+)`).FindAllStringSubmatch(string(report), -1) {
		legends = append(legends, m[2]+m[1])
	}
	if got := strings.Join(legends, " "); err != nil || got != "all#0072b2 x#d55e00 y#009e73 y#009e73" {
		t.Errorf("the legends are %s (%v)", got, err)
	}
}
