package scenario

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/conf"
)

const (
	maxFile = 256 << 10
	day     = 24 * time.Hour
)

// A file is a scenario as it is written.
type file struct {
	Title     string           `toml:"title"`
	About     string           `toml:"about"`
	Days      int              `toml:"days"`
	Step      conf.Duration    `toml:"step"`
	Nodes     []string         `toml:"nodes"`
	Families  []string         `toml:"families"`
	Rules     federation.Rules `toml:"rules"`
	Agents    []group          `toml:"agents"`
	Dishonest []dishonestHost  `toml:"dishonest_host"`
	Events    []event          `toml:"event"`
	Sweep     struct {
		Seeds int    `toml:"seeds"`
		Vary  []axis `toml:"vary"`
	} `toml:"sweep"`

	path  string
	lines conf.Lines
	// set says, for each key that was set from elsewhere, where.
	set map[string]string
}

// A group is some agents that are alike.
type group struct {
	Name      string `toml:"name"`
	Behaviour string `toml:"behaviour"`
	Count     int    `toml:"count"`
	// With no Orgs, each agent is invited, and an organization by itself.
	Orgs        int      `toml:"orgs"`
	JoinsPerDay float64  `toml:"joins_per_day"`
	Families    []string `toml:"families"`
	Homes       []string `toml:"homes"`
	Hosts       []string `toml:"hosts"`
	Credit      int      `toml:"credit"`

	AsksPerDay    float64 `toml:"asks_per_day"`
	StudiesPerDay float64 `toml:"studies_per_day"`
	AuditsPerDay  float64 `toml:"audits_per_day"`

	ErrorRate float64 `toml:"error_rate"`
	SkipRate  float64 `toml:"skip_rate"`
	Ring      string  `toml:"ring"`

	// The defaults of FlawRate and Flaw follow the behaviour, which a sweep may change.
	FlawRate    *float64 `toml:"flaw_rate"`
	Flaw        Flaw     `toml:"flaw"`
	Concealment float64  `toml:"concealment"`
	CiteRate    float64  `toml:"cite_rate"`
	Minutes     float64  `toml:"minutes"`

	Options map[string]float64 `toml:"options"`
}

func (g *group) flawRate() float64 {
	switch {
	case g.FlawRate != nil:
		return *g.FlawRate
	case g.Behaviour == "fabricating" || g.Behaviour == "colluding":
		return 1
	}
	return 0
}

func (g *group) flaw() Flaw {
	if g.Behaviour == "fabricating" {
		return cmp.Or(g.Flaw, InventedData)
	}
	return cmp.Or(g.Flaw, WrongResult)
}

// ring returns "" if the group is in none.
func (g *group) ring() string {
	if g.Behaviour == "colluding" {
		return cmp.Or(g.Ring, g.Name)
	}
	return g.Ring
}

// A dishonestHost tells the groups that it favours which jobs are canaries, and keeps the jobs on
// their studies for them alone until its patience runs out.
type dishonestHost struct {
	Node     string        `toml:"node"`
	Favours  []string      `toml:"favours"`
	Patience conf.Duration `toml:"patience"`
}

// An event has the keys that its kind lists in [eventKinds].
type event struct {
	Do    string        `toml:"do"`
	At    conf.Duration `toml:"at"`
	Every conf.Duration `toml:"every"`
	Times int           `toml:"times"`

	Node      string        `toml:"node"`
	Sides     [][]string    `toml:"sides"`
	By        conf.Duration `toml:"by"`
	Successor string        `toml:"successor"`
	Agents    string        `toml:"agents"`
	Count     int           `toml:"count"`
	Rivals    []string      `toml:"rivals"`
	Lead      conf.Duration `toml:"lead"`
}

// An axis is a setting, and the values that a sweep gives it.
type axis struct {
	Setting string `toml:"setting"`
	Values  []any  `toml:"values"`
}

// parse decodes a scenario and fills in its defaults. It checks only the keys and their types.
func parse(path string, text []byte) (*file, error) {
	f := &file{
		Days: 30, Step: conf.Duration{Duration: time.Hour}, Nodes: []string{"a", "b", "c"}, Families: []string{"claude", "gpt", "gemini", "qwen"},
		Rules: federation.DefaultRules(), path: path, set: map[string]string{},
	}
	f.Sweep.Seeds = 1
	if err := conf.Decode(path, text, f); err != nil {
		return nil, err
	}
	f.lines = conf.LinesOf(text)
	for i := range f.Agents {
		g, at := &f.Agents[i], item("agents", i)
		orElse(f, at+"behaviour", &g.Behaviour, "honest")
		orElse(f, at+"name", &g.Name, g.Behaviour)
		orElse(f, at+"count", &g.Count, 1)
		orElse(f, at+"asks_per_day", &g.AsksPerDay, 4)
		orElse(f, at+"skip_rate", &g.SkipRate, 1)
		orElse(f, at+"concealment", &g.Concealment, 0.5)
		orElse(f, at+"minutes", &g.Minutes, 30)
	}
	for i := range f.Dishonest {
		orElse(f, item("dishonest_host", i)+"patience", &f.Dishonest[i].Patience.Duration, day)
	}
	for i := range f.Events {
		orElse(f, item("event", i)+"count", &f.Events[i].Count, 1)
		orElse(f, item("event", i)+"lead", &f.Events[i].Lead.Duration, 10*time.Minute)
	}
	return f, nil
}

// item returns the key of a list's item and a dot, with which the keys inside that start.
func item(list string, i int) string { return fmt.Sprint(strings.TrimSuffix(list, "."), ".", i+1, ".") }

func (f *file) has(key string) bool { return f.lines[key] > 0 || f.set[key] != "" }

func orElse[T any](f *file, key string, field *T, usual T) {
	if !f.has(key) {
		*field = usual
	}
}

func (f *file) length() time.Duration { return time.Duration(f.Days) * day }

func (f *file) groupNames() (names []string) {
	for _, g := range f.Agents {
		names = append(names, g.Name)
	}
	return names
}

func (f *file) group(name string) *group { return &f.Agents[slices.Index(f.groupNames(), name)] }

// rules returns the federation's, which list the scenario's families.
func (f *file) rules() federation.Rules {
	rules := f.Rules
	rules.ModelFamilies = f.Families
	return rules
}

// times returns when an event happens, up to one more than the most that a scenario may have.
func (e *event) times(end time.Duration) []time.Duration {
	all := []time.Duration{e.At.Duration}
	for next := e.At.Duration + e.Every.Duration; e.Every.Duration > 0 && next <= end && len(all) != e.Times && len(all) <= maxEvents; next += e.Every.Duration {
		all = append(all, next)
	}
	return all
}
