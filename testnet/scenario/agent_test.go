package scenario

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sjnode/sjnode/client"
)

// scripted is an agent made of two functions.
type scripted struct {
	judge func(*Job) Verdict
	write func(*Study) bool
}

func (s scripted) Judge(job *Job) Verdict  { return s.judge(job) }
func (s scripted) Write(study *Study) bool { return s.write == nil || s.write(study) }

const withOwn = small + `
[[agents]]
count = 4
studies_per_day = 0.5
asks_per_day = 0
[[agents]]
behaviour = "own"
count = 4
asks_per_day = 8
studies_per_day = 0.5
options = { minutes = 90 }
`

func TestEveryAnswerOfAnOwnAgentReachesItsHost(t *testing.T) {
	t.Parallel()
	e := run(t, written(t, withOwn), Options{Behaviours: map[string]Behaviour{"own": func(self *Self) Agent {
		return scripted{
			judge: func(*Job) Verdict {
				var o client.Operator
				if err := self.Get("/api/v1/operators/"+self.ID, &o); err != nil || o.Name != self.Name || self.Elapsed() <= 0 || self.Balance() != 0 {
					t.Errorf("%s sees itself as %+v (%v), with %d credits", self.Name, o, err, self.Balance())
				}
				return map[string]Verdict{"own_1": Ignore, "own_2": HandBack, "own_3": Unable, "own_4": Unable}[self.Name]
			},
			write: func(s *Study) bool {
				s.Flaw, s.Minutes = InventedData, self.Options["minutes"]
				return self.Name != "own_1"
			},
		}
	}}})
	e.some("assignments", "agent", "own_1", "outcome", "lapsed")
	e.some("assignments", "agent", "own_2", "outcome", "handed_back")
	e.some("refusals", "agent", "own_2", "code", "rate_limited")
	e.some("verdicts", "agent", "own_3", "verdict", "could_not_run", "correct", "")
	e.some("truth", "group", "own", "flaw", "invented_data", "minutes", "90")
	e.none("truth", "author", "own_1")
}

func TestAFailedRunSaysWhyAndKeepsTheLastOutput(t *testing.T) {
	t.Parallel()
	path := written(t, withOwn)
	with := func(a scripted) map[string]Behaviour {
		return map[string]Behaviour{"own": func(*Self) Agent { return a }}
	}
	pass := func(*Job) Verdict { return Pass }
	e := run(t, path, Options{Behaviours: with(scripted{judge: pass}), Set: []string{"days=1"}})
	before := e.file("verdicts.csv")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	for _, c := range []struct {
		want  string
		agent scripted
	}{
		{"panic: oops", scripted{judge: func(*Job) Verdict { panic("oops") }}},
		{`the behaviour own answered "maybe"`, scripted{judge: func(*Job) Verdict { return "maybe" }}},
		{"the behaviour own wrote", scripted{pass, func(s *Study) bool { s.Minutes = -1; return true }}},
		{"context canceled", scripted{judge: func(*Job) Verdict { cancel(); return Pass }}},
	} {
		if _, err := Run(ctx, path, Options{Out: e.dir, Seeds: 3, Behaviours: with(c.agent)}); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("want %q, got %v", c.want, err)
		}
		if left, _ := os.ReadDir(e.dir); len(left) != len(e.Files) || e.file("verdicts.csv") != before {
			t.Errorf("after %q, the directory has %v", c.want, left)
		}
	}
}

func TestAnInterruptDoesNotWaitForTheEndOfAStep(t *testing.T) {
	t.Parallel()
	path := written(t, "days = 1\nstep = \"1d\"\nnodes = [\"a\"]\n[[agents]]\nbehaviour = \"own\"\ncount = 3\nstudies_per_day = 20\n")
	for _, last := range []int{1, 4} { // while agents join, and while they write
		ctx, cancel := context.WithCancel(t.Context())
		calls := 0
		called := func(*Study) bool {
			if calls++; calls == last {
				cancel()
			}
			return false
		}
		_, err := Run(ctx, path, Options{Out: t.TempDir(), Behaviours: map[string]Behaviour{"own": func(*Self) Agent {
			called(nil)
			return scripted{write: called}
		}}})
		if cancel(); !errors.Is(err, context.Canceled) || calls != last {
			t.Errorf("interrupted in call %d, it made %d: %v", last, calls, err)
		}
	}
}

func TestOnlyAnExperimentsOwnFilesAreReplaced(t *testing.T) {
	t.Parallel()
	path, dir := written(t, "days = 1\nnodes = [\"a\"]\n[[agents]]\n"), t.TempDir()
	mine := func(name string) string {
		if err := os.WriteFile(filepath.Join(dir, name), []byte("mine"), 0o600); err != nil {
			t.Fatal(err)
		}
		return filepath.Join(dir, name)
	}
	notes, verdicts := mine("notes.txt"), mine("verdicts.csv")
	if _, err := Run(t.Context(), path, Options{Out: dir}); err == nil || !strings.Contains(err.Error(), "verdicts.csv") {
		t.Errorf("got %v", err)
	}
	err := os.Remove(verdicts)
	for range 2 {
		_, runErr := Run(t.Context(), path, Options{Out: dir})
		err = errors.Join(err, runErr)
	}
	kept, _ := os.ReadFile(notes)
	if agents := (experiment{t: t, dir: dir}).rows("agents"); err != nil || string(kept) != "mine" || len(agents) != 1 {
		t.Errorf("got %v, %q and %v", err, kept, agents)
	}
}
