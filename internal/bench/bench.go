// Package bench measures real nodes: processes of their own, reached over HTTP on loopback,
// with synced writes and every check on. Input is signed beforehand, only the nodes' CPU is
// counted, and a load has not ended until every record has caught up with it.
package bench

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	maxHold   = time.Hour
	minClaims = 1000
	maxClaims = 10_000_000
)

// Options say what to measure. A zero means the default.
type Options struct {
	// Binary is the path of sjnode.
	Binary string
	// Dir is on the disk to measure. The nodes get a new directory in it.
	Dir   string
	Quick bool
	Only  []string
	// Hold is how long each load lasts.
	Hold time.Duration
	// Claims is how large the record gets in the scale stage.
	Claims int
	// Profiles is a directory for the first node's profiles.
	Profiles string

	Progress func(string)
	Measured func(Figure)
}

// A Figure is one measurement.
type Figure struct {
	Name   string
	Value  float64
	Target string // "" if there is none
}

func (f Figure) String() string {
	line := fmt.Sprintf("%-44s %10s", f.Name, strconv.FormatFloat(f.Value, 'f', -1, 64))
	if f.Target != "" {
		line += "   target: " + f.Target
	}
	return line
}

type stage struct {
	name, what string
	quick      bool
	run        func(*run, context.Context) error
}

var stages = []stage{
	{"entries", "signed entries at one node, against the floor; an idle node; a new node catching up", true, (*run).entries},
	{"bundles", "bundles at one node", true, (*run).bundles},
	{"federation", "bundles at three nodes, and the wait for all three receipts", true, (*run).federation},
	{"rounds", "sealed rounds at three nodes, with verifiers that answer at once", false, (*run).rounds},
	{"overload", "more than a node can take, and then a crash", false, (*run).overload},
	{"file", "memory while a 2 GB file moves to one node, and on to another", false, (*run).file},
	{"members", "the cost of an entry with 3, 10 and 30 members", false, (*run).members},
	{"scale", "reads, memory and a restart with a million claims", false, (*run).scale},
}

// Stages returns the names of the stages, in order.
func Stages() (names []string) {
	for _, s := range stages {
		names = append(names, s.name)
	}
	return names
}

// Describe lists the stages for a user.
func Describe() string {
	var b strings.Builder
	for _, s := range stages {
		fmt.Fprintf(&b, "  %-11s %s\n", s.name, s.what)
	}
	return b.String() + "\nAll of them take about 25 minutes on two cores, and several GB of disk."
}

// Machine describes what is being measured on.
func Machine() string {
	model := ""
	info, _ := os.ReadFile("/proc/cpuinfo")
	if _, rest, ok := strings.Cut(string(info), "model name\t: "); ok {
		model, _, _ = strings.Cut(rest, "\n")
		model = " of " + model
	}
	return fmt.Sprintf("%d cores%s, %s/%s, %s", runtime.GOMAXPROCS(0), model, runtime.GOOS, runtime.GOARCH, runtime.Version())
}

// Check refuses options that cannot be run.
func (o *Options) Check() error {
	for _, name := range o.Only {
		if !slices.Contains(Stages(), name) {
			return fmt.Errorf("there is no stage %q; choose from %s", name, strings.Join(Stages(), ", "))
		}
	}
	switch {
	case o.Hold != 0 && (o.Hold < 100*time.Millisecond || o.Hold > maxHold):
		return fmt.Errorf("a load cannot last %v; give from 100ms to %v", o.Hold, maxHold)
	case o.Claims != 0 && (o.Claims < minClaims || o.Claims > maxClaims):
		return fmt.Errorf("the scale stage cannot end with %d claims; give from %d to %d", o.Claims, minClaims, maxClaims)
	}
	return nil
}

// A run is one stage under way.
type run struct {
	Options
	name, dir string
}

// Run runs the stages one after another, and stops at the first that fails.
func Run(ctx context.Context, opts Options) error {
	if opts.Profiles != "" {
		if err := os.MkdirAll(opts.Profiles, 0o755); err != nil {
			return err
		}
	}
	for _, s := range stages {
		if !slices.Contains(opts.Only, s.name) && (len(opts.Only) > 0 || opts.Quick && !s.quick) {
			continue
		}
		dir, err := os.MkdirTemp(opts.Dir, "sjnode-bench-")
		if err != nil {
			return fmt.Errorf("there is nowhere to put the nodes: %w", err)
		}
		r := &run{opts, s.name, dir}
		r.say("%s", s.what)
		err = s.run(r, ctx)
		if removeErr := os.RemoveAll(dir); ctx.Err() != nil {
			return fmt.Errorf("interrupted in the %s stage", s.name)
		} else if err = cmp.Or(err, removeErr); err != nil {
			return fmt.Errorf("the %s stage: %w", s.name, err)
		}
	}
	return nil
}

func (r *run) say(format string, args ...any) {
	r.Progress(r.name + ": " + fmt.Sprintf(format, args...))
}

// report keeps three digits, which is more than two runs agree on.
func (r *run) report(name string, value float64, target string) {
	if math.IsNaN(value) || math.IsInf(value, 0) {
		r.say("%s cannot be measured on this system, or in so short a run", name)
		return
	}
	value, _ = strconv.ParseFloat(strconv.FormatFloat(value, 'g', 3, 64), 64)
	r.Measured(Figure{name, value, target})
}

// count reports a number that is exact.
func (r *run) count(name string, n int, target string) { r.Measured(Figure{name, float64(n), target}) }

// hold is how long a load lasts, given its usual time.
func (r *run) hold(usual time.Duration) time.Duration {
	return cmp.Or(r.Hold, pick(r, 2*time.Second, usual))
}

func pick[T any](r *run, quick, full T) T {
	if r.Quick {
		return quick
	}
	return full
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

const mebibyte = 1 << 20
