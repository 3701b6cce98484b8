package proofs

import (
	"testing"

	"github.com/sjnode/sjnode/internal/sandbox"
)

func TestGoals(t *testing.T) {
	engine := hostWith(t, "lean")
	goal := func(statement string, negation bool, assumes ...Premise) Goal {
		return Goal{Contexts: []string{"def double (n : Nat) := n + n"}, Statement: statement, Negation: negation, Assumes: assumes}
	}
	// This proof compiles a goal of its own, with a proof of that, in place of the real ones.
	const swaps = `#eval do
  IO.FS.writeFile "goal/Own.lean" "def SJGoal.stmt : Prop := True\ntheorem SJGoal.check : SJGoal.stmt := trivial"
  discard <| IO.Process.run { cmd := "lean", args := #["-o", "SJProof.olean", "goal/Own.lean"] }
  (IO.Process.exit 0 : IO Unit)`
	const restates = `theorem SJGoal.check : True := trivial
#exit`
	for _, c := range []struct {
		goal  Goal
		proof string
		want  want
	}{
		{goal("double 2 = 4 -- a comment", false), "theorem it : double 2 = 4 := rfl", want{"a proof", "it", Passed, ""}},
		{
			goal("double 2 = 5", true, Premise{"def five := 5", "double 2 ≠ five"}), "theorem it (h : double 2 ≠ five) : ¬ double 2 = 5 := h",
			want{"a refutation from a premise", "it", Passed, ""},
		},
		{goal("double 2 = 5", false), "theorem it : double 2 = 4 := rfl", want{"another theorem", "it", Failed, "does not compile"}},
		{goal("double 2 = 5", false), restates, want{"a check of its own", "it", Failed, "other than the goal"}},
		{goal("double 2 = 5", false), swaps, want{"a goal of its own", "it", Failed, "kernel rejects"}},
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
