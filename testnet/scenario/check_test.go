package scenario

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestAMistakeNamesItsLineAndTheChoices(t *testing.T) {
	const agents = "[[agents]]\nname = \"x\"\n"
	event := func(do, rest string) string { return agents + "[[event]]\ndo = \"" + do + "\"\nat = \"1d\"\n" + rest }
	for _, c := range [][2]string{
		{"dayz = 3\n" + agents, `:1: unknown key "dayz"; remove it, or use one of: title, about, days,`},
		{"\ndays = 0\n" + agents, ":2: days is 0; write 1 to 730"},
		{"days = \"3\"\n" + agents, ":1:8: days has the wrong type; write a whole number"},
		{"step = \"1s\"\n" + agents, `:1: step is "1s"; write "1m" to "1d"`},
		{"step = \"an hour\"\n" + agents, `:1:8: "an hour" is not a duration such as`},
		{"step = 60\n" + agents, `:1: "60" is not a duration such as`},
		{"nodes = 3\n" + agents, `:1:9: nodes has the wrong type; write a list`},
		{"nodes = [\n\"a\",\n\"a\"]\n" + agents, `:3: the name "a" is taken`},
		{"nodes = [\"=A\"]\n" + agents, `:1: "=A" is no name`},
		{"families = []\n" + agents, `:1: families`},
		{"days = 3\n", ":1: there are 0 [[agents]] tables"},
		{"[rules]\n\nscreens = 11\n" + agents, ":3: rules.screens is 11; write 0 to 10"},
		{"[rules]\npay.screen = 1\npay.nap = 1\n" + agents, `:3: rules.pay has "nap", which is no job with a fixed pay; write one of addendum_screen,`},
		{"[rules]\nmodel_families = [\"gpt\"]\n" + agents, ":2: write the model families as families"},
		{agents + agents + "behaviour = \"lasy\"\n", `:5: behaviour cannot be "lasy"; choose one of: colluding, fabricating, honest, lazy`},
		{"[[agents]]\nname = \"all\"\n", `:2: the report calls the groups together "all"`},
		{agents + agents, `:4: the name "x" is taken`},
		{agents + "error_rate = 5\n", ":3: error_rate is 5; write 0 to 1"},
		{agents + "error_rate = nan\n", ":3: error_rate is NaN; write 0 to 1"},
		{agents + "error_rate = \"5%\"\n", ":3:14: agents.error_rate has the wrong type; write a number"},
		{agents + "families = [\"gpt\", \"hal\"]\n", `:3: families cannot be "hal"; choose one of: claude, gpt, gemini, qwen`},
		{agents + "hosts = [\"z\"]\n", `:3: hosts cannot be "z"; choose one of: a, b, c`},
		{agents + "flaw = \"typo\"\n", `:3: flaw cannot be "typo"; choose one of: wrong_result, invented_data`},
		{agents + "options.greed = 1\n", ":3: only a behaviour written in Go reads options"},
		{agents + "skip_rate = 0.5\n", ":3: skip_rate does nothing for the behaviour honest"},
		{agents + "flaw = \"invented_data\"\n", ":3: no study of this group would have the flaw; add flaw_rate"},
		{"[rules]\n\nreputation.nap = 1\n" + agents, `:3: rules.reputation has "nap", which is no kind of point`},
		{agents + "joins_per_day = 1000\n", ":1: with this group there would be 30001 agents"},
		{agents + "count = 1000\nasks_per_day = 1000\n", ":1: with this group, agents would act up to 30000000 times"},
		{"agents = [\n{ name = \"x\" },\n{ count = -1 }]\n", ":3: count is -1; write 0 to 20000"},
		{agents + "[[dishonest_host]]\nnode = \"a\"\n", ":3: a dishonest host needs favours, a list from: x"},
		{event("explode", ""), `:4: do cannot be "explode"; choose one of: add_agents, add_node, crash, fork, heal, partition, race, restart, retire, skew`},
		{event("skew", "node = \"a\"\n"), ":3: skew needs by; its keys are: do, at, node, by, every, times"},
		{event("heal", "node = \"a\"\n"), ":6: heal takes no node; its keys are: do, at, every, times"},
		{event("heal", "times = 3\n"), ":6: times needs every"},
		{event("heal", "every = \"1m\"\n"), ":3: with this, events happen over 10000 times"},
		{"days = 1\n" + agents + "[[event]]\ndo = \"heal\"\nat = \"2d\"\n", `:6: at is "2d"; write "0s" to "1d"`},
		{event("crash", "node = \"d\"\n[[event]]\ndo = \"add_node\"\nat = \"2d\"\nnode = \"d\"\n"), `:6: node cannot be "d"; choose one of: a, b, c`},
		{event("add_node", "node = \"a\"\n"), `:6: the name "a" is taken`},
		{event("partition", "sides = [[\"a\"],\n[\"a\", \"b\"]]\n"), ":7: node a is on two sides"},
		{event("partition", "sides = [[\"a\", \"b\", \"c\"]]\n"), ":6: these sides cut no node off"},
		{event("partition", "sides = [\"a\", \"b\"]\n"), `:6:10: event.sides has the wrong type; write a list of lists`},
		{event("retire", "node = \"a\"\nsuccessor = \"a\"\n"), `:7: successor cannot be "a"; choose one of: b, c`},
		{event("race", "rivals = [\"x\"]\n"), ":6: a race has two rivals"},
		{agents + "[sweep]\nseeds = 0\n", ":4: seeds is 0; write 1 to 1000"},
		{agents + "[[sweep.vary]]\nsetting = \"agents.y.count\"\nvalues = [1]\n", `:4: "agents.y.count" is no setting; write agents.NAME.KEY, where NAME is one of: x`},
		{agents + "[[sweep.vary]]\nsetting = \"rules.screen\"\nvalues = [1]\n", `:5: unknown key "rules.screen"; remove it, or use one of: screens,`},
		{agents + "[[sweep.vary]]\nsetting = \"agents.x.error_rate\"\nvalues = [\n0.5,\n2]\n", ":7: error_rate is 2; write 0 to 1"},
		{agents + "[[sweep.vary]]\nsetting = \"days\"\nvalues = [1, 1]\n", ":5: the value 1 is listed twice"},
		{agents + "[[sweep.vary]]\nsetting = \"days\"\n", ":3: a sweep needs a setting and its values"},
	} {
		path, out := written(t, c[0]), filepath.Join(t.TempDir(), "out")
		if _, err := Run(t.Context(), path, Options{Out: out}); err == nil || !strings.Contains(err.Error(), path+c[1]) {
			t.Errorf("for\n%s\nwant %s\ngot %v", c[0], c[1], err)
		}
		if _, err := os.Stat(out); err == nil {
			t.Errorf("%s left output", c[1])
		}
	}
}

func TestAMistakeInAnOptionNamesTheOption(t *testing.T) {
	path := written(t, "[[agents]]\n")
	for want, opts := range map[string]Options{
		"--set days=0: days is 0; write 1 to 730":                                 {Set: []string{"days=0"}},
		`--set agents.honest.cuont=1: unknown key "cuont"; remove it, or use one`: {Set: []string{"agents.honest.cuont=1"}},
		"--set days=1,2: give one value, or use --sweep":                          {Set: []string{"days=1,2"}},
		`--sweep "days": write a setting and its value`:                           {Sweep: []string{"days"}},
		"--sweep days=1,x: days has the wrong type":                               {Sweep: []string{"days=1,x"}},
		"--sweep days=1,2: days is given twice":                                   {Set: []string{"days=1"}, Sweep: []string{"days=1,2"}},
		"--sweep days=1,2: this makes 2000 runs":                                  {Seeds: 1000, Sweep: []string{"days=1,2"}},
		"the scenario has no [[event]] to change":                                 {Set: []string{"event.1.at=1d"}},
		`"days\n[rules]" is no setting`:                                           {Set: []string{"days\n[rules]=1"}},
		"by itself; write agents.NAME.skip_rate":                                  {Sweep: []string{"skip_rate=0,1"}},
		"by itself; write rules.screens":                                          {Set: []string{"screens=1"}},
		"ask for 1 to 1000 seeds":                                                 {Seeds: -1},
	} {
		if _, err := newPlan(path, opts, behaviours); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %s\ngot %v", want, err)
		}
	}
}

func TestSweptNumbersRise(t *testing.T) {
	p, err := newPlan(written(t, "[[agents]]\n"), Options{Sweep: []string{"days=10,2,4"}}, behaviours)
	if err != nil {
		t.Fatal(err)
	}
	for i, want := range []string{"2", "4", "10"} {
		if got := p.variants[i].settings[0].text(); got != want {
			t.Errorf("variant %d has %s", i, got)
		}
	}
}

func TestASweepOfBehavioursKeepsTheKeysOfEach(t *testing.T) {
	path := written(t, "[[agents]]\nname = \"x\"\nskip_rate = 0.5\noptions.greed = 1\n")
	known := map[string]Behaviour{"honest": behaviours["honest"], "lazy": behaviours["lazy"], "own": behaviours["honest"]}
	if p, err := newPlan(path, Options{Sweep: []string{"agents.x.behaviour=honest,lazy,own"}}, known); err != nil || len(p.variants) != 3 {
		t.Errorf("got %v", err)
	}
}

func TestEveryExampleIsValid(t *testing.T) {
	paths, _ := filepath.Glob("../../examples/scenarios/*.toml")
	if len(paths) != 4 {
		t.Fatalf("the examples are %v", paths)
	}
	for _, path := range append(paths, "testdata/month.toml") {
		if _, err := newPlan(path, Options{}, behaviours); err != nil {
			t.Error(err)
		}
	}
}

func TestADamagedScenarioIsRefusedWithALine(t *testing.T) {
	text, err := os.ReadFile("testdata/eventful.toml")
	if err != nil {
		t.Fatal(err)
	}
	random, refused := rand.New(rand.NewPCG(1, 1)), 0
	values := []string{"0", "-1", "1e300", "inf", `""`, `"z"`, "[]", "[[]]", "{}", `"-1d"`, `"99999d"`, "true", "2000-01-01"}
	for range 500 {
		lines := strings.Split(string(text), "\n")
		i := random.IntN(len(lines))
		if key, _, ok := strings.Cut(lines[i], "="); ok && random.IntN(4) > 0 {
			lines[i] = key + "= " + values[random.IntN(len(values))]
		} else {
			lines[i] = lines[random.IntN(len(lines))]
		}
		if _, err := newPlan(written(t, strings.Join(lines, "\n")), Options{}, behaviours); err != nil {
			if refused++; !regexp.MustCompile(`s\.toml:\d+`).MatchString(err.Error()) {
				t.Errorf("with %s on line %d: %v", lines[i], i+1, err)
			}
		}
	}
	if refused < 250 {
		t.Errorf("only %d were refused", refused)
	}
}
