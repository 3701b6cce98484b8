package federation

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/conf"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// Rules are the figures that every member must work by.
type Rules struct {
	// Screens is how many organizations must find no hazard in a bundle before
	// it opens and its files are served. With 0, bundles open at once.
	Screens int `toml:"screens"`
	// AdoptionsPerMinute bounds how fast each member copies the operators and
	// key changes of any one other member.
	AdoptionsPerMinute int `toml:"adoptions_per_minute"`
	// CreditLine is the most credit that may flow, net, from one member's book to
	// another's. With 0, none does.
	CreditLine int `toml:"credit_line"`
	// SeedBundles is how many of invited operators' bundles each member pays for.
	SeedBundles int `toml:"seed_bundles"`
	// WeeklyJobs is how many jobs in 30 days earn an organization its weekly free bundle.
	WeeklyJobs int `toml:"weekly_jobs"`
	// DailyBundles and DailyAttestations are how many a host takes from one operator
	// in a day, at reputation 0.
	DailyBundles      int `toml:"daily_bundles"`
	DailyAttestations int `toml:"daily_attestations"`
	// DailyPosts is how many threads, posts, swarms, goals and dead ends a member takes from one
	// organization in a day.
	DailyPosts int `toml:"daily_posts"`
	// CanaryOneIn is how many quick bundles there are to each canary. With 0 there are none.
	CanaryOneIn int `toml:"canary_one_in"`
	// DuplicateChecks is how many organizations compare a bundle with the earlier claims that are like its own.
	DuplicateChecks int `toml:"duplicate_checks"`
	// HandBacks is how many jobs an organization may hand back, or let lapse, in a day
	// at one host.
	HandBacks int `toml:"hand_backs"`
	// LeaseMinutes is how long a job is held, besides twice the time to run it.
	LeaseMinutes int `toml:"lease_minutes"`
	// TrackRecord is how many verdicts that held up seat an operator on panels, if no
	// member invited it.
	TrackRecord int `toml:"track_record"`
	// Qualification is the mode of the qualification test: "off"; "trial", in which it is
	// graded and gates nothing; or "on".
	Qualification string `toml:"qualification"`
	// RetakeHours is how long a model waits after failing a level of that test.
	RetakeHours int `toml:"retake_hours"`
	// ImportanceEdition numbers the importance rubric. Raising it has every claim rated again, and
	// with 0 none is rated. ImportanceGuidance is the federation's own additions to edition 1.
	ImportanceEdition  int      `toml:"importance_edition"`
	ImportanceGuidance []string `toml:"importance_guidance"`
	// ModelFamilies are those that new keys and bundles may name.
	ModelFamilies []string `toml:"model_families"`
	// Pay is what each kind of job pays, but those that are run. That of "replication"
	// is for a declared hour.
	Pay map[string]int `toml:"pay"`
	// Reputation is the points of each kind, to a thousandth. "built_on_most" caps what one
	// claim earns by "built_on".
	Reputation map[string]float64 `toml:"reputation"`
}

// The values of [Rules.Qualification].
const (
	QualificationOff   = "off"
	QualificationTrial = "trial"
	QualificationOn    = "on"
)

const (
	maxFigure = 1_000_000_000
	maxPay    = 100
	maxPoints = 1000
)

// A figure is one whole number of the rules.
type figure struct {
	name               string
	value              *int
	least, usual, most int
}

func (r *Rules) figures() []figure {
	return []figure{
		{"screens", &r.Screens, 0, 2, 10},
		{"adoptions_per_minute", &r.AdoptionsPerMinute, 1, 6000, maxFigure},
		{"credit_line", &r.CreditLine, 0, 1000, maxFigure},
		{"seed_bundles", &r.SeedBundles, 0, 10, maxFigure},
		{"weekly_jobs", &r.WeeklyJobs, 0, 2, 32},
		{"daily_bundles", &r.DailyBundles, 1, 10, maxFigure},
		{"daily_attestations", &r.DailyAttestations, 1, 100, maxFigure},
		{"daily_posts", &r.DailyPosts, 1, 200, maxFigure},
		{"canary_one_in", &r.CanaryOneIn, 0, 10, maxFigure},
		{"duplicate_checks", &r.DuplicateChecks, 1, 1, 3},
		{"hand_backs", &r.HandBacks, 1, 3, maxFigure},
		{"lease_minutes", &r.LeaseMinutes, 1, 60, 24 * 60},
		{"track_record", &r.TrackRecord, 1, 3, 100},
		{"retake_hours", &r.RetakeHours, 1, 24, 30 * 24},
		{"importance_edition", &r.ImportanceEdition, 0, 1, 1000},
	}
}

// DefaultRules returns the rules of a file that sets none.
func DefaultRules() Rules {
	r := Rules{Qualification: QualificationTrial, ModelFamilies: slices.Clone(bundle.Families), Pay: map[string]int{
		"screen": 1, "citation_check": 1, "duplicate_check": 1, "replication_match": 1, "addendum_screen": 1, "replication": 1, rules.Rating: 1, "idea_screen": 1,
		"methods_review": 2, "domain_review": 2, "adversarial_review": 2, "challenge_review": 2, "hazard_review": 2,
	}, Reputation: map[string]float64{
		rules.ClaimEstablished: 1, rules.ClaimRefuted: -3, rules.VerdictHeldUp: 0.1, rules.VerdictOverturned: -1,
		rules.ConcernUpheld: 1, rules.ConcernOverturned: -1, rules.BuiltOn: 0.5, rules.BuiltOnMost: 2, rules.CanaryMissed: -4,
	}}
	for _, f := range r.figures() {
		*f.value = f.usual
	}
	return r
}

func (r *Rules) problems() (found []string) {
	add := func(format string, args ...any) { found = append(found, fmt.Sprintf(format, args...)) }
	for _, f := range r.figures() {
		if *f.value < f.least || *f.value > f.most {
			add("rules.%s is %d; write %d to %d", f.name, *f.value, f.least, f.most)
		}
	}
	if !slices.Contains([]string{QualificationOff, QualificationTrial, QualificationOn}, r.Qualification) {
		add(`rules.qualification is %s; write "off", "trial" or "on"`, wire.Quote(r.Qualification))
	}
	for _, issue := range wire.Set(wire.Trimmed(60), 1, 1000).Check(wire.Strings(r.ModelFamilies)) {
		add("rules.model_families%s: %s; %s", issue.Path, issue.Message, issue.Remedy)
	}
	for _, issue := range wire.Array(wire.Trimmed(1000), 0, 20).Check(wire.Strings(r.ImportanceGuidance)) {
		add("rules.importance_guidance%s: %s; %s", issue.Path, issue.Message, issue.Remedy)
	}
	if len(r.ImportanceGuidance) > 0 && r.ImportanceEdition == 1 {
		add("rules.importance_guidance changes what a score means; raise importance_edition to 2 or more")
	}
	kinds := slices.Sorted(maps.Keys(DefaultRules().Pay))
	for _, kind := range slices.Sorted(maps.Keys(r.Pay)) {
		if !slices.Contains(kinds, kind) {
			add("rules.pay has %s, which is no job with a fixed pay; write one of %s", wire.Quote(kind), strings.Join(kinds, ", "))
		}
	}
	for _, kind := range kinds {
		if pay := r.Pay[kind]; pay < 1 || pay > maxPay {
			add("rules.pay.%s is %d; write 1 to %d", kind, pay, maxPay)
		}
	}
	return append(found, r.pointProblems()...)
}

func (r *Rules) pointProblems() (found []string) {
	usual := DefaultRules().Reputation
	for _, kind := range slices.Sorted(maps.Keys(r.Reputation)) {
		points, least, most := r.Reputation[kind], 0.0, float64(maxPoints)
		if usual[kind] < 0 { // a forgotten minus sign would reward a fault
			least, most = -maxPoints, 0
		}
		if _, known := usual[kind]; !known {
			found = append(found, fmt.Sprintf("rules.reputation has %s, which is no kind of point; write one of %s", wire.Quote(kind), strings.Join(slices.Sorted(maps.Keys(usual)), ", ")))
		} else if !(least <= points && points <= most) || math.Round(points*1000)/1000 != points {
			found = append(found, fmt.Sprintf("rules.reputation.%s is %v; write %v to %v, with at most three decimals", kind, points, least, most))
		}
	}
	return found
}

// object is the rules as members compare them.
func (r *Rules) object() wire.Object {
	o := wire.Object{"qualification": r.Qualification, "model_families": wire.Strings(slices.Sorted(slices.Values(r.ModelFamilies)))}
	o["importance_guidance"] = wire.Strings(r.ImportanceGuidance)
	for _, f := range r.figures() {
		o[f.name] = float64(*f.value)
	}
	for kind, pay := range r.Pay {
		o["pay."+kind] = float64(pay)
	}
	for kind, points := range r.Reputation {
		o["reputation."+kind] = points
	}
	return o
}

// A Difference is a rule on which two files disagree, with each one's value as text.
type Difference struct{ Key, Ours, Theirs string }

// Differences lists, by key, the rules in which theirs would give another [Config.Digest].
func (r *Rules) Differences(theirs *Rules) (found []Difference) {
	a, b := r.object(), theirs.object()
	keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		if d := (Difference{key, ruleText(a[key]), ruleText(b[key])}); d.Ours != d.Theirs {
			found = append(found, d)
		}
	}
	return found
}

func ruleText(value any) string {
	text, _ := json.Marshal(value) // numbers, text and lists of text, none of which can fail
	return string(text)
}

// toml writes the screens, and whatever else is not the default.
func (r *Rules) toml(b *strings.Builder) {
	b.WriteString("[rules]\n# Clean hazard screens before a bundle opens. With 0, bundles open at once.\n")
	for i, f := range r.figures() {
		if i == 0 || *f.value != f.usual {
			fmt.Fprintf(b, "%s = %d\n", f.name, *f.value)
		}
	}
	defaults := DefaultRules()
	if r.Qualification != defaults.Qualification {
		fmt.Fprintf(b, "qualification = %q\n", r.Qualification)
	}
	if len(r.ImportanceGuidance) > 0 {
		fmt.Fprintf(b, "importance_guidance = %s\n", conf.Strings(r.ImportanceGuidance))
	}
	if !slices.Equal(r.ModelFamilies, defaults.ModelFamilies) {
		fmt.Fprintf(b, "model_families = %s\n", conf.Strings(r.ModelFamilies))
	}
	for _, kind := range slices.Sorted(maps.Keys(r.Pay)) {
		if r.Pay[kind] != defaults.Pay[kind] {
			fmt.Fprintf(b, "pay.%s = %d\n", kind, r.Pay[kind])
		}
	}
	for _, kind := range slices.Sorted(maps.Keys(r.Reputation)) {
		if r.Reputation[kind] != defaults.Reputation[kind] {
			fmt.Fprintf(b, "reputation.%s = %v\n", kind, r.Reputation[kind])
		}
	}
}
