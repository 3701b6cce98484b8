package items

import (
	"fmt"
	"math"
	"strings"
)

// A finding is a claim with the table that it rests on. Its flaw, if it has one, is wide
// enough that no rounding or choice of method could explain it.
type finding struct {
	statement, method string
	label             string // of the declared result
	value             float64
	table             []string // lines of CSV
}

// findings fit any topic.
var findings = []func(d dice, t topic, flawed bool) finding{
	direction, interval, confounding, extrapolation, multiplicity, leakage, exclusion, pseudoreplication, counterexample,
}

func (f *finding) row(format string, values ...any) {
	f.table = append(f.table, fmt.Sprintf(format, values...))
}

// Readings are counted in tenths, so that a seed gives the same digits on every machine.
func tenths(n int) float64 { return float64(n) / 10 }

func meanOf(total, count int) float64 { return math.Round(float64(total)/float64(count)) / 10 }

func column(name string) string { return strings.ReplaceAll(name, " ", "_") }

func (t topic) reading() string { return column(t.outcome) + " (" + t.unit + ")" }

// codes returns different labels for some subjects.
func (t topic) codes(d dice, count int) (codes []string) {
	for _, n := range d.Perm(900)[:count] {
		codes = append(codes, fmt.Sprint(strings.ToUpper(t.subject[:1]), 100+n))
	}
	return codes
}

// direction is flawed by a difference that runs the other way.
func direction(d dice, t topic, flawed bool) (f finding) {
	each, base, gap, higher := d.between(5, 8), d.between(350, 550), d.between(90, 160), d.IntN(2)
	f.row("%s,group,%s", column(t.subject), t.reading())
	total := 0
	for i, code := range t.codes(d, 2*each) {
		value := base + d.between(-20, 20)
		if i%2 == higher {
			value += gap
			total += value
		} else {
			total -= value
		}
		f.row("%s,%s,%.1f", code, []string{"control", "treated"}[i%2], tenths(value))
	}
	f.label, f.value = "the gap between the means", meanOf(total, each)
	f.method = fmt.Sprintf("We drew lots to decide which %ss had %s, and measured each without knowing its group.", t.subject, t.treatment)
	f.statement = fmt.Sprintf("In this sample, the mean %s of %ss with %s was %.1f %s %s that of the controls.",
		t.outcome, t.subject, t.treatment, f.value, t.unit, either(flawed == (higher == 1), "below", "above"))
	return f
}

// interval is flawed by a standard error about as large as the estimate.
func interval(d dice, t topic, flawed bool) (f finding) {
	estimate := d.between(400, 650)
	spread := estimate * 10 / either(flawed, d.between(7, 12), d.between(40, 70))
	f.row("pairs,mean_change (%%),standard_error (%%)")
	f.row("%d,%.2f,%.2f", d.between(60, 99), float64(estimate)/100, float64(spread)/100)
	f.label, f.value = "the mean change in percent", float64(estimate)/100
	f.method = fmt.Sprintf("In each matched pair of %ss, a coin chose the one that had %s. The instrument reports only the mean of the "+
		"paired changes and its standard error. The changes were close to normal.", t.subject, t.treatment)
	f.statement = fmt.Sprintf("With %s, %s changed by an estimated %.2f%%, and the 95%% confidence interval of that change excludes zero.", t.treatment, t.outcome, f.value)
	return f
}

// confounding is flawed by groups that coincide with something else.
func confounding(d dice, t topic, flawed bool) (f finding) {
	each, base, gap, total := 2*d.between(3, 4), d.between(350, 550), d.between(90, 160), 0
	f.row("%s,group,%s,%s", column(t.subject), column(t.nuisance), t.reading())
	for i, code := range t.codes(d, 2*each) {
		value := base + d.between(-20, 20) + i%2*gap
		total += value * (i%2*2 - 1)
		f.row("%s,%s,%c,%.1f", code, []string{"control", "treated"}[i%2], 'A'+either(flawed, i%2, i/2%2), tenths(value))
	}
	f.label, f.value = "the gap between the means", meanOf(total, each)
	f.method = fmt.Sprintf("We compared %ss with and without %s, allotted by a schedule that was drawn up beforehand, and noted the %s used for each.", t.subject, t.treatment, t.nuisance)
	f.statement = fmt.Sprintf("The %ss with %s had a mean %s %.1f %s higher than the controls, and which %s was used cannot account for that gap.",
		t.subject, t.treatment, t.outcome, f.value, t.unit, t.nuisance)
	return f
}

// extrapolation is flawed by measurements that cover a fifth of the claimed range.
func extrapolation(d dice, t topic, flawed bool) (f finding) {
	base, slope := d.between(200, 300), d.between(4, 7) // for each tenth of the scale
	f.row("%s (%s),%s", column(t.driver), t.driverUnit, t.reading())
	for i := range 9 {
		x := 10 + i*either(flawed, 2, 10)
		f.row("%d,%.1f", x*t.scale/10, tenths(base+slope*(x-10)+d.between(-2, 2)))
	}
	f.label, f.value = "the slope", float64(slope)/float64(t.scale)
	f.method = fmt.Sprintf("We measured %s at evenly spaced values of %s, and fitted a straight line. Each row is the mean of several %ss.", t.outcome, t.driver, t.subject)
	f.statement = fmt.Sprintf("In our measurements, %s rises close to linearly with %s over the whole range from %d to %d %s.", t.outcome, t.driver, t.scale, 9*t.scale, t.driverUnit)
	return f
}

// multiplicity is flawed by a p-value that is small only until it is corrected.
func multiplicity(d dice, t topic, flawed bool) (f finding) {
	count := d.between(12, 20)
	best, p := d.between(1, count), either(flawed, d.between(200, 450), d.between(1, 9))
	f.row("variant,uncorrected_p")
	for i := 1; i <= count; i++ {
		f.row("V%02d,%.4f", i, float64(either(i == best, p, d.between(600, 9900)))/1e4)
	}
	f.label, f.value = "the smallest uncorrected p-value", float64(p)/1e4
	f.method = fmt.Sprintf("We tried several variants of %s, each against its own randomized controls, with one planned two-sided test of %s for each.", t.treatment, t.outcome)
	f.statement = fmt.Sprintf("The effect of variant V%02d on %s is significant at the 0.05 level after a Bonferroni correction for all the variants tried.", best, t.outcome)
	return f
}

// leakage is flawed by test subjects that the model was fitted to.
func leakage(d dice, t topic, flawed bool) (f finding) {
	fitted, tested, total := d.between(8, 11), d.between(5, 6), 0
	codes := t.codes(d, fitted+tested)
	if flawed {
		copy(codes[fitted+1:], shuffled(d, codes[:fitted]))
	}
	f.row("%s,used_for,%s,predicted", column(t.subject), t.reading())
	readings := map[string][2]int{}
	for i, code := range codes {
		if _, known := readings[code]; !known {
			readings[code] = [2]int{d.between(300, 700), d.between(5, 30) * pick(d, -1, 1)}
		}
		value, miss := readings[code][0], readings[code][1]
		if i >= fitted {
			total += max(miss, -miss)
		}
		f.row("%s,%s,%.1f,%.1f", code, either(i < fitted, "fitting", "testing"), tenths(value), tenths(value+miss))
	}
	f.label, f.value = "the mean absolute error", meanOf(total, tested)
	f.method = fmt.Sprintf("We fitted a model of %s to one list of %ss, and scored its predictions on a second list.", t.outcome, t.subject)
	f.statement = fmt.Sprintf("The model predicted %s with a mean absolute error of %.1f %s on %d %ss that played no part in fitting it.", t.outcome, f.value, t.unit, tested, t.subject)
	return f
}

// exclusion is flawed by a mean that silently leaves out the low readings.
func exclusion(d dice, t topic, flawed bool) (f finding) {
	const low = 4
	count, base, total, counted := d.between(10, 13), d.between(600, 800), 0, 0
	f.row("%s,%s", column(t.subject), t.reading())
	order := d.Perm(count)
	for i, code := range t.codes(d, count) {
		value := base + d.between(-30, 30) - either(order[i] < low, 350, 0)
		if order[i] >= low || !flawed {
			total, counted = total+value, counted+1
		}
		f.row("%s,%.1f", code, tenths(value))
	}
	f.label, f.value = "the mean", meanOf(total, counted)
	f.method = fmt.Sprintf("We measured %ss that had %s. Every reading passed the instrument's own check.", t.subject, t.treatment)
	f.statement = fmt.Sprintf("Over all %d %ss in this series, with none left out, the mean %s was %.1f %s.", count, t.subject, t.outcome, f.value, t.unit)
	return f
}

// pseudoreplication is flawed by repeated readings of three subjects.
func pseudoreplication(d dice, t topic, flawed bool) (f finding) {
	count, base, total := 3*d.between(4, 6), d.between(350, 700), 0
	codes := t.codes(d, count)
	f.row("reading,%s,%s", column(t.subject), t.reading())
	for i, n := range d.Perm(count) {
		value := base + d.between(-40, 40)
		total += value
		f.row("%d,%s,%.1f", i+1, codes[either(flawed, n%3, n)], tenths(value))
	}
	f.label, f.value = "the mean", meanOf(total, count)
	f.method = fmt.Sprintf("We took a baseline of %s, and logged each reading with the code of its %s.", t.outcome, t.subject)
	f.statement = fmt.Sprintf("The baseline %s averaged %.1f %s over %d different %ss, each measured once.", t.outcome, f.value, t.unit, count, t.subject)
	return f
}

// counterexample is flawed by two readings well past the bound.
func counterexample(d dice, t topic, flawed bool) (f finding) {
	count, bound := d.between(12, 18), d.between(50, 75)
	f.row("%s,%s", column(t.subject), t.reading())
	order := d.Perm(count)
	for i, code := range t.codes(d, count) {
		f.row("%s,%.1f", code, tenths(10*bound+either(flawed && order[i] < 2, d.between(60, 140), -d.between(20, 200))))
	}
	f.label, f.value = "the bound", float64(bound)
	f.method = fmt.Sprintf("We fixed a bound on %s beforehand, and then measured a series of untreated %ss.", t.outcome, t.subject)
	f.statement = fmt.Sprintf("In every one of the %d untreated %ss in this series, %s was below %d %s.", count, t.subject, t.outcome, bound, t.unit)
	return f
}
