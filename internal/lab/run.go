package lab

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/clip"
	"github.com/sjnode/sjnode/internal/conf"
	"github.com/sjnode/sjnode/internal/llm"
	"github.com/sjnode/sjnode/internal/transcript"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/protocol"
)

//go:embed author.md
var authorInstructions string

const (
	// spareTurns are the replies that a run allows beyond its commands, and lastTurns those once a limit is near.
	spareTurns = 20
	lastTurns  = 3
	// maxIdle is how many replies in a row may have no call that could be carried out.
	maxIdle = 5
	// fullRecord ends a run well short of the most parts that a member takes.
	fullRecord  = 8 << 20
	maxNotebook = 32 << 10
	maxLog      = 16 << 10
)

// An Operator is who a project's work is sent as.
type Operator struct {
	API *client.Client
	Key *protocol.Key
	// KeyFile is where Key is kept, so that the lab can check that no command sees it.
	KeyFile string
	// Progress, if set, is told of each step. What it is told may hold a model's text.
	Progress func(step string)
}

func (o Operator) tell(format string, args ...any) {
	if o.Progress != nil {
		o.Progress(fmt.Sprintf(format, args...))
	}
}

// A run is the author's conversation. Its context starts empty, and ends with it.
type run struct {
	*Project
	operator  Operator
	rec       *recorder
	shell     *shell
	author    model
	reviewers [2]model         // by round, since each has a cap of its own
	reviewed  [2]time.Duration // likewise

	request  llm.Request
	tokens   int // no fewer than the request has
	commands int // that are left
	deadline time.Time
	// closing is the limit that is near, and ended why the run is over.
	closing, ended string
	summary        string
	// problems are for the operator alone, since they can name its hosts and paths.
	problems []string
}

type model struct {
	*llm.Client
	budget *llm.Budget
}

func (p *Project) connect(table string, round int, m llm.Model, runUSD float64) (model, error) {
	budget, err := llm.OpenBudget(p.path(spendingFile), fmt.Sprintf("%s, run %d.%d", table, len(p.history)+1, round), llm.Caps{Run: runUSD, Month: p.Settings.Budget.MonthUSD}, nil)
	if err != nil {
		return model{}, err
	}
	c, err := llm.New(m, budget)
	if err == nil && c.Room(llm.Request{}) < minRoom {
		err = fmt.Errorf("%s.context_tokens leaves too little beside a reply; the lab needs %d tokens more than max_output_tokens", table, minRoom+1000)
	}
	return model{c, budget}, err
}

// Run does one run, and then [Project.Sync]. Once the run has begun, whatever goes wrong is among
// the report's problems, unless the transcript cannot be written. If not even the first call fits
// under the caps, no run begins, and the error is an [llm.CapError].
func (p *Project) Run(ctx context.Context, o Operator) (*Report, error) {
	r := &run{Project: p, operator: o, commands: p.Settings.Budget.Commands}
	if err := r.prepare(ctx); err != nil {
		if errors.As(err, new(*llm.CapError)) { // what earlier runs left unsent must not wait for the month's end
			for _, problem := range p.Sync(ctx, o).Problems {
				o.tell("%s", problem)
			}
		}
		return nil, err
	}
	started := time.Now()
	var err error
	if r.rec, err = p.begin(r.terms()); err != nil {
		return nil, err
	}
	o.tell("run %d of %s", r.rec.number, p.ID)
	r.deadline = started.Add(p.Settings.Budget.Time.Duration)
	r.converse(ctx)
	if err := r.rec.close(transcript.Line{Stop: r.ended, Seconds: seconds(started), Text: r.summary}); err != nil {
		return nil, err
	}
	if err := p.writeLog(); err != nil {
		r.problems = append(r.problems, err.Error())
	}
	report := p.Sync(ctx, o)
	report.Run, report.Problems = &report.Runs[r.rec.number-1], append(r.problems, report.Problems...)
	return report, nil
}

// prepare does all that can fail before a run is on the record.
func (r *run) prepare(ctx context.Context) (err error) {
	s := r.Settings
	if len(r.history) >= wire.MaxRuns {
		return fmt.Errorf("the project has had %d runs, which is the most that a study can carry; start another", wire.MaxRuns)
	}
	if r.author, err = r.connect("author", 0, s.Author, s.Budget.RunUSD); err != nil {
		return err
	}
	for i := range r.reviewers {
		if r.reviewers[i], err = r.connect("reviewer", i+1, s.Reviewer, s.Budget.ReviewUSD); err != nil {
			return err
		}
	}
	// A node that is down stops no run, but for the first: that must know what to withhold.
	if agent, err := r.identify(ctx, r.operator); err != nil && (r.state.Family == "" || refusedForGood(err)) {
		return err
	} else if err == nil {
		if err := r.logRuns(ctx, agent); refusedAs(err, wire.CodeConflict) { // as after a restore from an old backup
			return fmt.Errorf("no run was started, since it could never be logged: %w", err)
		}
	}
	if name, _ := r.censor().apply(s.Author.Name); len(r.history) > 0 && r.history[0].lines[0].Model != name {
		return fmt.Errorf("this project's author is %s, and a project keeps its author; put that back in %s, or start another project", wire.Quote(r.history[0].lines[0].Model), settingsFile)
	}
	r.request = llm.Request{System: authorInstructions, Tools: r.tools()}
	opening := r.request
	prompt, notebook := r.opening("")
	opening.Messages = []llm.Message{{Text: prompt + notebook}}
	if err := r.author.budget.Allows(r.author.WorstCost(opening)); err != nil {
		return fmt.Errorf("no run was started: %w", err)
	}
	r.shell, err = r.openShell(ctx, r.operator.KeyFile, min(keepOutput, r.author.Room(llm.Request{})/32))
	return err
}

// terms are the run's settings, as both the model and the transcript's readers are told them.
func (r *run) terms() string {
	b, box := r.Settings.Budget, r.Settings.Sandbox
	has := func(on bool) string { return map[bool]string{true: "yes", false: "no"}[on] }
	cores := "as the lab chooses"
	if box.Cores > 0 {
		cores = fmt.Sprint(box.Cores)
	}
	return fmt.Sprintf("This run has %d commands, %s and $%.2f. A command has %s, and %s of memory. /work may hold %s.\nNetwork: %s. Package installs: %s. GPU: %s. Cores: %s.",
		b.Commands, conf.FormatSpan(b.Time.Duration), b.RunUSD, conf.FormatSpan(box.CommandTime.Duration), box.Memory, box.Disk, has(box.Network), has(box.PackageIndex != ""), has(box.GPU), cores)
}

// opening is all that the model is handed of earlier runs. news is what the lab has just done. The
// notebook comes last, and apart, so that nothing in it can pass for the lab's words.
func (r *run) opening(news string) (prompt, notebook string) {
	room, number := r.author.Room(llm.Request{System: r.request.System, Tools: r.request.Tools}), len(r.history)+1
	if r.rec != nil {
		number = r.rec.number
	}
	parts := []string{
		fmt.Sprintf("This is run %d, on %s. %s", number, time.Now().UTC().Format(time.DateOnly), r.terms()),
		"# LOG.md\n\n" + r.history.recentLog(min(maxLog, room/8)),
	}
	if papers := r.paperNews(); papers != "" {
		parts = append(parts, "# Your papers\n\n"+clip.Bytes(papers, room/8))
	}
	if letter := r.history.standing().letter; news == "" && letter != "" {
		news = "This letter is open, so your next submission is the second round.\n\n" + letter
	}
	if news != "" {
		parts = append(parts, "# From the reviewer\n\n"+clip.Bytes(news, room/4))
	}
	notebook, remark := r.notebook(min(maxNotebook, room/4))
	return strings.Join(append(parts, "# NOTEBOOK.md", remark, ""), "\n\n"), notebook
}

func (r *run) converse(ctx context.Context) {
	r.request.System = r.rec.write(transcript.Line{Kind: transcript.Instructions, Text: r.request.System})
	var news string
	if r.history.standing().submitted != nil { // an earlier run ended during its review
		news = r.review(ctx)
	}
	r.tokens = r.request.MaxInput()
	prompt, notebook := r.opening(news)
	if prompt = r.rec.write(transcript.Line{Kind: transcript.Prompt, Text: prompt}); notebook != "" {
		prompt += r.rec.write(transcript.Line{Kind: transcript.Notebook, Text: notebook})
	}
	r.add(llm.Message{Text: prompt})
	for turns, idle := r.commands+spareTurns, 0; r.ended == ""; turns-- {
		switch {
		case r.rec.err != nil:
			r.ended = LabError
		case idle == maxIdle || turns == 0:
			r.ended = cmp.Or(r.closing, Stalled)
		case r.room() < 0:
			r.ended = OutOfContext
		case r.turn(ctx):
			idle = 0
		default:
			idle++
		}
		if r.closing != "" {
			turns = min(turns, lastTurns+1)
		}
	}
}

func (r *run) add(m llm.Message) {
	r.request.Messages, r.tokens = append(r.request.Messages, m), r.tokens+m.MaxTokens()
}

// room is what is certain to be left of the author's context, beside its next reply.
func (r *run) room() int { return r.author.Room(llm.Request{}) - r.tokens }

// turn gets one reply and answers it. It reports whether any call was carried out.
func (r *run) turn(ctx context.Context) (worked bool) {
	asking, cancel := context.WithDeadline(ctx, r.deadline)
	defer cancel()
	started := time.Now()
	reply, err := r.author.Complete(asking, r.request)
	if err != nil {
		if r.ended = ending(ctx, err); r.ended == ProviderError || r.ended == LabError {
			r.problems = append(r.problems, "the author: "+err.Error())
		}
		r.rec.write(transcript.Line{Kind: transcript.Message, Stop: r.ended, Text: publicly(err), Seconds: seconds(started), USD: reply.Cost.Dollars()})
		return false
	}
	r.recordReply(transcript.Message, 0, reply, started)
	if r.add(reply.Message); reply.Usage.Input > 0 {
		r.tokens = reply.Usage.Input + reply.Usage.Output
	}
	var answer llm.Message
	for i, call := range reply.Calls {
		result := r.carryOut(ctx, call, r.objection(reply, i))
		answer.Results, worked = append(answer.Results, result), worked || !result.Failed
		r.tokens += llm.Message{Results: []llm.Result{result}}.MaxTokens()
	}
	if reply.Stop == llm.Refused {
		r.ended = Refused
	}
	if r.ended != "" {
		return worked
	}
	r.request.Messages = append(r.request.Messages, answer)
	status := r.rec.write(transcript.Line{Kind: transcript.Prompt, Text: r.status(reply)})
	r.request.Messages[len(r.request.Messages)-1].Text = status
	r.tokens += llm.Message{Text: status}.MaxTokens()
	return worked
}

// recordReply is given the round of a reviewer's, and otherwise 0.
func (r *run) recordReply(kind string, round int, reply llm.Reply, started time.Time) {
	for _, thought := range reply.Thoughts {
		if thought.Text != "" {
			r.rec.write(transcript.Line{Kind: transcript.Thought, Model: reply.Model, Text: thought.Text, Round: round})
		}
	}
	r.rec.write(transcript.Line{
		Kind: kind, Round: round, Model: reply.Model, Text: reply.Text, Stop: string(reply.Stop), Seconds: seconds(started),
		InputTokens: reply.Usage.Input, OutputTokens: reply.Usage.Output, USD: reply.Cost.Dollars(),
	})
}

// ending says how a failed call to a model ends a run.
func ending(ctx context.Context, err error) string {
	failure, fromProvider := errors.AsType[*llm.Error](err)
	switch {
	case ctx.Err() != nil:
		return Interrupted
	case errors.As(err, new(*llm.CapError)):
		return OutOfMoney
	case fromProvider && failure.TooLong:
		return OutOfContext
	case fromProvider:
		return ProviderError
	case errors.Is(err, context.DeadlineExceeded):
		return OutOfTime
	}
	return LabError
}

// publicly says why a call failed without a provider's own words, which can name the operator's hosts and account.
func publicly(err error) string {
	failure, fromProvider := errors.AsType[*llm.Error](err)
	switch {
	case errors.As(err, new(*llm.CapError)):
		return "the next call could have passed a spending cap"
	case fromProvider && failure.Status != 0:
		return fmt.Sprint("the provider answered with HTTP status ", failure.Status)
	case fromProvider:
		return "the provider gave no usable answer"
	case errors.Is(err, context.DeadlineExceeded):
		return "the time ran out"
	case errors.As(err, new(unusable)):
		return err.Error()
	}
	return "the lab stopped"
}

// timeLeft is what commands may still take. The last tenth of a run is for finishing it.
func (r *run) timeLeft() time.Duration {
	return time.Until(r.deadline) - r.Settings.Budget.Time.Duration/10
}

// nearLimit notes the first limit that leaves no room for another command and the replies around it.
func (r *run) nearLimit() bool {
	switch {
	case r.closing != "":
	case r.commands == 0:
		r.closing = OutOfCommands
	case r.timeLeft() <= 0:
		r.closing = OutOfTime
	case r.room() < 6*r.shell.keep+2000:
		r.closing = OutOfContext
	case r.rec.size >= fullRecord:
		r.closing = OutOfRecord
	}
	return r.closing != ""
}

// status is what the lab adds after each reply.
func (r *run) status(reply llm.Reply) (text string) {
	switch {
	case reply.Stop == llm.CutOff:
		text = "Your reply was cut off, so none of it was carried out. Write less at a time. "
	case len(reply.Calls) == 0:
		text = "Nobody reads your text during a run. Call a tool, or call finish. "
	}
	if !r.nearLimit() && r.author.budget.Allows(2*r.author.WorstCost(r.request)) != nil {
		r.closing = OutOfMoney
	}
	if r.closing != "" {
		return text + "The run is nearly over (" + r.closing + "), and can take no more commands. Call finish now, with your notebook if that is out of date."
	}
	spent, _, _ := r.author.budget.Spent()
	return text + fmt.Sprintf("Left in this run: %d commands, %s, $%.2f.", r.commands, r.timeLeft().Round(time.Second), r.Settings.Budget.RunUSD-spent.Dollars())
}
