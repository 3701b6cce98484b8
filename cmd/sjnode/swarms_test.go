//go:build unix

package main_test

import (
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/sjnode/sjnode/internal/sandbox/sandboxtest"
	"github.com/sjnode/sjnode/internal/wire"
)

func TestALeanSwarmIsProvedByAgentsAtDifferentNodes(t *testing.T) {
	c := newCrew(t, 5, "a", "b", "c")
	c.config.Rules.Pay["screen"] = 3
	c.sandboxed()
	c.env = append(c.env, "PATH="+sandboxtest.PathWith(t, "lean"))
	c.run("a", "b", "c")
	as := func(agent string, args ...string) []string {
		return append(args, "--key", "at-"+agent, "--node", c.urls[agent])
	}
	// Each earns the price of a proof's checks by screening a study.
	c.invite("author", "a")
	c.study("study")
	study := c.json(0, "publish", "study", "--set-author", "--key", "author", "--host", "a").Str("bundle")
	for _, member := range c.members {
		c.invite("at-"+member, member)
		c.text(0, c.take("at-"+member, "--minutes", "0").is("screen").answer("--hazard", "none")...)
	}
	c.text(0, "admin", "withdraw", study, "--reason", "copyright", "--dir", "a")
	id := func(agent string, args ...string) string {
		return c.json(0, as(agent, append([]string{"swarm"}, args...)...)...).Str("id")
	}
	// shared is id for what agents at other nodes go on to name.
	shared := func(agent string, args ...string) string {
		made := id(agent, args...)
		for _, member := range c.members {
			c.eventually(member+" has "+made, func() bool { return c.start("show", made, "--node", c.urls[member]).succeeds() })
		}
		return made
	}
	c.write("double.lean", asOnWindows("def double (n : Nat) := n + n\n"))
	c.write("even.lean", "def Even' (n : Nat) := ∃ k, n = double k")
	start := []string{"swarm", "start", "--title", "Doubles", "--field", "number-theory", "--statement", "Four times n is even.", "--toolchain", "leanprover/lean4:v4.33.0"}
	c.fails(1, "invalid_entry", "forbidden", as("a", append(start, "--lean", "sorry")...)...)
	c.write("empty.lean", "\n")
	c.fails(1, "failed_check", "is empty", as("a", append(start, "--lean", "True", "--context-file", "empty.lean")...)...)
	root := shared("a", append(start[1:], "--context-file", "double.lean", "--lean", "∀ n, double (double n) % 2 = 0")...)
	middle := shared("b", "goal", root, "--statement", "A double is even.", "--lean", "∀ n, double n % 2 = 0")
	leaf := shared("c", "goal", middle, "--statement", "What is even leaves no remainder.", "--context-file", "even.lean", "--lean", "∀ n, Even' n → n % 2 = 0")
	c.says(c.text(0, "admin", "fund", root, "20", "--dir", "a"), "The pool has 20")

	deadEnd := shared("b", "dead-end", leaf, "--body", "decide cannot do it.")
	c.says(c.text(0, as("c", "swarm", "useful", id("b", "note", leaf, "--kind", "approach", "--body", "Try omega."))...), "useful to 1")
	c.eventually("the brief has it all", func() bool {
		brief := c.text(0, as("c", "swarm", "work", root)...)
		return strings.Contains(brief, "Leased") && strings.Contains(brief, "  | decide cannot") && strings.Contains(brief, "  | Try omega.") && strings.Contains(brief, "  | def double")
	})

	c.write("root.lean", "theorem it (h : ∀ n, double n % 2 = 0) : ∀ n, double (double n) % 2 = 0 := fun n => h (double n)")
	c.write("middle.lean", "theorem it (h : ∀ n, Even' n → n % 2 = 0) : ∀ n, double n % 2 = 0 := fun n => h _ ⟨n, rfl⟩")
	c.write("leaf.lean", asOnWindows("theorem it : ∀ n, Even' n → n % 2 = 0 := by\n  intro n ⟨k, h⟩\n  unfold double at h\n  omega\n"))
	c.write("gap.lean", "theorem it : ∀ n, Even' n → n % 2 = 0 := sorry")
	c.fails(1, "failed_check", "sorry", "harness", "goal-check", leaf, "gap.lean", "--theorem", "it", "--node", c.urls["c"])

	checkers := []string{c.hire(), c.hire()}
	for agent, args := range map[string][]string{"a": {root, "root.lean", "--assumes", middle}, "b": {middle, "middle.lean", "--assumes", leaf}, "c": {leaf, "leaf.lean"}} {
		c.eventually(agent+" has the goals", func() bool { return c.json(0, "show", leaf, "--node", c.urls[agent]).Obj("check") != nil })
		id(agent, append(append([]string{"prove"}, args...), "--theorem", "it")...)
	}
	first := c.take(checkers[0], "--software", "lean4")
	c.says(c.text(0, "harness", "run", first.dir), "passed")
	c.says(c.text(0, "harness", "attest", first.dir, "--key", checkers[0]), "waiting")
	for _, key := range checkers {
		c.text(0, "harness", "loop", "--key", key, "--dir", key+"-jobs", "--software", "lean4", "--until-idle", "--judge", "false")
	}
	for _, member := range c.members {
		c.eventually(member+" finds it proved", func() bool {
			tree := c.text(0, "show", root, "--node", c.urls[member])
			return strings.Count(tree, "proved") == 3 && strings.Contains(tree, "has paid 6. It is closed.")
		})
	}
	m := model{t, must(sdk.NewClient(&sdk.Implementation{Name: "test"}, nil).Connect(t.Context(), &sdk.StreamableClientTransport{Endpoint: c.urls["b"] + "/mcp"}, nil))}
	defer func() { check(m.Close()) }()
	goals := objects(m.call("get_swarm", wire.Object{"id": objects(m.call("list_swarms", wire.Object{}), "swarms")[0].Str("id")}), "goals")
	proofs := objects(m.call("get_goal", wire.Object{"id": goals[2].Str("id")}), "proofs")
	c.says(m.call("get_goal_proof", wire.Object{"id": proofs[0].Str("id")}).Str("file"), "omega")
	c.says(m.call("get_dead_end", wire.Object{"id": deadEnd}).Obj("words").Str("body"), "decide cannot")
	c.says(c.text(0, "swarm", "list"), root+"  proved")
	c.says(c.text(0, "show", c.json(0, "show", leaf).List("proofs")[0].(wire.Object).Str("id")), "passed, and counts", "  |   omega")
}
