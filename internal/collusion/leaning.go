package collusion

import (
	"slices"
	"sort"
	"time"
)

// A tally counts jobs by side.
type tally struct{ pro, con int }

func (t tally) size() int           { return t.pro + t.con }
func (t tally) minus(u tally) tally { return tally{t.pro - u.pro, t.con - u.con} }

func (t tally) and(s Side) tally {
	if s == For {
		return tally{t.pro + 1, t.con}
	}
	return tally{t.pro, t.con + 1}
}

func tallyOf(jobs []*Job) (t tally) {
	for _, j := range jobs {
		t = t.and(j.Side)
	}
	return t
}

// A history is the jobs of one kind on one organization's work, with running tallies.
type history struct {
	times  []time.Time
	before []tally // one more than times
	// The median checker's rates, or 1 while too few have a rate of their own. A few that are
	// harsh or lazy with everyone move the others' mean, and with many jobs that would show.
	medianCon, medianPro float64
	critics              int // checkers that have found against it
}

// A checker with so many jobs on one organization's work has a rate of its own, and so many
// such checkers have a median.
const (
	jobsForARate    = 20
	ratesForAMedian = 5
)

func (h *history) between(from, to time.Time) tally {
	start := sort.Search(len(h.times), func(i int) bool { return !h.times[i].Before(from) })
	end := sort.Search(len(h.times), func(i int) bool { return h.times[i].After(to) })
	return h.before[end].minus(h.before[start])
}

// A meeting is a checker's jobs of one kind on one organization's work, and everyone else's.
type meeting struct {
	pair        *Pair
	history     *history
	own, others tally
}

// A habit is how a checker judges: its jobs, and how many of those others would have favoured.
type habit struct {
	tally
	expected float64
}

// habit is what a meeting shows of the checker's. Only work that others mostly favour counts,
// or a ring's members would make each other look lenient to everyone.
func (m meeting) habit() habit {
	if m.others.pro <= m.others.con {
		return habit{}
	}
	return habit{m.own, float64(m.own.size()*m.others.pro) / float64(m.others.size())}
}

// testLeaning asks whether a checker's verdicts on one organization lean further than that
// organization's work and the checker's own habits explain.
//
// Under the null, each job goes against the work as often as others' jobs of that kind did
// while the checker was active, less often if the checker is lenient to others too. The
// same holds, with the sides changed, for a harsh one.
func testLeaning(jobs []Job, pairs map[pairKey]*Pair) {
	active := map[string][2]time.Time{}
	for _, j := range jobs {
		span, known := active[j.Checker]
		if !known {
			span[0] = j.Time
		}
		active[j.Checker] = [2]time.Time{span[0], j.Time}
	}
	cons, pros, least := map[*Pair][]binomial{}, map[*Pair][]binomial{}, lowerLimits{}
	judged := slices.DeleteFunc(pointers(jobs), func(j *Job) bool { return j.Side == None })
	for _, alike := range grouped(judged, func(j *Job) string { return j.Kind }) {
		histories := historiesOf(alike)
		for _, done := range grouped(alike, func(j *Job) string { return j.Checker }) {
			meetings, all := meetingsOf(done, histories, active[done[0].Checker], pairs)
			for _, m := range meetings {
				p, here := m.pair, m.habit()
				elsewhere := habit{all.minus(here.tally), all.expected - here.expected}
				con, pro := least.rates(m, elsewhere)
				cons[p], pros[p] = append(cons[p], binomial{m.own.size(), con}), append(pros[p], binomial{m.own.size(), pro})
				p.For, p.Against = p.For+m.own.pro, p.Against+m.own.con
				p.OthersFor, p.OthersAgainst = p.OthersFor+m.others.pro, p.OthersAgainst+m.others.con
			}
		}
	}
	for _, p := range pairs {
		p.Favours, p.Disfavours = binomialTail(p.Against, cons[p]), binomialTail(p.For, pros[p])
	}
}

func historiesOf(alike []*Job) map[string]*history {
	histories := map[string]*history{}
	for _, on := range grouped(alike, func(j *Job) string { return j.Checked }) {
		h := &history{before: []tally{{}}, medianCon: 1, medianPro: 1}
		for i, j := range on {
			h.times, h.before = append(h.times, j.Time), append(h.before, h.before[i].and(j.Side))
		}
		var rates []float64
		for _, done := range grouped(on, func(j *Job) string { return j.Checker }) {
			if h.critics += min(1, tallyOf(done).con); len(done) >= jobsForARate {
				rates = append(rates, float64(tallyOf(done).con)/float64(len(done)))
			}
		}
		if slices.Sort(rates); len(rates) >= ratesForAMedian {
			h.medianCon, h.medianPro = rates[(len(rates)-1)/2], 1-rates[len(rates)/2]
		}
		histories[on[0].Checked] = h
	}
	return histories
}

// meetingsOf splits one checker's jobs of one kind, and adds up the habit that they show.
func meetingsOf(done []*Job, histories map[string]*history, active [2]time.Time, pairs map[pairKey]*Pair) (meetings []meeting, all habit) {
	for _, on := range grouped(done, func(j *Job) string { return j.Checked }) {
		m := meeting{pair: pairs[pairKey{on[0].Checker, on[0].Checked}], history: histories[on[0].Checked], own: tallyOf(on)}
		m.others = m.history.between(active[0], active[1]).minus(m.own)
		h := m.habit()
		meetings, all = append(meetings, m), habit{tally{all.pro + h.pro, all.con + h.con}, all.expected + h.expected}
	}
	return meetings, all
}

// rates returns the least rates at which a checker with some habit can be expected to find
// against, and for, the work that it met.
func (least lowerLimits) rates(m meeting, h habit) (con, pro float64) {
	others, usual := m.others, 1.0
	if h.size() > 0 {
		usual = min(1, h.expected/float64(h.size()))
	}
	conRatio, conOdds := shortfall(least.of(h.con, h.size()), 1-usual, h.size())
	proRatio, proOdds := shortfall(least.of(h.pro, h.size()), usual, h.size())
	if others.pro > others.con { // otherwise the few that passed it may be the lazy ones
		pro = scaled(min(least.of(others.pro, others.size()), m.history.medianPro), proRatio, proOdds)
	}
	if m.history.critics-min(1, m.own.con) < 2 { // or a feud would put everyone who is fair in the wrong
		return 0, pro
	}
	// A checker that often fails good work may be careless, and so pass bad work too.
	theirs := min(least.of(others.con, others.size()), m.history.medianCon)
	con = scaled(theirs, min(conRatio, proRatio), conOdds)
	// Where others are harsh to everyone, a fair checker passes more of all work than they do.
	passes := (1 - theirs) * (1 - least.of(h.con, h.size())) / usual
	return max(0, min(con, 1-passes)), pro
}

// shortfall compares a checker's rate in so many jobs with the usual one, as a ratio and as an odds
// ratio. Neither is above 1: no checker is expected to be further from a side than others are.
//
// A habit excuses only as far as it has had the chance to show. Otherwise, where all other work is
// good, a ring's members would pass for lazy.
func shortfall(rate, usual float64, jobs int) (ratio, odds float64) {
	shown := 1 / (1 + usual*float64(jobs))
	switch {
	case rate >= usual:
		return 1, 1
	case usual > 1-1e-9: // which gives no odds
		return max(rate, shown), 1
	}
	return max(rate/usual, shown), max(rate*(1-usual)/(usual*(1-rate)), shown)
}

// scaled applies the lower of the two. The ratio fits a checker that skips a share of its
// jobs, and the odds ratio one that does them all with a threshold of its own.
func scaled(rate, ratio, odds float64) float64 {
	return min(rate*ratio, rate*odds/(1-rate+rate*odds))
}
