// Package nightly has the three optional workers that call models: the shared memory's librarian, the
// news desk and the family review. Each is a client of a node, with a folder of its own for its
// settings, its spending and what it remembers. Nothing in a node waits for them.
package nightly

import (
	"context"
	"crypto/rand"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/sjnode/sjnode/internal/alarm"
	"github.com/sjnode/sjnode/internal/durable"
	"github.com/sjnode/sjnode/internal/llm"
	"github.com/sjnode/sjnode/internal/local"
	"github.com/sjnode/sjnode/internal/news"
)

// The workers, by the names of their commands. A folder's settings are in NAME.toml.
const (
	Librarian    = "librarian"
	NewsDesk     = "news-desk"
	FamilyReview = "family-review"
)

const (
	stateFile    = "state.json"
	spendingFile = "spending.json"
	lockFile     = "lock"
)

//go:embed templates/*.toml prompts/*.md
var embedded embed.FS

func text(path string) string {
	data, err := embedded.ReadFile(path)
	if err != nil {
		panic(err) // every path is a constant
	}
	return string(data)
}

// Init writes a worker's settings, to be filled in, and returns their path.
func Init(name, dir string) (string, error) {
	path := filepath.Join(dir, name+".toml")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	for _, other := range []string{Librarian, NewsDesk, FamilyReview, "node"} {
		if _, err := os.Lstat(filepath.Join(dir, other+".toml")); err == nil {
			return "", fmt.Errorf("%s already has %s.toml; each worker needs a folder of its own", dir, other)
		}
	}
	return path, durable.Create(path, []byte(text("templates/"+name+".toml")), 0o600)
}

// state is what a worker remembers. It has none of the text that was reviewed, which may have to be erased.
type state struct {
	Worker  string     `json:"worker"`
	LastRun *Summary   `json:"last_run,omitempty"`
	Alarms  []standing `json:"alarms,omitempty"`
	// Paused is the reason, until a person resumes.
	Paused string `json:"paused,omitempty"`

	// Tried are the bundles that the news desk has finished with, oldest first, and Leads its runners-up.
	Tried []string `json:"tried,omitempty"`
	Leads []string `json:"leads,omitempty"`

	// Weighed says from when the family review counts its wait to ask again, by the name's digest.
	Weighed   map[string]time.Time `json:"weighed,omitempty"`
	Proposals []Proposal           `json:"proposals,omitempty"`
}

// How a run ended.
const (
	Done   = "done"
	Idle   = "idle"   // there was nothing to do
	Capped = "capped" // a cap stopped it, and the rest waits
	Paused = "paused"
	Failed = "failed"
	// Unfinished is what a run leaves on record until it ends.
	Unfinished = "unfinished"
)

// A Summary is how a run ended.
type Summary struct {
	Outcome  string    `json:"outcome"`
	Message  string    `json:"message"`
	Started  time.Time `json:"started"`
	SpentUSD float64   `json:"spent_usd"`
}

// A Status is how a worker stands.
type Status struct {
	// OK is false while an alarm holds.
	OK       bool          `json:"ok"`
	Paused   bool          `json:"paused"`
	MonthUSD float64       `json:"month_spent_usd"`
	MonthCap float64       `json:"month_usd"`
	LastRun  *Summary      `json:"last_run"`
	Alarms   []alarm.Alarm `json:"alarms"`
	// Undelivered says why receivers were not told just now. The next run tries again.
	Undelivered []string   `json:"undelivered,omitempty"`
	Proposals   []Proposal `json:"proposals,omitempty"`
}

// A Report is what one run did.
type Report struct {
	Summary
	Planted   []Decision    `json:"planted,omitempty"`
	Decisions []Decision    `json:"decisions,omitempty"`
	Drafts    []Attempt     `json:"drafts,omitempty"`
	Article   *news.Article `json:"article,omitempty"`
	Families  []Weighing    `json:"families,omitempty"`
	Status    *Status       `json:"status"`
}

// A Worker is a folder. It is not safe for concurrent use.
type Worker struct {
	// Study, if set, is the bundle that the news desk writes on, in place of the most important.
	Study string

	name, dir string
	job       job
	state     state
	now       func() time.Time
	budget    *llm.Budget
}

// A job is one worker's settings, and its work.
type job interface {
	common() (llm.Caps, alarmSettings, [2]llm.Model)
	check(need func(ok bool, problem string)) error
	// work returns the run's outcome and message, and adds its details to the report.
	work(ctx context.Context, w *Worker, models [2]*llm.Client, report *Report) (outcome, message string, err error)
}

// Open reads a worker's folder. It needs no key, and changes nothing.
func Open(name, dir string) (w *Worker, err error) {
	w = &Worker{name: name, dir: dir, now: time.Now}
	if w.job, err = loadSettings(name, w.path(name+".toml")); err != nil {
		return nil, err
	}
	return w, w.load()
}

func (w *Worker) path(name string) string { return filepath.Join(w.dir, name) }

// load starts a run of the budget too.
func (w *Worker) load() error {
	w.state = state{}
	switch data, err := os.ReadFile(w.path(stateFile)); {
	case errors.Is(err, fs.ErrNotExist):
		w.state.Worker = w.name
	case err != nil:
		return err
	case json.Unmarshal(data, &w.state) != nil || w.state.Worker == "":
		return fmt.Errorf("%s is damaged, so a pause may be lost; restore it, or remove it to start afresh", w.path(stateFile))
	case w.state.Worker != w.name:
		return fmt.Errorf("%s is the folder of the %s; each worker needs its own", w.dir, w.state.Worker)
	}
	caps, _, _ := w.job.common()
	var err error
	w.budget, err = llm.OpenBudget(w.path(spendingFile), rand.Text(), caps, w.now)
	return err
}

func (w *Worker) save() error {
	data, err := json.MarshalIndent(w.state, "", "  ")
	if err != nil {
		return err
	}
	return durable.Replace(w.path(stateFile), append(data, '\n'), 0o600)
}

// change runs fn under the folder's lock, saves what it did, and tells the receivers.
func (w *Worker) change(ctx context.Context, fn func() error) (*Status, error) {
	if local.Foreign(w.dir) { // that user's next run could not read what this one wrote
		return nil, fmt.Errorf("%s is another user's; run this as that user", w.dir)
	}
	lock := flock.New(w.path(lockFile))
	if locked, err := lock.TryLock(); err != nil {
		return nil, err
	} else if !locked {
		return nil, fmt.Errorf("another sjnode is working in %s; wait for it to end", w.dir)
	}
	defer lock.Close()
	receivers, err := w.receivers()
	if err != nil {
		return nil, err
	}
	if err := w.load(); err != nil {
		return nil, err
	} else if err := fn(); err != nil {
		return nil, err
	}
	saveErr := w.save()
	undelivered := w.deliver(ctx, receivers)
	status, err := w.Status()
	if err := errors.Join(err, saveErr, w.save()); err != nil {
		return nil, err
	}
	status.Undelivered = undelivered
	return status, nil
}

// Status takes no lock, so it may be called during a run.
func (w *Worker) Status() (*Status, error) {
	_, month, err := w.budget.Spent()
	caps, _, _ := w.job.common()
	s := &Status{Paused: w.state.Paused != "", MonthUSD: month.Dollars(), MonthCap: caps.Month, LastRun: w.state.LastRun, Alarms: []alarm.Alarm{}, Proposals: w.state.Proposals}
	for _, a := range w.state.Alarms {
		if !a.Resolved {
			s.Alarms = append(s.Alarms, a.Alarm)
		}
	}
	s.OK = len(s.Alarms) == 0 && !s.Paused
	return s, err
}

// Resume ends a pause, and reports whether there was one.
func (w *Worker) Resume(ctx context.Context) (status *Status, was bool, err error) {
	status, err = w.change(ctx, func() error {
		was, w.state.Paused = w.state.Paused != "", ""
		w.resolve(alarmPaused, nil)
		return nil
	})
	return status, was, err
}

// Run does one night's work. A run that fails part way still has its report; an error means that
// the folder could not be used.
func (w *Worker) Run(ctx context.Context) (r *Report, err error) {
	r = &Report{Summary: Summary{Started: w.now().UTC().Truncate(time.Second)}}
	r.Status, err = w.change(ctx, func() error {
		w.state.LastRun = &Summary{Outcome: Unfinished, Message: "It is still going, or was killed.", Started: r.Started}
		if err := w.save(); err != nil { // a folder that could not keep a pause does no work
			return err
		}
		w.conclude(ctx, r, w.work(ctx, r))
		spent, _, _ := w.budget.Spent() // Status reports a file that cannot be read
		r.SpentUSD, w.state.LastRun = spent.Dollars(), &r.Summary
		return nil
	})
	return r, err
}

func (w *Worker) work(ctx context.Context, r *Report) (err error) {
	if w.state.Paused != "" {
		r.Outcome, r.Message = Paused, w.state.Paused
		return nil
	}
	var clients [2]*llm.Client
	_, _, models := w.job.common()
	for i, model := range models {
		if clients[i], err = llm.New(model, w.budget); err != nil {
			return err
		}
	}
	r.Outcome, r.Message, err = w.job.work(ctx, w, clients, r)
	return err
}

// conclude turns what stopped a run into its outcome, and its alarms.
func (w *Worker) conclude(ctx context.Context, r *Report, err error) {
	caps, _, _ := w.job.common()
	capOf := func(month string) string { return fmt.Sprintf("$%v for %s", caps.Month, month) }
	w.resolve(alarmBudget, func(subject string) bool { return subject != capOf(w.now().UTC().Format("2006-01")) })
	capped, isCapped := errors.AsType[*llm.CapError](err)
	switch {
	case isCapped && (capped.Month != "" || len(r.Decisions)+len(r.Families) > 0):
		r.Outcome, r.Message = Capped, "Stopped, and the rest waits: "+capped.Error()+"."
		if capped.Month != "" {
			w.raise(alarmBudget, capOf(capped.Month), capped.Error()+"; work waits for next month, or for a higher budget.month_usd")
		}
	case isCapped: // the next run would get no further
		r.Outcome, r.Message = Failed, capped.Error()+"; nothing was finished, so raise budget.run_usd"
	case err != nil && ctx.Err() != nil:
		r.Outcome, r.Message = Failed, "interrupted; the rest waits"
		return
	case err != nil:
		r.Outcome, r.Message = Failed, screened(err.Error())
	}
	if r.Outcome == Failed {
		w.raise(alarmFailed, w.name, r.Message)
	} else {
		w.resolve(alarmFailed, nil)
	}
}
