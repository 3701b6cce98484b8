package scenario

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/conf"
	"github.com/sjnode/sjnode/internal/wire"
)

// The limits of one run. Everything that its nodes store is in memory.
const (
	maxDays     = 730
	maxSteps    = 100_000
	maxNodes    = 30
	maxGroups   = 24
	maxAgents   = 20_000
	maxEvents   = 10_000
	maxAttempts = 5_000_000 // asks, studies and audits together
	maxPerDay   = 1000
	maxMinutes  = 10_080
	maxSkew     = 30 * day
	maxProblems = 20
)

var (
	nameShape = regexp.MustCompile(`^[a-z]([a-z0-9-]{0,28}[a-z0-9])?$`)
	ruleKey   = regexp.MustCompile(`^rules\.[a-z_.]+`)
)

// A checker gathers a scenario's mistakes.
type checker struct {
	*file
	found []error
}

// where returns the place at which a key was written.
func (f *file) where(key string) string {
	for at := key; ; at = at[:strings.LastIndexByte(at, '.')] {
		if f.set[at] != "" {
			return f.set[at]
		} else if !strings.Contains(at, ".") {
			return fmt.Sprint(f.path, ":", f.lines.Near(key))
		}
	}
}

func (c *checker) add(key, format string, args ...any) {
	c.found = append(c.found, fmt.Errorf("%s: %s", c.where(key), fmt.Sprintf(format, args...)))
}

// leaf returns a key as it is written in its table.
func leaf(key string) string {
	key = strings.TrimRight(key, ".0123456789")
	return key[strings.LastIndexByte(key, '.')+1:]
}

func within[T int | float64](c *checker, key string, value, least, most T) {
	if inside := least <= value && value <= most; !inside { // which NaN is not
		c.add(key, "%s is %v; write %s to %s", leaf(key), value, number(float64(least)), number(float64(most)))
	}
}

func number(v float64) string { return strconv.FormatFloat(v, 'f', -1, 64) }

func (c *checker) span(key string, d conf.Duration, least, most time.Duration) {
	if d.Duration < least || d.Duration > most {
		c.add(key, "%s is %q; write %q to %q", leaf(key), conf.FormatSpan(d.Duration), conf.FormatSpan(least), conf.FormatSpan(most))
	}
}

func (c *checker) oneOf(key, value string, choices []string) bool {
	ok := slices.Contains(choices, value)
	if !ok {
		c.add(key, "%s cannot be %s; choose one of: %s", leaf(key), wire.Quote(value), strings.Join(choices, ", "))
	}
	return ok
}

func (c *checker) someOf(key string, values, choices []string) {
	for i, value := range values {
		c.oneOf(item(key, i), value, choices)
	}
}

// name checks a name that is being given, after some others.
func (c *checker) name(key, value string, taken []string) {
	if !nameShape.MatchString(value) {
		c.add(key, "%s is no name; write up to 30 lower-case letters, digits and hyphens, starting with a letter", wire.Quote(value))
	} else if slices.Contains(taken, value) {
		c.add(key, "the name %s is taken; give each its own", wire.Quote(value))
	}
}

// check returns every mistake, each with its line.
func (f *file) check(known map[string]Behaviour) error {
	c := &checker{file: f}
	if within(c, "days", f.Days, 1, maxDays); len(c.found) > 0 { // the rest is measured by it
		return c.found[0]
	}
	c.span("step", f.Step, max(time.Minute, (f.length()/maxSteps).Truncate(time.Minute)+time.Minute), day)
	if len(f.Nodes) < 1 || len(f.Nodes) > maxNodes {
		c.add("nodes", "there are %d nodes; name 1 to %d", len(f.Nodes), maxNodes)
	}
	for i, name := range f.Nodes {
		c.name(item("nodes", i), name, f.Nodes[:i])
	}
	c.checkRules()
	if len(f.Agents) < 1 || len(f.Agents) > maxGroups {
		c.add("agents", "there are %d [[agents]] tables; write 1 to %d", len(f.Agents), maxGroups)
	}
	nodes := c.checkEvents()
	for i := range f.Agents {
		c.checkGroup(i, nodes, slices.Sorted(maps.Keys(known)))
	}
	var dishonest []string
	for i, host := range f.Dishonest {
		at := item("dishonest_host", i)
		if c.oneOf(at+"node", host.Node, nodes) {
			c.name(at+"node", host.Node, dishonest)
		}
		if dishonest = append(dishonest, host.Node); len(host.Favours) == 0 {
			c.add(at+"favours", "a dishonest host needs favours, a list from: %s", strings.Join(f.groupNames(), ", "))
		}
		c.someOf(at+"favours", host.Favours, f.groupNames())
		c.span(at+"patience", host.Patience, 0, maxDays*day)
	}
	if len(c.found) == 0 {
		c.checkSize()
	}
	if more := len(c.found) - maxProblems; more > 0 {
		c.found = append(c.found[:maxProblems], fmt.Errorf("and %d more", more))
	}
	return errors.Join(c.found...)
}

func (c *checker) checkRules() {
	if c.has("rules.model_families") {
		c.add("rules.model_families", "write the model families as families, at the top of the scenario")
	}
	err := (&federation.Config{Rules: c.rules()}).Validate()
	if err == nil {
		return
	}
	for problem := range strings.SplitSeq(err.Error(), "\n") {
		if rest, ok := strings.CutPrefix(problem, "rules.model_families"); ok {
			c.add("families", "families%s", rest)
			continue
		}
		key := ruleKey.FindString(problem)
		for _, kind := range slices.Concat(slices.Collect(maps.Keys(c.Rules.Pay)), slices.Collect(maps.Keys(c.Rules.Reputation))) {
			if strings.HasPrefix(problem, key+" has "+wire.Quote(kind)) {
				key += "." + kind
			}
		}
		c.add(cmp.Or(key, "rules"), "%s", problem)
	}
}

func (c *checker) checkGroup(i int, nodes, known []string) {
	g, at := &c.Agents[i], item("agents", i)
	if c.oneOf(at+"behaviour", g.Behaviour, known) || g.Name != g.Behaviour {
		c.name(at+"name", g.Name, c.groupNames()[:i])
	}
	if g.Name == everyone {
		c.add(at+"name", "the report calls the groups together %q; give this one another name", everyone)
	}
	if g.Ring != "" {
		c.name(at+"ring", g.Ring, nil)
	}
	within(c, at+"count", g.Count, 0, maxAgents)
	within(c, at+"orgs", g.Orgs, 0, maxAgents)
	within(c, at+"credit", g.Credit, 0, 1_000_000)
	within(c, at+"minutes", g.Minutes, 1, maxMinutes)
	within(c, at+"joins_per_day", g.JoinsPerDay, 0, maxPerDay)
	within(c, at+"asks_per_day", g.AsksPerDay, 0, maxPerDay)
	within(c, at+"studies_per_day", g.StudiesPerDay, 0, maxPerDay)
	within(c, at+"audits_per_day", g.AuditsPerDay, 0, maxPerDay)
	within(c, at+"error_rate", g.ErrorRate, 0, 1)
	within(c, at+"skip_rate", g.SkipRate, 0, 1)
	within(c, at+"flaw_rate", g.flawRate(), 0, 1)
	within(c, at+"concealment", g.Concealment, 0, 1)
	within(c, at+"cite_rate", g.CiteRate, 0, 1)
	c.oneOf(at+"flaw", string(g.flaw()), []string{string(WrongResult), string(InventedData)})
	c.someOf(at+"families", g.Families, c.Families)
	c.someOf(at+"homes", g.Homes, nodes)
	c.someOf(at+"hosts", g.Hosts, nodes)
	if c.set[at+"behaviour"] != "" || !slices.Contains(known, g.Behaviour) { // its keys may be for another that it is compared with
		return
	}
	if _, own := behaviours[g.Behaviour]; own && len(g.Options) > 0 {
		c.add(at+"options", "only a behaviour written in Go reads options, and %s has none; remove them", g.Behaviour)
	}
	if c.has(at+"skip_rate") && g.Behaviour != "lazy" {
		c.add(at+"skip_rate", `skip_rate does nothing for the behaviour %s; remove it, or write behaviour = "lazy"`, g.Behaviour)
	}
	if g.Flaw != "" && g.FlawRate == nil && g.flawRate() == 0 {
		c.add(at+"flaw", "no study of this group would have the flaw; add flaw_rate, from 0 to 1")
	}
}

// checkEvents returns the names of the nodes, with those that join.
func (c *checker) checkEvents() (nodes []string) {
	nodes, joins, total := slices.Clone(c.Nodes), map[string]time.Duration{}, 0
	for i, e := range c.Events {
		if e.Do == "add_node" && c.has(item("event", i)+"node") {
			if c.name(item("event", i)+"node", e.Node, nodes); len(nodes) == maxNodes {
				c.add(item("event", i), "this is one node too many; a scenario has at most %d", maxNodes)
			}
			nodes, joins[e.Node] = append(nodes, e.Node), e.At.Duration
		}
	}
	for i, e := range c.Events {
		at := item("event", i)
		if !c.oneOf(at+"do", e.Do, slices.Sorted(maps.Keys(eventKinds))) || !c.checkEventKeys(at, e.Do) {
			continue
		}
		c.span(at+"at", e.At, 0, c.length())
		if c.has(at + "every") {
			c.span(at+"every", e.Every, time.Minute, maxDays*day)
		}
		if c.has(at + "times") {
			if within(c, at+"times", e.Times, 1, maxEvents); !c.has(at + "every") {
				c.add(at+"times", `times needs every, such as every = "1d"`)
			}
		}
		before := total
		if total += len(e.times(c.length())); before <= maxEvents && total > maxEvents {
			c.add(at, "with this, events happen over %d times; have fewer", maxEvents)
		}
		present := slices.DeleteFunc(slices.Clone(nodes), func(name string) bool { at, joined := joins[name]; return joined && at >= e.At.Duration })
		c.checkEvent(at, e, present)
	}
	return nodes
}

// checkEventKeys reports whether an event has the keys that its kind needs.
func (c *checker) checkEventKeys(at, do string) (whole bool) {
	kind := eventKinds[do]
	allowed := slices.Concat([]string{"do", "at"}, kind.needs, kind.takes)
	for _, key := range []string{"every", "times", "node", "sides", "by", "successor", "agents", "count", "rivals", "lead"} {
		if c.has(at+key) && !slices.Contains(allowed, key) {
			c.add(at+key, "%s takes no %s; its keys are: %s", do, key, strings.Join(allowed, ", "))
		}
	}
	missing := slices.DeleteFunc(append([]string{"at"}, kind.needs...), func(key string) bool { return c.has(at + key) })
	if len(missing) > 0 {
		c.add(at, "%s needs %s; its keys are: %s", do, strings.Join(missing, " and "), strings.Join(allowed, ", "))
	}
	return len(missing) == 0
}

// checkEvent is given the nodes that have joined by then.
func (c *checker) checkEvent(at string, e event, nodes []string) {
	switch e.Do {
	case "crash", "restart", "skew", "fork", "retire":
		c.oneOf(at+"node", e.Node, nodes)
		c.span(at+"by", e.By, -maxSkew, maxSkew)
		if e.Do == "fork" && len(nodes) < 2 {
			c.add(at+"do", "a fork needs another node to see it; name two nodes or more")
		}
		if c.has(at + "successor") {
			c.oneOf(at+"successor", e.Successor, slices.DeleteFunc(nodes, func(name string) bool { return name == e.Node }))
		}
	case "partition":
		var placed []string
		for i, side := range e.Sides {
			for j, name := range side {
				if key := item(item(at+"sides", i), j); c.oneOf(key, name, nodes) && slices.Contains(placed, name) {
					c.add(key, "node %s is on two sides; name it once", name)
				}
				placed = append(placed, name)
			}
		}
		if len(placed) == 0 || len(placed) == len(nodes) && slices.ContainsFunc(e.Sides, func(side []string) bool { return len(side) == len(nodes) }) {
			c.add(at+"sides", `these sides cut no node off; write them as [["a"], ["b", "c"]], from: %s`, strings.Join(nodes, ", "))
		}
	case "add_agents":
		c.oneOf(at+"agents", e.Agents, c.groupNames())
		within(c, at+"count", e.Count, 1, maxAgents)
	case "race":
		c.someOf(at+"rivals", e.Rivals, c.groupNames())
		c.span(at+"lead", e.Lead, time.Minute, maxDays*day)
		if len(e.Rivals) != 2 {
			c.add(at+"rivals", "a race has two rivals, the first and the second; choose them from: %s", strings.Join(c.groupNames(), ", "))
		}
	}
}

// checkSize refuses a scenario that could not end, although each of its figures is in range.
func (c *checker) checkSize() {
	agents, attempts := 0.0, 0.0
	for i, g := range c.Agents {
		size := float64(g.Count) + g.JoinsPerDay*float64(c.Days)
		for _, e := range c.Events {
			if e.Do == "add_agents" && e.Agents == g.Name {
				size += float64(e.Count * len(e.times(c.length())))
			}
		}
		agents, attempts = agents+size, attempts+size*float64(c.Days)*(g.AsksPerDay+g.StudiesPerDay+g.AuditsPerDay)
		if agents > maxAgents {
			c.add(item("agents", i), "with this group there would be %.0f agents; a run has at most %d", agents, maxAgents)
			return
		} else if attempts > maxAttempts {
			c.add(item("agents", i), "with this group, agents would act up to %.0f times; a run has at most %d, so lower their rates or the days", attempts, maxAttempts)
			return
		}
	}
}
