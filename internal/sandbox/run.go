package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"
)

// Limits bound a run. A zero field takes its default.
type Limits struct {
	Time      time.Duration `json:"time_ns"`      // by the wall clock
	Memory    int64         `json:"memory_bytes"` // by default 75% of the engine's, and at least 512 MiB
	CPUs      int           `json:"cpus"`         // by default 75% of the engine's, and at least 1
	Processes int           `json:"processes"`    // threads count
	Disk      int64         `json:"disk_bytes"`   // what the workspace may grow by, plus /tmp
	Output    int64         `json:"output_bytes"` // all that is printed, whether or not a log keeps it
}

// The defaults that do not depend on the machine.
const (
	DefaultTime      = time.Hour
	DefaultProcesses = 4096
	DefaultDisk      = 10 << 30
	DefaultOutput    = 1 << 30
)

// A Run is a shell command to run in a workspace, which it sees as /work.
type Run struct {
	Image     *Image
	Workspace string
	Command   string
	Limits    Limits
	Log       io.Writer // takes both output streams; its errors are ignored
	// Network and GPU lend the run the host's. They are for a lab, and never for a bundle's code.
	Network, GPU bool

	asImageUser bool   // and not as the invoking user
	watched     func() // called once the watchdog can see inside
}

// An Outcome is how a run ended.
type Outcome struct {
	Exit    int     `json:"exit"`              // never 0 if the run was stopped
	Stopped string  `json:"stopped,omitempty"` // the limit that ended it: "time", "memory", "disk" or "output"
	Seconds float64 `json:"seconds"`
	Limits  Limits  `json:"limits"` // as applied
	// Holds says which of network, files, privileges, time, memory, processes,
	// cpus, disk and output are really confined on this engine and machine.
	Holds map[string]bool `json:"holds"`
}

// exitKilled is how a shell reports SIGKILL.
const exitKilled = 137

// cleanupTimeout bounds each step of getting rid of a run.
const cleanupTimeout = time.Minute

// exceeded is the cause of a run's context when a limit ends it.
type exceeded string

func (e exceeded) Error() string { return "over the limit on " + string(e) }

// A job is a Run under way, with its defaults filled in and an absolute workspace.
type job struct {
	Run
	cpus []int
	stop context.CancelCauseFunc
	// inside is the watchdog's view, once the driver has called watchInside.
	inside atomic.Pointer[inside]
}

// watchInside shows the watchdog the sandbox that has the given first process,
// and reports whether it can be seen into. It must not be called again once it can.
func (j *job) watchInside(pid int) bool {
	in := lookInside(pid)
	if j.inside.Store(in); in != nil && j.watched != nil {
		j.watched()
	}
	return in != nil
}

// Run runs a command to its end or to a limit, and leaves no process or
// container behind. It fails only if the command did not start, or ctx ended.
func (e *Engine) Run(ctx context.Context, r Run) (*Outcome, error) {
	if e.driver == nil {
		return nil, errors.New("the engine did not come from Find")
	}
	var err error
	if r.Limits, err = e.fill(r.Limits); err != nil {
		return nil, err
	}
	if r.Workspace, err = realFolder(r.Workspace); err != nil {
		return nil, err
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	r.Log = &meter{to: orDiscard(r.Log), left: r.Limits.Output, stop: stop}
	j := &job{Run: r, cpus: pick(e.cpus, r.Limits.CPUs), stop: stop}

	finish := func() {}
	if e.Name != unconfined {
		if finish, err = watch(j, e.watchesMemory()); err != nil {
			return nil, err
		}
	}
	start := time.Now()
	timer := time.AfterFunc(r.Limits.Time, func() { stop(exceeded("time")) })
	exit, err := e.driver.run(running, j)
	timer.Stop()
	outcome := &Outcome{Exit: exit, Seconds: time.Since(start).Seconds(), Limits: r.Limits, Holds: maps.Clone(e.holds)}
	finish()
	if r.Network && outcome.Holds != nil {
		outcome.Holds["network"] = false
	}

	var limit exceeded
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case errors.As(context.Cause(running), &limit):
		outcome.Exit, outcome.Stopped = exitKilled, string(limit)
	case err != nil:
		return nil, fmt.Errorf("%s could not start the run: %w", e.Name, err)
	}
	return outcome, nil
}

// watchesMemory reports whether memory is left to the watchdog.
func (e *Engine) watchesMemory() bool {
	c, ok := e.driver.(*containers)
	return !ok || !c.cgroups.memory
}

func (e *Engine) fill(l Limits) (Limits, error) {
	if l.Time < 0 || l.Memory < 0 || l.CPUs < 0 || l.Processes < 0 || l.Disk < 0 || l.Output < 0 {
		return l, fmt.Errorf("a limit is negative in %+v: give a positive one, or 0 for the default", l)
	}
	l.Time = cmp.Or(l.Time, DefaultTime)
	l.Memory = cmp.Or(l.Memory, max(e.memory/4*3, 512<<20))
	l.CPUs = min(cmp.Or(l.CPUs, max(len(e.cpus)*3/4, 1)), len(e.cpus))
	if !e.holds["cpus"] && e.holds != nil {
		l.CPUs = len(e.cpus)
	}
	l.Processes = cmp.Or(l.Processes, DefaultProcesses)
	l.Disk = cmp.Or(l.Disk, DefaultDisk)
	l.Output = cmp.Or(l.Output, DefaultOutput)
	return l, nil
}

// pick returns n neighbouring CPUs from anywhere, so that runs do not all share the first.
func pick(cpus []int, n int) []int {
	first := rand.IntN(len(cpus) - n + 1)
	return slices.Clone(cpus[first : first+n])
}

func upTo(n int) []int {
	all := make([]int, max(n, 1))
	for i := range all {
		all[i] = i
	}
	return all
}

// realFolder returns the absolute path of a workspace, with no link in it.
func realFolder(dir string) (string, error) {
	if dir == "" {
		return "", errors.New("the run names no workspace")
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return "", fmt.Errorf("the workspace %s is not a folder", dir)
	}
	return filepath.EvalSymlinks(dir)
}

// A meter passes on a run's output up to the limit. It never fails, so that the
// run is not left blocked on a full pipe.
type meter struct {
	to   io.Writer
	left int64
	stop context.CancelCauseFunc
}

func (m *meter) Write(p []byte) (int, error) {
	kept := p[:min(int64(len(p)), m.left)]
	m.left -= int64(len(kept))
	_, _ = m.to.Write(kept)
	if len(kept) < len(p) {
		m.stop(exceeded("output"))
	}
	return len(p), nil
}
