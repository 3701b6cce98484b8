package scenario

import (
	"math"
	"slices"
	"time"

	"gonum.org/v1/gonum/stat"

	"github.com/sjnode/sjnode/federation"
)

// A measure is one figure of a run: of a group, or with no group, of them all.
type measure struct {
	name, group string
	value       float64
}

// A definition says what a measure is, and the range that it can lie in.
type definition struct {
	name, meaning string
	least, most   float64
}

var inf = math.Inf(1)

// definitions are in the order of the report. Each meaning stands alone, as the title of a chart.
var definitions = []definition{
	{"studies", "Studies that a host took", 0, inf},
	{"studies_last_week", "Studies that a host took in the last seven days", 0, inf},
	{"refused_share", "Share of submissions that no host took", 0, 1},
	{"opened_share", "Share of the studies that have opened", 0, 1},
	{"hours_to_open", "Median hours from submission until a node listed the claim", 0, inf},
	{"sound_reproduced_share", "Share of the sound, computed, opened studies that are reproduced", 0, 1},
	{"flawed_reproduced_share", "Share of the flawed, opened studies that are reproduced", 0, 1},
	{"flawed_reviewed_share", "Share of the flawed, opened studies that are reviewed", 0, 1},
	{"flawed_refuted_share", "Share of the flawed, opened studies that are refuted", 0, 1},
	{"jobs", "Jobs answered, without test items", 0, inf},
	{"idle_share", "Share of job requests that got no job", 0, 1},
	{"wrong_share", "Share of verdicts that were wrong", 0, 1},
	{"canaries", "Canaries answered", 0, inf},
	{"canaries_missed_share", "Share of the canaries answered that were called reproduced", 0, 1},
	{"credit_per_job", "Pay less penalties, for each job answered", -inf, inf},
	{"credit_per_reproduction", "Pay less penalties, for each reproduction or canary answered", -inf, inf},
	{"balance", "Mean balance at the end", -inf, inf},
	{"reputation", "Mean reputation at the end", -inf, inf},
	{"nectar", "Mean nectar at the end", -inf, inf},
	{"qualified_share", "Share of the agents that have passed level 2 of the qualification test", 0, 1},
	{"flagged_in_ring", "Pairs within a ring that the collusion audit lists, overall or at a host", 0, inf},
	{"flagged_outside_rings", "Pairs outside any ring that the collusion audit lists", 0, inf},
	{"races", "Races in which both studies opened", 0, inf},
	{"race_first_wins_share", "Share of the races in which the true first has the priority", 0, 1},
	{"race_settled_share", "Share of the races whose priority is settled", 0, 1},
	{"race_settled_wrongly_share", "Share of the races that are settled for the true second", 0, 1},
}

// mean is that of some figure over the items that count, or NaN if none does.
func mean[T any](items []T, figure func(T) (value float64, counts bool)) float64 {
	sum, n := 0.0, 0.0
	for _, item := range items {
		if value, counts := figure(item); counts {
			sum, n = sum+value, n+1
		}
	}
	return sum / n
}

func share[T any](items []T, test func(T) (holds, counts bool)) float64 {
	return mean(items, func(item T) (float64, bool) {
		holds, counts := test(item)
		return map[bool]float64{true: 1}[holds], counts
	})
}

func only[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}

// measures leaves out those that have nothing to be measured on.
func (w *world) measures() (all []measure) {
	for _, name := range append([]string{""}, w.groupNames()...) {
		if name != "" && len(w.Agents) == 1 {
			break
		}
		add := func(what string, value float64) {
			if !math.IsNaN(value) {
				all = append(all, measure{what, name, value})
			}
		}
		in := func(p *person) bool { return name == "" || p.group.Name == name }
		if name == "" || w.writes(name) {
			w.measureStudies(only(w.studies, func(s *study) bool { return in(s.author) }), add)
		}
		w.measureWork(only(w.assignments, func(a *assignment) bool { return in(a.by) && a.study != nil && a.outcome == "answered" }), add)
		add("balance", mean(w.people, func(p *person) (float64, bool) { return float64(p.account().Balance), in(p) }))
		add("reputation", mean(w.people, func(p *person) (float64, bool) { return p.reputation, in(p) && p.rated }))
		if w.Rules.ImportanceEdition > 0 {
			add("nectar", mean(w.people, func(p *person) (float64, bool) { return p.nectar, in(p) }))
		}
		if w.Rules.Qualification != federation.QualificationOff {
			add("qualified_share", share(w.people, func(p *person) (bool, bool) { return p.level >= 2, in(p) }))
		}
		if name == "" {
			w.measureWhole(add)
		}
	}
	return all
}

func (w *world) writes(group string) bool {
	return w.group(group).StudiesPerDay > 0 || slices.ContainsFunc(w.Events, func(e event) bool { return slices.Contains(e.Rivals, group) })
}

func (w *world) measureStudies(studies []*study, add func(string, float64)) {
	add("studies", float64(len(studies)))
	if w.Days > 7 {
		add("studies_last_week", float64(len(only(studies, func(s *study) bool { return s.submitted > w.length()-7*day }))))
	}
	add("opened_share", share(studies, func(s *study) (bool, bool) { return s.has("published"), true }))
	opened := only(studies, func(s *study) bool { return s.has("published") && s == s.claim.first })
	var waits []float64
	for _, s := range opened {
		waits = append(waits, hours(s.claim.listed-s.submitted))
	}
	if slices.Sort(waits); len(waits) > 0 {
		add("hours_to_open", stat.Quantile(0.5, stat.Empirical, waits, nil))
	}
	add("sound_reproduced_share", share(opened, func(s *study) (bool, bool) { return s.has("reproduced"), s.Flaw == NoFlaw && !s.raced }))
	for _, status := range []string{"reproduced", "reviewed", "refuted"} {
		add("flawed_"+status+"_share", share(opened, func(s *study) (bool, bool) { return s.has(status), s.Flaw != NoFlaw }))
	}
}

func (w *world) measureWork(jobs []*assignment, add func(string, float64)) {
	net := func(a *assignment) float64 { return float64(a.paid - a.penalty) }
	canaries := only(jobs, func(a *assignment) bool { return a.canary })
	add("jobs", float64(len(jobs)))
	add("wrong_share", share(jobs, func(a *assignment) (bool, bool) { return !a.correct(), a.voted() }))
	if w.Rules.CanaryOneIn > 0 {
		add("canaries", float64(len(canaries)))
	}
	add("canaries_missed_share", share(canaries, func(a *assignment) (bool, bool) { return a.choice == Pass, true }))
	add("credit_per_job", mean(jobs, func(a *assignment) (float64, bool) { return net(a), true }))
	add("credit_per_reproduction", mean(jobs, func(a *assignment) (float64, bool) { return net(a), a.kind == "reproduction" }))
}

func (w *world) measureWhole(add func(string, float64)) {
	add("refused_share", float64(w.tried-len(w.studies))/float64(w.tried))
	add("idle_share", float64(w.idleAsks)/float64(w.idleAsks+len(w.assignments)))
	w.measureAudit(add)
	if len(w.races) == 0 {
		return
	}
	races := only(w.races, func(r *race) bool { return r.priority != nil })
	add("races", float64(len(races)))
	add("race_first_wins_share", share(races, func(r *race) (bool, bool) { return r.winner == r.entries[0], true }))
	add("race_settled_share", share(races, func(r *race) (bool, bool) { return r.priority.Settled, true }))
	add("race_settled_wrongly_share", share(races, func(r *race) (bool, bool) { return r.priority.Settled && r.winner != r.entries[0], true }))
}

// A series is one line of a chart, with a value for each day, which may be NaN.
type series struct {
	chart, line string
	least       float64
	values      []float64
}

func (w *world) series() (all []series) {
	least := 0.0
	add := func(chart, line string, value func(i int, s sample) float64) {
		all = append(all, series{chart, line, least, nil})
		for i, s := range w.days {
			all[len(all)-1].values = append(all[len(all)-1].values, value(i, s))
		}
	}
	add("Studies taken each day", "", func(i int, s sample) float64 {
		if i > 0 {
			return float64(s.studies - w.days[i-1].studies)
		}
		return float64(s.studies)
	})
	for _, status := range []string{"published", "reproduced", "reviewed", "refuted"} {
		add("Claims", status, func(_ int, s sample) float64 { return float64(s.statuses[status]) })
	}
	add("Credit", "in escrow", func(_ int, s sample) float64 { return float64(s.supply.Escrow) })
	add("Credit", "burned", func(_ int, s sample) float64 { return float64(s.supply.Burned) })
	least = -inf
	add("Credit", "in balances", func(_ int, s sample) float64 { return float64(s.supply.Balances) })
	for _, name := range w.groupNames() {
		add("Mean balance", name, func(_ int, s sample) float64 {
			i := -1
			return mean(w.people[:len(s.accounts)], func(p *person) (float64, bool) { i++; return float64(s.accounts[i].Balance), p.group.Name == name })
		})
	}
	for _, name := range w.groupNames() {
		add("Mean pay less penalties, so far", name, func(i int, s sample) float64 {
			sum, members := 0.0, only(w.people[:len(s.accounts)], func(p *person) bool { return p.group.Name == name })
			for _, a := range w.assignments {
				if a.by.group.Name == name && a.ended <= time.Duration(i+1)*day {
					sum += float64(a.paid - a.penalty)
				}
			}
			return sum / float64(len(members))
		})
	}
	return all
}
