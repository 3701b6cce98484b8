package scenario

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/sjnode/sjnode/internal/conf"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	maxRuns = 1000
	maxAxes = 4
)

// A setting changes one key of a scenario.
type setting struct {
	// key is as a user writes it, with a group's name in it: "agents.lazy.count".
	key   string
	value any
	// from is the flag, or the line, that it came from.
	from string
}

// text returns the value as the tables show it.
func (s setting) text() string {
	if v, ok := s.value.(float64); ok {
		return number(v)
	}
	return fmt.Sprint(s.value)
}

// number returns the value, or NaN if it is no number.
func (s setting) number() float64 {
	switch v := s.value.(type) {
	case int64:
		return float64(v)
	case float64:
		return v
	}
	return math.NaN()
}

// A variant is one point of a sweep.
type variant struct {
	*file
	settings []setting // one for each axis
}

// A plan is all the runs of an experiment: each variant with each seed.
type plan struct {
	text     []byte
	fixed    []setting
	variants []variant
	seed     uint64
	seeds    int
}

func (p *plan) runs() int { return len(p.variants) * p.seeds }

func (p *plan) run(i int) (variant, uint64) { return p.variants[i/p.seeds], p.seed + uint64(i%p.seeds) }

// axes returns the keys that the sweep varies.
func (p *plan) axes() (keys []string) {
	for _, s := range p.variants[0].settings {
		keys = append(keys, s.key)
	}
	return keys
}

// newPlan reads a scenario, and checks every variant before any is run.
func newPlan(path string, opts Options, known map[string]Behaviour) (*plan, error) {
	text, err := conf.ReadText(path, maxFile)
	if err != nil {
		return nil, err
	}
	base, err := parse(path, text)
	if err != nil {
		return nil, err
	}
	p := &plan{text: text, seed: opts.Seed, seeds: opts.Seeds}
	if c := (&checker{file: base}); p.seeds == 0 {
		if within(c, "sweep.seeds", base.Sweep.Seeds, 1, maxRuns); len(c.found) > 0 {
			return nil, c.found[0]
		}
		p.seeds = base.Sweep.Seeds
	}
	if p.seeds < 1 || p.seeds > maxRuns || p.seed > wire.MaxInt-maxRuns {
		return nil, fmt.Errorf("ask for 1 to %d seeds, from a seed of at most %d", maxRuns, uint64(wire.MaxInt-maxRuns))
	}
	for _, arg := range opts.Set {
		values, err := settingsOf("--set", arg)
		if err != nil {
			return nil, err
		} else if len(values) > 1 {
			return nil, fmt.Errorf("--set %s: give one value, or use --sweep", arg)
		}
		p.fixed = append(p.fixed, values[0])
	}
	points, err := p.grid(base, opts.Sweep)
	for _, point := range points {
		f, _ := parse(path, text)
		for _, s := range slices.Concat(p.fixed, point) {
			if err := f.apply(s); err != nil {
				return nil, fmt.Errorf("%s: %w", s.from, err)
			}
		}
		if err := f.check(known); err != nil {
			return nil, err
		}
		p.variants = append(p.variants, variant{f, point})
	}
	return p, err
}

// grid returns every combination of the swept values. A flag takes the place of the file's axis
// for its key.
func (p *plan) grid(f *file, flags []string) ([][]setting, error) {
	var axes [][]setting
	for i, a := range f.Sweep.Vary {
		at, values := item("sweep.vary", i), []setting(nil)
		for j, value := range a.Values {
			values = append(values, setting{strings.ToLower(a.Setting), value, f.where(item(at+"values", j))})
		}
		if len(values) == 0 || a.Setting == "" {
			return nil, fmt.Errorf(`%s: a sweep needs a setting and its values, such as setting = "rules.screens" and values = [1, 2]`, f.where(at))
		}
		if _, _, _, err := f.table(values[0].key); err != nil {
			return nil, fmt.Errorf("%s: %w", f.where(at+"setting"), err)
		}
		same := func(s setting) bool { return s.key == values[0].key }
		if !slices.ContainsFunc(p.fixed, same) && !slices.ContainsFunc(flags, func(arg string) bool { return strings.HasPrefix(strings.ToLower(arg), values[0].key+"=") }) {
			axes = append(axes, values)
		}
	}
	for _, arg := range flags {
		values, err := settingsOf("--sweep", arg)
		if err != nil {
			return nil, err
		}
		axes = append(axes, values)
	}
	points, taken := [][]setting{nil}, slices.Clone(p.fixed)
	for i, values := range axes {
		first := values[0]
		switch runs := len(points) * len(values) * p.seeds; {
		case i == maxAxes || runs > maxRuns:
			return nil, fmt.Errorf("%s: this makes %d runs over %d settings; the most is %d runs over %d", first.from, runs, i+1, maxRuns, maxAxes)
		case slices.ContainsFunc(taken, func(s setting) bool { return s.key == first.key }):
			return nil, fmt.Errorf("%s: %s is given twice; give it once", first.from, first.key)
		}
		for j, value := range values {
			if slices.ContainsFunc(values[:j], func(s setting) bool { return s.text() == value.text() }) {
				return nil, fmt.Errorf("%s: the value %s is listed twice; list it once", value.from, value.text())
			}
		}
		if !slices.ContainsFunc(values, func(s setting) bool { return math.IsNaN(s.number()) }) { // or a chart's line would double back
			slices.SortFunc(values, func(a, b setting) int { return cmp.Compare(a.number(), b.number()) })
		}
		var next [][]setting
		for _, point := range points {
			for _, value := range values {
				next = append(next, append(slices.Clip(point), value))
			}
		}
		points, taken = next, append(taken, first)
	}
	return points, nil
}

// settingsOf reads "key=1,2,3". The values are TOML, but words need no quotes.
func settingsOf(flag, arg string) (all []setting, _ error) {
	key, list, _ := strings.Cut(arg, "=")
	values, err := tomlList(list)
	if err != nil {
		values = nil
		for word := range strings.SplitSeq(list, ",") {
			value, err := tomlList(word)
			if err != nil || len(value) != 1 {
				value = []any{strings.TrimSpace(word)}
			}
			values = append(values, value[0])
		}
	}
	if key == "" || len(values) == 0 {
		return nil, fmt.Errorf("%s %s: write a setting and its value, such as rules.screens=1", flag, wire.Quote(arg))
	}
	for _, value := range values {
		all = append(all, setting{strings.ToLower(strings.TrimSpace(key)), value, flag + " " + arg})
	}
	return all, nil
}

func tomlList(items string) ([]any, error) {
	var list struct{ V []any }
	err := toml.Unmarshal([]byte("v = ["+items+"]"), &list)
	return list.V, err
}

var settingKey = regexp.MustCompile(`^[a-z0-9_-]+(\.[a-z0-9_-]+)*$`)

// table finds the table that a setting's key leads to, what the file's keys in it start with, and
// the rest of the key.
func (f *file) table(key string) (table any, at, rest string, _ error) {
	list, rest, _ := strings.Cut(key, ".")
	name, inner, _ := strings.Cut(rest, ".")
	var names []string
	switch {
	case !settingKey.MatchString(key) || list == "sweep":
		return nil, "", "", fmt.Errorf("%s is no setting; write one such as days, rules.screens, agents.%s.count or event.1.at", wire.Quote(key), append(f.groupNames(), "GROUP")[0])
	case list == "agents":
		if i := slices.Index(f.groupNames(), name); i >= 0 && inner != "" {
			return &f.Agents[i], item(list, i), inner, nil
		}
		names = f.groupNames()
	case list == "dishonest_host":
		for i := range f.Dishonest {
			if names = append(names, f.Dishonest[i].Node); names[i] == name && inner != "" {
				return &f.Dishonest[i], item(list, i), inner, nil
			}
		}
	case list == "event":
		for i := range f.Events {
			if names = append(names, strconv.Itoa(i+1)); names[i] == name && inner != "" {
				return &f.Events[i], item(list, i), inner, nil
			}
		}
	default:
		var meant []string
		for _, header := range conf.TablesWith(f, key) {
			meant = append(meant, strings.NewReplacer("[", "", "]]", ".NAME", "]", "").Replace(header)+"."+key)
		}
		if len(meant) > 0 && key != "families" { // which is at the top too
			return nil, "", "", fmt.Errorf("%s is no setting by itself; write %s", wire.Quote(key), strings.Join(meant, " or "))
		}
		return f, "", key, nil
	}
	if len(names) == 0 {
		return nil, "", "", fmt.Errorf("the scenario has no [[%s]] to change; add one", list)
	}
	return nil, "", "", fmt.Errorf("%s is no setting; write %s.NAME.KEY, where NAME is one of: %s", wire.Quote(key), list, strings.Join(names, ", "))
}

var decodePlace = regexp.MustCompile(`(?m)^(:\d+)*: `)

func (f *file) apply(s setting) error {
	table, at, key, err := f.table(s.key)
	if err != nil {
		return err
	}
	var text strings.Builder
	if err := toml.NewEncoder(&text).SetTablesInline(true).Encode(map[string]any{"v": s.value}); err != nil {
		return err
	}
	if err := conf.Decode("", []byte(key+strings.TrimPrefix(text.String(), "v")), table); err != nil {
		return errors.New(decodePlace.ReplaceAllString(err.Error(), ""))
	}
	f.set[at+key] = s.from
	return nil
}
