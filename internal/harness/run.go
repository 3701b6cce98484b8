package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/sjnode/sjnode/internal/outside"
	"github.com/sjnode/sjnode/internal/proofs"
	"github.com/sjnode/sjnode/internal/sandbox"
	"github.com/sjnode/sjnode/internal/wire"
)

// How much of each end of a log is kept.
const (
	keptOfRun   = 512 << 10
	keptOfBuild = 128 << 10
)

// Options say how to run a study. All but Engine may be zero.
type Options struct {
	Engine *sandbox.Engine
	// Fallback, if set, is used when Engine cannot make the study's image.
	Fallback *sandbox.Engine
	// These override what the bundle says, and Limits the defaults.
	Image, Command, JudgeImage string
	Limits                     sandbox.Limits
	Progress                   func(step string)

	// fetchBy, if set, ends fetches. An author's server could otherwise drag one out for ever.
	fetchBy time.Time
	// unattended is set when nobody will read a verdict before it is sent.
	unattended bool
}

func (o *Options) report(format string, args ...any) {
	if o.Progress != nil {
		o.Progress(fmt.Sprintf(format, args...))
	}
}

// A Record is how a run went: run.json, and in the evidence environment.json.
type Record struct {
	Harness         string           `json:"harness"`
	Host            string           `json:"host"`
	Engine          string           `json:"engine"`
	EngineVersion   string           `json:"engine_version"`
	Image           *sandbox.Image   `json:"image"`
	Command         string           `json:"command,omitempty"`
	Overridden      []string         `json:"overridden,omitempty"`
	DeclaredMinutes float64          `json:"declared_minutes"`
	Outcome         *sandbox.Outcome `json:"outcome"`
	// Failure is why nothing that it wrote counts, or "".
	Failure  string                  `json:"failure,omitempty"`
	Checkers map[string]string       `json:"checkers,omitempty"`
	Judges   map[string]proofs.Judge `json:"judges,omitempty"`
	// Results has the digests of the results files that claims name, as the run left them.
	Results map[string]string `json:"results,omitempty"`
}

// A bench is where one study is run: a folder for its workspace and records, and one for
// its evidence.
type bench struct {
	*study
	Options
	dir, evidence string
	// external keeps the data that it points at.
	external string
	// hidden is how many findings the scan for hidden content had.
	hidden int

	logs map[string]*sandbox.Log
}

func (b *bench) workspace() string { return filepath.Join(b.dir, "workspace") }

func (b *bench) log(name string, keep int) *sandbox.Log {
	if b.logs[name] == nil {
		b.logs[name] = sandbox.NewLog(keep)
	}
	return b.logs[name]
}

func (f *Folder) bench(opts Options) (*bench, error) {
	if _, err := os.Lstat(f.path(receiptFile)); err == nil {
		return nil, refuse(`the job in %s has been answered, and this would overwrite what was sent; take another with "sjnode harness job"`, f.Dir)
	}
	b := &bench{Options: opts, dir: f.Dir, evidence: f.path(EvidenceFolder), external: f.path("external")}
	if f.Job.Goal == nil {
		var err error
		if b.study, err = f.study(); err != nil {
			return nil, err
		}
	}
	if f.Job.Kind == "challenge_review" { // the report is the panelist's own
		b.evidence = filepath.Join(b.evidence, "rerun")
	}
	scan, err := f.scan()
	if err != nil {
		return nil, err
	}
	b.hidden = hiddenCount(scan)
	return b, b.checkReport()
}

// Run runs a reproduction, a proof check, a goal check or the re-run of a challenge, and proposes verdicts.
// Work that cannot be run is a verdict, and no error.
func (f *Folder) Run(ctx context.Context, opts Options) (*Verdicts, error) {
	if !f.Runs() {
		return nil, refuse("this %s job runs nothing; its %s says what to do", f.Job.Kind, BriefFile)
	}
	b, err := f.bench(opts)
	switch {
	case err != nil:
		return nil, err
	case f.Job.Goal != nil:
		return b.checkJobGoal(ctx, *f.Job.Goal, f.Files[proofFile])
	case f.Job.Kind == "proof_check":
		return b.prove(ctx)
	}
	return b.compute(ctx)
}

// prepare lays the workspace out and makes its image. If the image cannot be made, the
// record says so.
func (b *bench) prepare(ctx context.Context) (*Record, error) {
	b.logs = map[string]*sandbox.Log{}
	// No verdict of an earlier run may outlive its workspace.
	if err := errors.Join(b.clear(), b.lay(b.workspace())); err != nil {
		return nil, err
	}
	r := &Record{Harness: Name, Host: runtime.GOOS + "/" + runtime.GOARCH, DeclaredMinutes: b.minutes}
	for name, given := range map[string]bool{"image": b.Image != "", "command": b.Command != ""} {
		if given {
			r.Overridden = append(r.Overridden, name)
		}
	}
	b.report("preparing the image, with %s", b.Engine.Name)
	image, err := b.Engine.Prepare(ctx, b.workspace(), b.Image, b.log("build.log", keptOfBuild))
	if err != nil && b.Fallback != nil && b.Image == "" && ctx.Err() == nil {
		note := fmt.Sprintf("%s could not make the image: %v", b.Engine.Name, err)
		b.report("%s; trying %s", wire.Printable(note), b.Fallback.Name)
		b.Engine = b.Fallback
		if image, err = b.Engine.Prepare(ctx, b.workspace(), "", b.log("build.log", keptOfBuild)); err == nil {
			image.Notes = append(image.Notes, note)
		}
	}
	if r.Engine, r.EngineVersion, r.Image = b.Engine.Name, b.Engine.Version, image; err != nil {
		r.Failure = "its environment could not be made: " + err.Error()
	}
	b.Limits.Time = cmp.Or(b.Limits.Time, time.Duration(1.5*b.minutes*float64(time.Minute)))
	return r, ctx.Err()
}

func (b *bench) compute(ctx context.Context) (*Verdicts, error) {
	r, err := b.prepare(ctx)
	if err != nil {
		return nil, err
	}
	lacking := r.Failure == "" && r.Image.Source == "host" && sandbox.Installs(b.workspace()) // before the run can change env/
	if r.Command = b.Command; r.Command == "" && r.Failure == "" {
		r.Command, err = b.command()
	}
	if err == nil && r.Failure == "" {
		err = b.fetch(ctx)
	}
	if err == nil && r.Failure == "" {
		b.report("running it, for at most %v", b.Limits.Time)
		r.Outcome, err = b.Engine.Run(ctx, sandbox.Run{Image: r.Image, Workspace: b.workspace(), Command: r.Command, Limits: b.Limits, Log: b.log("run.log", keptOfRun)})
		if err != nil { // which is this machine's fault, and not the work's
			return nil, err
		}
		r.Failure = failure(r.Outcome)
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	} else if err != nil {
		r.Failure = err.Error()
	}
	v, digests := b.compare(r.Failure)
	for i, claim := range v.Claims {
		if b.unattended && lacking && claim.Verdict == "mismatch" { // two such votes would refute it
			v.Claims[i].Verdict, v.Claims[i].Reason = "could_not_run", "what env/ asks for was not installed, which may be why: "+claim.Reason
		}
	}
	r.Results, v.OverBudget = digests, r.Outcome != nil && r.Outcome.Stopped == "time" && b.Limits.Time.Minutes() >= b.minutes
	return v, b.file(v, r)
}

func failure(o *sandbox.Outcome) string {
	switch {
	case o.Stopped != "":
		return "the run was stopped at its limit of " + o.Stopped
	case o.Exit != 0:
		return fmt.Sprintf("the run ended with status %d; see run.log", o.Exit)
	}
	return ""
}

// fetch brings the data that the study points at, from outside the sandbox.
func (b *bench) fetch(ctx context.Context) error {
	if !b.fetchBy.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, b.fetchBy)
		defer cancel()
	}
	pointers, err := b.pointers()
	for _, p := range pointers {
		b.report("fetching %s, of %d bytes", wire.Quote(p.Path), p.Bytes)
		path, err := outside.Fetcher{}.Fetch(ctx, p, b.external)
		if err != nil && ctx.Err() != nil {
			return fmt.Errorf("%s could not be fetched before the job's deadline", wire.Quote(p.Path))
		} else if err != nil {
			return err
		}
		source, err := os.Open(path)
		if err == nil {
			err = copyInto(b.workspace(), p.Path, source)
		}
		if failed, ok := errors.AsType[*fs.PathError](err); ok { // whose text would publish this machine's paths
			err = failed.Err
		}
		if err != nil {
			return fmt.Errorf("cannot put %s in the workspace: %w", wire.Quote(p.Path), err)
		}
	}
	return err
}

// Compare compares the workspace's results again, as they now are, even if the run failed.
func (f *Folder) Compare() (*Verdicts, error) {
	if !f.Runs() || f.Job.Kind == "proof_check" || f.Job.Goal != nil {
		return nil, refuse("this %s job has no computations to compare", f.Job.Kind)
	}
	r, before := new(Record), new(Verdicts)
	if err := errors.Join(readJSON(f.path(runFile), r), readJSON(f.path(verdictsFile), before)); err != nil {
		return nil, refuse(`there is no finished run in %s; start with "sjnode harness run"`, f.Dir)
	}
	b, err := f.bench(Options{})
	if err != nil {
		return nil, err
	}
	v, digests := b.compare("")
	v.OverBudget, v.ChangedAfterRun = before.OverBudget, !maps.Equal(digests, r.Results)
	return v, b.file(v, r)
}
