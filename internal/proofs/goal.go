package proofs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sjnode/sjnode/internal/sandbox"
)

// A Goal is a swarm's statement in Lean, with all that it is read against.
type Goal struct {
	Toolchain string   // such as leanprover/lean4:v4.33.0
	Mathlib   string   // its revision, if the swarm uses it
	Imports   []string // names of modules
	Contexts  []string // Lean source, outermost first
	Statement string
	Negation  bool      // the proof refutes the statement
	Assumes   []Premise // goals that the proof may take as given, in order
}

// A Premise is an assumed goal, with the context that it adds to the goal's.
type Premise struct {
	Context, Statement string
	// Own, unless it is nil, are the contexts under which it is proved itself. The goal's could give
	// its statement another meaning, such as False, so the judge compares the two.
	Own []string
}

// A GoalRequest is a proof of a goal to check. Any log may be nil.
type GoalRequest struct {
	Engine  *sandbox.Engine
	Scratch string // an empty folder, for the three workspaces
	Goal    Goal
	Proof   string // the file's text
	Theorem string
	// Limits are for compiling the proof, which gets at least 2 minutes. The other
	// two runs get 10.
	Limits     sandbox.Limits
	JudgeImage string // replaces the judge's own image, for all three runs

	RunLog, JudgeLog, BuildLog io.Writer
}

// A GoalReport is the result of a goal check. A run that was not reached has no outcome.
type GoalReport struct {
	Result    Result            `json:"result"`
	Sources   map[string]string `json:"-"` // each module's, by the name of its file
	Version   string            `json:"version,omitempty"`
	Image     *sandbox.Image    `json:"image,omitempty"`
	Statement *sandbox.Outcome  `json:"statement,omitempty"`
	Compile   *sandbox.Outcome  `json:"compile,omitempty"`
	Judge     *sandbox.Outcome  `json:"judge,omitempty"`
}

const (
	statementModule = "SJStatement"
	proofModule     = "SJProof"
	// goalFolder holds the compiled statement. The judge reads it too, but never imports from it.
	goalFolder    = "goal"
	useGoalFolder = `export LEAN_PATH="$PWD/` + goalFolder + `${LEAN_PATH:+:$LEAN_PATH}"` + "\n"

	leastProofTime = 2 * time.Minute
)

// modules returns the names of the statement's modules, each after those that it
// imports, those that state its premises on their own, and their sources by file.
func (g Goal) modules() (names, own []string, sources map[string]string) {
	sources = map[string]string{}
	add := func(name string, imports, contexts []string, constant, statement string) {
		var text strings.Builder
		for _, module := range imports {
			fmt.Fprintf(&text, "import %s\n", module)
		}
		for _, context := range contexts {
			fmt.Fprintf(&text, "\n%s\n", context)
		}
		// The name is from the root, in case a context leaves a namespace open.
		fmt.Fprintf(&text, "\ndef _root_.SJGoal.%s : Prop :=\n%s\n", constant, statement)
		names, sources[name+".lean"] = append(names, name), text.String()
	}
	// The new line ends any comment that the statement ends with.
	enclosed := func(statement string) string { return "(" + statement + "\n)" }
	not := ""
	if g.Negation {
		not = "¬ "
	}
	// A goal is the same source wherever it is proved, refuted or stated on its own, so it cannot tell which it is.
	add("SJParent", g.Imports, g.Contexts, "parent", enclosed(g.Statement))
	premises := ""
	for i, premise := range g.Assumes {
		add(fmt.Sprintf("SJPremise%d", i+1), names[:1], []string{premise.Context}, fmt.Sprintf("premise%d", i+1), enclosed(premise.Statement))
		premises += fmt.Sprintf("SJGoal.premise%d → ", i+1)
	}
	add(statementModule, names, nil, "stmt", premises+not+"SJGoal.parent")
	stating := len(names)
	for i, premise := range g.Assumes {
		if premise.Own != nil {
			add(fmt.Sprintf("SJOwn%d", i+1), g.Imports, premise.Own, "parent", enclosed(premise.Statement))
		}
	}
	return names[:stating:stating], names[stating:], sources
}

// CheckGoal checks that a theorem proves a goal. The statement is compiled where
// the proof cannot touch it, and the judge takes it from there. It fails only if
// a run could not start, or ctx ended.
func CheckGoal(ctx context.Context, req GoalRequest) (*GoalReport, error) {
	if req.Engine == nil || req.Scratch == "" {
		return nil, errors.New("a goal check needs an engine and a scratch folder")
	}
	c := goalCheck{GoalRequest: req, prover: lean{toolchain: req.Goal.Toolchain, mathlib: req.Goal.Mathlib}, report: &GoalReport{}}
	// The judge is asked about our theorem, which restates the prover's.
	result := &c.report.Result
	result.Theorem = Theorem{File: proofModule + ".lean", Name: "SJGoal.check", Checker: Lean}
	c.proof = &module{name: proofModule, checker: Lean, results: []*Result{result}}
	c.prover.goal, c.prover.own, c.report.Sources = req.Goal.modules()
	c.prover.premises, c.prover.negation = len(req.Goal.Assumes), req.Goal.Negation
	c.report.Sources[result.File] = fmt.Sprintf("import %s\n%s\n\ntheorem _root_.SJGoal.check : _root_.SJGoal.stmt := %s\n", statementModule, req.Proof, req.Theorem)

	if !c.prover.validName(req.Theorem) {
		result.settle(Failed, "%q is not the name of a theorem", quote(req.Theorem))
	}
	for _, step := range []func(context.Context) error{c.findImage, c.compileStatement, c.compileProof, c.judge} {
		if result.Outcome != "" {
			break
		}
		if err := step(ctx); err != nil {
			return nil, err
		}
	}
	result.Name = req.Theorem
	return c.report, nil
}

type goalCheck struct {
	GoalRequest
	prover lean
	proof  *module
	report *GoalReport
}

func (c goalCheck) findImage(ctx context.Context) (err error) {
	if c.report.Image, err = judgeImage(ctx, c.Engine, c.prover, "", c.JudgeImage, c.BuildLog); err != nil {
		c.proof.settle(Unknown, "the judge could not run: %v", err)
	}
	return ctx.Err()
}

// run returns a run in the named workspace.
func (c goalCheck) run(name string, limit time.Duration, log io.Writer) sandbox.Run {
	limits := c.Limits
	limits.Time = limit
	return sandbox.Run{Image: c.report.Image, Workspace: filepath.Join(c.Scratch, name), Limits: limits, Log: log}
}

func (c goalCheck) writeSource(dir, module string) error {
	file := c.prover.source(module)
	return os.WriteFile(filepath.Join(dir, file), []byte(c.report.Sources[file]), 0o644)
}

// lendStatement gives a workspace its own copy of the compiled statement.
func (c goalCheck) lendStatement(workspace string) error {
	if err := os.Mkdir(workspace, 0o755); err != nil {
		return err
	}
	for _, module := range slices.Concat(c.prover.goal, c.prover.own) {
		if err := carryCompiled(c.prover, module, filepath.Join(c.Scratch, "statement"), goalFolder, filepath.Join(workspace, goalFolder)); err != nil {
			return err
		}
	}
	return nil
}

func (c goalCheck) compileStatement(ctx context.Context) (err error) {
	run := c.run("statement", judgeTime, c.RunLog)
	dir := filepath.Join(run.Workspace, goalFolder)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	run.Command = useGoalFolder + recorded(Lean, c.prover.versionCommand()) + "cd " + goalFolder + "\n"
	for _, module := range slices.Concat(c.prover.goal, c.prover.own) {
		if err := c.writeSource(dir, module); err != nil {
			return err
		}
		run.Command += recorded(module, c.prover.compileCommand(module))
	}
	if c.report.Statement, err = c.Engine.Run(ctx, run); err != nil {
		return err
	}
	if why := ended(c.report.Statement); why != "" {
		c.proof.settle(Unknown, "compiling the statement %s", why)
	}
	c.report.Version = versionIn(read(run.Workspace, Lean+".log"))
	for _, name := range slices.Concat(c.prover.goal, c.prover.own) {
		// However it goes wrong, that is no fault of the proof's.
		var found Result
		m := module{name: name, checker: Lean, results: []*Result{&found}}
		if m.afterCompiling(c.Engine, c.prover, c.report.Version, run.Workspace, goalFolder); found.Outcome != "" {
			c.proof.settle(Unknown, "the goal cannot be stated: %s", found.Reason)
		}
	}
	return nil
}

func (c goalCheck) compileProof(ctx context.Context) (err error) {
	run := c.run("proof", max(c.Limits.Time, leastProofTime), c.RunLog)
	run.Command = useGoalFolder + recorded(proofModule, c.prover.compileCommand(proofModule))
	if err := errors.Join(c.lendStatement(run.Workspace), c.writeSource(run.Workspace, proofModule)); err != nil {
		return err
	}
	if c.report.Compile, err = c.Engine.Run(ctx, run); err != nil {
		return err
	}
	if why := ended(c.report.Compile); why != "" {
		c.proof.settle(Unknown, "compiling %s", why)
	}
	c.proof.afterCompiling(c.Engine, c.prover, c.report.Version, run.Workspace, ".")
	return nil
}

func (c goalCheck) judge(ctx context.Context) (err error) {
	run := c.run("judge", judgeTime, c.JudgeLog)
	if err := c.lendStatement(run.Workspace); err != nil {
		return err
	}
	if err := carryCompiled(c.prover, proofModule, filepath.Join(c.Scratch, "proof"), ".", run.Workspace); err != nil {
		c.proof.settle(Unknown, "the judge cannot load the module: %v", err)
		return nil
	}
	c.report.Judge, err = hearing(ctx, c.Engine, c.prover, run, []*module{c.proof})
	return err
}
