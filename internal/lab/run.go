package lab

import (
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
