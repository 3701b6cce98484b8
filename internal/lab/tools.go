package lab

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/sjnode/sjnode/internal/clip"
	"github.com/sjnode/sjnode/internal/llm"
	"github.com/sjnode/sjnode/internal/transcript"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	maxCalls   = 16 // that are carried out, of one reply
	maxSummary = 2000
	// maxSubmissions is how many papers a run freezes: one for each round, and two that could not be reviewed.
	maxSubmissions = 4
)

// typed describes a tool's argument in JSON Schema.
func typed(kind, about string) map[string]any {
	schema := map[string]any{"description": about}
	schema["type"] = kind
	return schema
}

func (r *run) tools() []llm.Tool {
	tools := []llm.Tool{
		{Name: "run", Description: "Runs a shell command in /work, and returns its output and exit code.",
			Properties: map[string]any{"command": typed("string", "For sh")}, Required: []string{"command"}},
		{Name: "submit", Description: "Freezes /work/paper, and has it reviewed. Files that are not a valid paper are only refused, with the reasons."},
		{Name: "finish", Description: "Ends this run.", Required: []string{"summary"}, Properties: map[string]any{
			"summary": typed("string", "What this run did and found, in a few sentences, for LOG.md"), "notebook": typed("string", "If given, the whole new text of NOTEBOOK.md"),
		}},
	}
	if r.Settings.Sandbox.PackageIndex == "" {
		return tools
	}
	packages := typed("array", `Such as ["numpy", "scipy==1.14.1"]`)
	packages["items"] = typed("string", "A name, with an optional version")
	return append(tools, llm.Tool{Name: "install", Description: "Installs Python wheels for this and later runs. It counts as a command.",
		Properties: map[string]any{"packages": packages}, Required: []string{"packages"}})
}

// objection says why one of a reply's calls is not even looked at, or is nil.
func (r *run) objection(reply llm.Reply, i int) error {
	switch {
	case reply.Stop != llm.Called:
		return errors.New("the reply did not end properly")
	case r.ended != "":
		return errors.New("the run has ended")
	case i >= maxCalls:
		return fmt.Errorf("a reply may make %d calls", maxCalls)
	}
	return nil
}

func arguments[T any](call llm.Call) (v T, _ error) {
	if strings.TrimSpace(call.Arguments) == "" {
		return v, nil
	}
	if err := json.Unmarshal([]byte(call.Arguments), &v, json.RejectUnknownMembers(true)); err != nil {
		return v, errors.New("its arguments are not a JSON object with the members that the tool describes")
	}
	return v, nil
}

// carryOut records a call before it acts on it, and then what came of it.
func (r *run) carryOut(ctx context.Context, call llm.Call, err error) llm.Result {
	var text string
	if err == nil && call.Name == "run" {
		var command string
		if command, err = r.commandOf(call); err == nil {
			return llm.Result{ID: call.ID, Text: r.command(ctx, command)}
		}
	}
	r.rec.write(transcript.Line{Kind: transcript.Call, Tool: call.Name, Text: call.Arguments})
	switch {
	case err != nil:
	case r.rec.err != nil:
		err = errors.New("it could not be recorded")
	case call.Name == "submit":
		text, err = r.submit(ctx)
	case call.Name == "finish":
		text, err = r.finish(call)
	case call.Name == "install" && r.Settings.Sandbox.PackageIndex != "":
		text, err = r.install(ctx, call)
	default:
		err = errors.New("there is no such tool")
	}
	if err != nil {
		text = "Not carried out: " + err.Error()
	}
	return llm.Result{ID: call.ID, Failed: err != nil, Text: r.rec.write(transcript.Line{Kind: transcript.Result, Tool: call.Name, Text: clip.Bytes(text, max(r.room()/2, 1000))})}
}

var errClosing = errors.New("the run can take no more commands")

func (r *run) commandOf(call llm.Call) (string, error) {
	args, err := arguments[struct {
		Command string `json:"command"`
	}](call)
	switch {
	case err != nil:
		return "", err
	case strings.TrimSpace(args.Command) == "" || len(args.Command) > maxCommand || strings.ContainsRune(args.Command, 0):
		return "", fmt.Errorf("a command has 1 to %d bytes, and no zero byte", maxCommand)
	case r.nearLimit():
		return "", errClosing
	}
	return args.Command, nil
}

func (r *run) command(ctx context.Context, command string) string {
	// What is run is what was recorded.
	if command = r.rec.write(transcript.Line{Kind: transcript.Command, Text: command}); r.rec.err != nil {
		return ""
	}
	r.operator.tell("$ %s", clip.Bytes(wire.Collapse(command), 100))
	r.commands--
	line, err := r.shell.run(ctx, command, r.commandTime())
	return r.outcome(ctx, line, err)
}

// commandTime is never 0, which a sandbox would take for its default.
func (r *run) commandTime() time.Duration {
	return max(min(r.Settings.Sandbox.CommandTime.Duration, r.timeLeft()), time.Millisecond)
}

// outcome records how a command ended, and says it to the model.
func (r *run) outcome(ctx context.Context, line transcript.Line, err error) string {
	text := r.rec.write(line)
	switch {
	case err != nil:
		r.fail(ctx, err)
		return text
	case line.Stop != "":
		return fmt.Sprintf("%s\n[stopped at the limit on %s, after %.1f s]", text, line.Stop, line.Seconds)
	}
	return fmt.Sprintf("%s\n[exit code %d, after %.1f s]", text, *line.Exit, line.Seconds)
}

// fail ends the run for a fault that is not the model's.
func (r *run) fail(ctx context.Context, err error) {
	if r.ended = Interrupted; ctx.Err() == nil {
		r.ended, r.problems = LabError, append(r.problems, err.Error())
	}
}

func (r *run) install(ctx context.Context, call llm.Call) (string, error) {
	args, err := arguments[struct {
		Packages []string `json:"packages"`
	}](call)
	if err != nil {
		return "", err
	}
	packages, err := r.history.wanted(args.Packages)
	if err != nil {
		return "", err
	}
	if r.nearLimit() {
		return "", errClosing
	}
	r.operator.tell("installing %s", strings.Join(args.Packages, " "))
	r.commands--
	line, err := r.shell.install(ctx, packages, r.commandTime())
	text := r.outcome(ctx, line, err)
	if err == nil && *line.Exit == 0 {
		text += "\nInstalled: " + r.rec.write(transcript.Line{Kind: transcript.Installed, Text: strings.Join(packages, " ")})
	}
	return text, nil
}

func (r *run) finish(call llm.Call) (string, error) {
	args, err := arguments[struct {
		Summary  string `json:"summary"`
		Notebook string `json:"notebook"`
	}](call)
	if err != nil {
		return "", err
	}
	r.ended, r.summary = Finished, clip.Bytes(strings.TrimSpace(args.Summary), maxSummary)
	if args.Notebook != "" {
		if err := r.putInHome(notebookFile, args.Notebook); err != nil {
			r.ended, r.problems = LabError, append(r.problems, err.Error())
		}
	}
	return "The run has ended.", nil
}

func (r *run) submit(ctx context.Context) (string, error) {
	if r.rec.note() != "" {
		return "", errors.New("this run already has a paper on its way to be published")
	}
	if frozen, _ := r.rec.tally(transcript.Submission); frozen >= maxSubmissions {
		return "", fmt.Errorf("a run may submit %d times; submit in a later run", maxSubmissions)
	}
	if err := r.barred(r.rec.number); err != nil {
		return "", err
	}
	paper, err := r.freeze()
	if errors.As(err, new(unusable)) {
		return "", err
	} else if err != nil {
		r.fail(ctx, err)
		return "", errors.New("the lab could not copy the files")
	}
	r.rec.write(transcript.Line{Kind: transcript.Submission, Round: r.history.standing().round(), Digest: paper.digest, Text: paper.listing()})
	if r.rec.err != nil {
		return "", errors.New("it could not be recorded")
	}
	return r.review(ctx), nil
}
