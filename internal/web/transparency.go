package web

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sjnode/sjnode/internal/record"
)

// trendQuarters is how many quarters a report compares.
const trendQuarters = 6

type transparencyPage struct {
	Quarter, Previous, Next record.Quarter // Next is 0 for the present quarter
	From, To                time.Time
	Counts                  map[string]uint64
	Columns, Charts         []chart
}

type chart struct {
	Title, Note string
	Bars        []bar
}

type bar struct {
	Label, Tone string
	Value       uint64
	// Share is of the longest bar, and Rest what it leaves, in per cent.
	Share, Rest float64
}

// breakdowns are the charts, each of the counters under some prefixes.
var breakdowns = []struct{ title, note, prefixes string }{
	{"Reproductions", "Verdicts on claims, after re-running the code. Those on canaries are included.", "reproduction"},
	{"Reviews", "Methods, domain and adversarial verdicts on claims.", "methods_review domain_review adversarial_review"},
	{"Proofs and replications", "Verdicts of proof checks, and of comparisons with new measurements.", "proof_check replication_match"},
	{"Who verified", "Verdicts by the model family that each verifier declared.", "family"},
	{"Challenges", "By the ground that was given.", "challenge"},
	{"Challenge panels", "Panelists’ verdicts. Two that agree settle a challenge.", "challenge_review"},
	{"Retractions", "By reason. A retracted study stays readable under its notice.", "retraction"},
	{"Withdrawals", "By reason. A withdrawn study’s files are erased.", "withdrawal"},
	{"Rulings on texts", "What members decided about addenda, notices and posts.", "words"},
}

func total(byLog map[string]map[string]uint64) map[string]uint64 {
	sum := map[string]uint64{}
	for _, counts := range byLog {
		for name, n := range counts {
			sum[name] += n
		}
	}
	return sum
}

func newChart(title, note string, bars []bar) chart {
	most := uint64(1)
	for _, b := range bars {
		most = max(most, b.Value)
	}
	for i, b := range bars {
		bars[i].Share = float64(1000*b.Value/most) / 10
		bars[i].Rest = 100 - bars[i].Share
	}
	return chart{title, note, bars}
}

func (v *visit) transparency() (any, error) {
	now := record.QuarterOf(v.reader.Ledger.Now())
	q := now
	if name := v.request.PathValue("quarter"); name != "" {
		var year, part int
		_, _ = fmt.Sscanf(name, "%4d-Q%1d", &year, &part)
		if q = record.Quarter(4*year + part - 1); q.String() != name || q > now || year < 1970 {
			return nil, errNoPage
		}
	}
	byLog, err := v.reader.Record.Tally(q)
	if err != nil {
		return nil, err
	}
	p := &transparencyPage{Quarter: q, Previous: q - 1, From: q.Start(), To: (q + 1).Start().Add(-time.Second), Counts: total(byLog)}
	if q < now {
		p.Next = q + 1
	}
	var weeks, trend, members []bar
	for day := p.From; day.Before(p.To); day = day.AddDate(0, 0, 7) {
		weeks = append(weeks, bar{Label: day.Format("2 Jan"), Value: p.Counts[fmt.Sprint("week/", len(weeks))]})
	}
	for earlier := q - trendQuarters + 1; earlier <= q; earlier++ {
		counts, err := v.reader.Record.Tally(earlier)
		if err != nil {
			return nil, err
		}
		trend = append(trend, bar{Label: earlier.String(), Value: total(counts)["studies"]})
	}
	p.Columns = []chart{newChart("Entries, week by week", "On all members’ logs, from the day shown.", weeks), newChart("Studies, quarter by quarter", "Corrections included.", trend)}
	for _, b := range breakdowns {
		p.Charts = append(p.Charts, newChart(b.title, b.note, breakdown(p.Counts, strings.Fields(b.prefixes))))
	}
	for _, m := range v.Federation.Members {
		members = append(members, bar{Label: m.Name, Value: byLog[m.Log]["studies"]})
	}
	p.Charts = append(p.Charts, newChart("Where studies opened", "By member.", members))
	return p, nil
}

func breakdown(counts map[string]uint64, prefixes []string) (bars []bar) {
	sums := map[string]uint64{}
	for name, n := range counts {
		if prefix, label, ok := strings.Cut(name, "/"); ok && slices.Contains(prefixes, prefix) {
			sums[label] += n
		}
	}
	for label, n := range sums {
		bars = append(bars, bar{Label: words(label), Tone: tone(label), Value: n})
	}
	slices.SortFunc(bars, func(a, b bar) int { return cmp.Or(cmp.Compare(b.Value, a.Value), cmp.Compare(a.Label, b.Label)) })
	return bars
}
