package lab

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/sjnode/sjnode/internal/sandbox"
	"github.com/sjnode/sjnode/internal/transcript"
)

const (
	// maxCommand is under what Linux allows in one argument.
	maxCommand = 100_000
	// maxPrinted stops a flood. Of what is printed, keepOutput bytes at each end are recorded.
	maxPrinted  = 64 << 20
	keepOutput  = 8 << 10
	packagesDir = ".packages" // in the home
	maxPackages = 100
	// minDisk is what a command may add to a home that is full, so that it can still clear it.
	minDisk = 1 << 20
)

// A shell runs the model's commands, each in a fresh sandbox over the same home.
type shell struct {
	*Project
	engine *sandbox.Engine
	image  *sandbox.Image
	keep   int
}

// openShell refuses a sandbox from which any of the project's own files, or the operator's key, can be seen.
func (p *Project) openShell(ctx context.Context, operatorKey string, keep int) (s *shell, err error) {
	s = &shell{Project: p, keep: keep}
	if s.engine, err = sandbox.Find(ctx, p.Settings.Sandbox.Engine); err != nil {
		return nil, err
	}
	// A container outlives a lab that is killed, and would go on changing the home with nothing recorded.
	if err := errors.Join(s.engine.Clear(ctx, p.home()), s.engine.Clear(ctx, p.path(scratchDir))); err != nil {
		return nil, err
	}
	empty, err := p.scratch()
	if err != nil {
		return nil, err
	}
	image := "" // an image is never built from the home, since a build has the network
	if s.engine.HasImages() {
		image = p.Settings.Sandbox.Image
	}
	if s.image, err = s.engine.Prepare(ctx, empty, image, nil); err != nil {
		return nil, err
	}
	for _, path := range []string{p.path(keyFile), p.path(transcriptDir), operatorKey} {
		if path == "" {
			continue
		}
		if path, err = filepath.Abs(path); err == nil {
			path, err = filepath.EvalSymlinks(path)
		}
		if err != nil {
			return nil, err
		}
		outcome, err := s.engine.Run(ctx, s.job(empty, "test ! -e "+sandbox.Quote(path), time.Minute))
		if err != nil {
			return nil, err
		}
		if outcome.Exit != 0 || strings.HasPrefix(path+string(filepath.Separator), p.home()+string(filepath.Separator)) {
			return nil, fmt.Errorf("the model's commands could see %s; move it out of the project's home, and out of the system's folders", path)
		}
	}
	return s, nil
}

// scratch returns an empty folder that the model has never had.
func (p *Project) scratch() (string, error) {
	dir := p.path(scratchDir)
	if err := sandbox.Remove(dir); err != nil {
		return "", err
	}
	return dir, os.Mkdir(dir, 0o700)
}

func (s *shell) job(workspace, command string, limit time.Duration) sandbox.Run {
	box := s.Settings.Sandbox
	return sandbox.Run{
		Image: s.image, Workspace: workspace, Command: command, Network: box.Network, GPU: box.GPU,
		Limits: sandbox.Limits{Time: limit, Memory: box.Memory.Bytes, CPUs: box.Cores, Disk: box.Disk.Bytes, Output: maxPrinted},
	}
}

// output counts what a log is given.
type output struct {
	*sandbox.Log
	bytes int64
}

func (o *output) Write(p []byte) (int, error) {
	o.bytes += int64(len(p))
	return o.Log.Write(p)
}

// watch runs a job, and returns the line that records what came of it.
func (s *shell) watch(ctx context.Context, job sandbox.Run) (transcript.Line, error) {
	out, started := &output{Log: sandbox.NewLog(s.keep)}, time.Now()
	job.Log = out
	outcome, err := s.engine.Run(ctx, job)
	line := transcript.Line{
		Kind: transcript.Output, Text: string(out.Bytes()), Bytes: out.bytes, Cut: max(0, out.bytes-2*int64(s.keep)), Seconds: seconds(started),
	}
	switch {
	case err == nil:
		line.Exit, line.Stop = &outcome.Exit, outcome.Stopped
	case ctx.Err() != nil:
		line.Stop = Interrupted
	default: // what an engine prints of its own failure is about the host
		line = transcript.Line{Kind: transcript.Output, Stop: LabError}
	}
	return line, err
}

func seconds(since time.Time) float64 { return math.Round(time.Since(since).Seconds()*1000) / 1000 }

// used returns the disk space that the home takes.
func (s *shell) used() (int64, error) {
	used, err := sandbox.Usage(s.home())
	if err != nil && sandbox.Reopen(s.home()) == nil { // a folder that cannot be measured would stop every later command
		return sandbox.Usage(s.home())
	}
	return used, err
}

// kept is that, less the packages, which an install replaces.
func (s *shell) kept() (int64, error) {
	used, err := s.used()
	packages := filepath.Join(s.home(), packagesDir)
	// The model may have put a link there, or a pipe, which must not be opened.
	if info, statErr := os.Lstat(packages); err != nil || statErr != nil || !info.IsDir() {
		return used, err
	}
	replaced, err := sandbox.Usage(packages)
	return used - replaced, err
}

func (s *shell) run(ctx context.Context, command string, limit time.Duration) (transcript.Line, error) {
	const environment = `export PYTHONPATH=/work/` + packagesDir + ` PATH="$PATH:/work/` + packagesDir + `/bin"; `
	used, err := s.used()
	if err != nil {
		return transcript.Line{Kind: transcript.Output, Stop: LabError}, err
	}
	job := s.job(s.home(), environment+command, limit)
	job.Limits.Disk = max(job.Limits.Disk-used, minDisk)
	return s.watch(ctx, job)
}

// requirement is a name with an optional version, and can be no flag, path or address.
var requirement = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,63}(\.[A-Za-z0-9_-]{1,30}){0,3}(==[0-9][A-Za-z0-9.+]{0,30})?$`)

// wanted returns the packages that have been installed, with some more. A name replaces its earlier version.
func (h history) wanted(more []string) ([]string, error) {
	if len(more) == 0 || slices.ContainsFunc(more, func(name string) bool { return !requirement.MatchString(name) }) {
		return nil, errors.New(`give a list of names, each like "numpy" or "numpy==2.1.0"`)
	}
	var all []string
	for line := range h.each {
		if line.Kind == transcript.Installed {
			all = slices.DeleteFunc(strings.Fields(line.Text), func(name string) bool { return !requirement.MatchString(name) })
		}
	}
	for _, next := range more {
		name, _, _ := strings.Cut(next, "==")
		all = append(slices.DeleteFunc(all, func(old string) bool { return strings.EqualFold(strings.Split(old, "==")[0], name) }), next)
	}
	if len(all) > maxPackages {
		return nil, fmt.Errorf("a project can have %d packages at most", maxPackages)
	}
	return all, nil
}

// install is the one use of the network while that is off. It runs where the model has written nothing, and
// takes only wheels, so no code of the model's choosing runs. The result then replaces the home's packages.
func (s *shell) install(ctx context.Context, packages []string, limit time.Duration) (transcript.Line, error) {
	kept, keptErr := s.kept()
	dir, err := s.scratch()
	if err := errors.Join(keptErr, err); err != nil {
		return transcript.Line{Kind: transcript.Output, Stop: LabError}, err
	}
	defer sandbox.Remove(dir) //nolint:errcheck // the next use of it tries again
	index := s.Settings.Sandbox.PackageIndex
	job := s.job(dir, "python3 -I -m pip install --isolated --quiet --no-input --no-cache-dir --no-compile --disable-pip-version-check --only-binary=:all: --target=/work/new --index-url="+
		sandbox.Quote(index)+" -- "+strings.Join(packages, " "), limit)
	job.Network, job.Limits.Disk = true, max(job.Limits.Disk-kept, minDisk)
	line, err := s.watch(ctx, job)
	if address, _ := url.Parse(index); strings.Contains(line.Text, address.Hostname()) { // a mirror's name may be the operator's
		line.Text = strings.ReplaceAll(line.Text, address.Hostname(), withheld)
	}
	if err != nil || *line.Exit != 0 {
		return line, err
	}
	target := filepath.Join(s.home(), packagesDir)
	if err := sandbox.Remove(target); err != nil {
		return line, err
	}
	if os.Rename(filepath.Join(dir, "new"), target) != nil { // the home is on another disk
		err = os.CopyFS(target, os.DirFS(filepath.Join(dir, "new")))
	}
	return line, err
}
