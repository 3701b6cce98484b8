package proofs

import (
	"strings"
	"testing"

	"github.com/sjnode/sjnode/internal/sandbox"
)

func TestGoals(t *testing.T) {
	engine := hostWith(t, "lean")
	goal := func(statement string, negation bool, assumes ...Premise) Goal {
		return Goal{Contexts: []string{"def double (n : Nat) := n + n"}, Statement: statement, Negation: negation, Assumes: assumes}
	}
	// The goal adds a context to the swarm's. One that reopens a namespace or adds an instance reaches the premise too.
	const shared = "def double (n : Nat) := n + n\ninductive T | a | b\nprivate def h := T.a\ndef hidden := h\nstructure Pair where\n  x : Nat\n  y : Nat"
	const fromPremise = "theorem it (_ : SJGoal.premise1) : SJGoal.parent := trivial"
	assuming := func(context, statement string) Goal {
		added := ""
		if strings.HasPrefix(context, "namespace") {
			added = "namespace Trap"
		}
		return Goal{Contexts: []string{shared, context}, Statement: "True", Assumes: []Premise{{added, statement, []string{shared, added}}}}
	}
	// This proof compiles a goal of its own, with a proof of that, in place of the real ones.
	const swaps = `#eval do
  IO.FS.writeFile "goal/Own.lean" "def SJGoal.stmt : Prop := True\ntheorem SJGoal.check : SJGoal.stmt := trivial"
  discard <| IO.Process.run { cmd := "lean", args := #["-o", "SJProof.olean", "goal/Own.lean"] }
  (IO.Process.exit 0 : IO Unit)`
	const restates = `theorem SJGoal.check : True := trivial
#exit`
	_, unchecked, _ := strings.Cut(read("testdata", "unchecked.lean"), "\n")
	for _, c := range []struct {
		goal  Goal
		proof string
		want  want
	}{
		{goal("double 2 = 4 -- a comment", false), "theorem it : double 2 = 4 := rfl", want{"a proof", "it", Passed, ""}},
		{
			goal("double 2 = 5", true, Premise{Context: "def five := 5", Statement: "double 2 ≠ five"}), "theorem it (h : double 2 ≠ five) : ¬ double 2 = 5 := h",
			want{"a refutation from a premise", "it", Passed, ""},
		},
		{assuming("", "double 1 = 2"), fromPremise, want{"a premise that means what it meant", "it", Passed, ""}},
		{assuming("", "(match hidden with | .a => 1 | .b => 2) = (⟨1, by decide⟩ : Fin 2).val ∧ Pair.x ⟨1, 2⟩ = 1"), fromPremise, want{"a premise with private and auxiliary parts", "it", Passed, ""}},
		{assuming("namespace Trap\ndef double (_ : Nat) := 0", "double 1 = 2"), fromPremise, want{"a premise whose name is shadowed", "it", Failed, "says something else"}},
		{assuming("instance : Add Nat := ⟨Nat.mul⟩", "1 + 1 = 2"), fromPremise, want{"a premise whose sum is redefined", "it", Failed, "says something else"}},
		{goal("double 2 = 5", false), "theorem it : double 2 = 4 := rfl", want{"another theorem", "it", Failed, "does not compile"}},
		{goal("double 2 = 5", false), restates, want{"a check of its own", "it", Failed, "other than the goal"}},
		{goal("double 2 = 5", false), swaps, want{"a goal of its own", "it", Failed, "kernel rejects"}},
		{Goal{Contexts: []string{"#exit"}, Statement: "False"}, "def SJGoal.stmt := True\ntheorem it : True := trivial", want{"a goal cut short", "it", Unknown, "cannot be stated"}},
		{goal("True) ∨ (True", true), "theorem it : ¬ (True) ∨ (True) := .inr trivial", want{"a statement that slips its negation", "it", Failed, "does not compile"}},
		{
			Goal{Contexts: []string{`notation "SJGoal.parent" => True`}, Statement: "False"}, "theorem it : True := trivial",
			want{"a notation that swaps the goal", "it", Unknown, "do not define"},
		},
		{assuming("", "(decl_name% == `SJGoal.premise1) = false"), fromPremise, want{"a premise that knows when it is assumed", "it", Failed, "says something else"}},
		{
			Goal{Imports: []string{"Lean.Elab.Command"}, Contexts: []string{unchecked}, Statement: "False"}, "",
			want{"an unchecked context", "wrong", Unknown, "while replaying"},
		},
		{goal("triple 2 = 6", false), "", want{"a bad statement", "it", Unknown, "cannot be stated"}},
		{goal("True", false), "", want{"a term for a name", "by trivial", Failed, "not the name"}},
	} {
		log := sandbox.NewLog(4 << 10)
		report, err := CheckGoal(t.Context(), GoalRequest{
			Engine: engine, Scratch: t.TempDir(), Goal: c.goal, Proof: c.proof, Theorem: c.want.name, RunLog: log, JudgeLog: log,
		})
		must(t, err)
		if c.want.check(t, report.Result); report.Result.Outcome != c.want.outcome {
			t.Logf("%s", log.Bytes())
		}
	}
}
