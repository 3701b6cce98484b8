// Package scenario runs experiments on the protocol. A TOML file declares nodes, agents and events,
// and the real admission, rounds, credit, federation and record code plays it out on a virtual
// clock, with the network and the disks in memory. One seed gives identical output.
//
// Begin with [Run]. docs/testnet.md describes the file and the tables. To bring a behaviour of your own, implement [Agent].
package scenario

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

const progressInterval = time.Second

// Options say how to run a scenario.
type Options struct {
	// Out is the directory for the tables and the report. The files of an earlier experiment there are
	// replaced once this one has ended, and no other file is.
	Out string
	// Each variant runs with Seeds seeds, from Seed on. With 0, the scenario says how many.
	Seed  uint64
	Seeds int
	// Set changes the scenario, with items such as "agents.lazy.count=5". Sweep takes several values for
	// each, such as "rules.canary_one_in=0,5,10", and runs every combination.
	Set, Sweep []string
	// Behaviours are further ones that the scenario may name.
	Behaviours map[string]Behaviour
	// Parallel is how many runs there are at once; 0 means one for each processor.
	Parallel int
	// Progress, if set, is told every second how many of the virtual days of all runs have passed.
	Progress func(days, of int)
	// Logger, if set, gets what the nodes log.
	Logger *slog.Logger
}

// Run runs the scenario in a file. If that has mistakes, the error gives the line of each, and nothing is
// written. A test may call it, but not from inside synctest.Test.
func Run(ctx context.Context, path string, opts Options) (*Summary, error) {
	known := maps.Clone(behaviours)
	for name, b := range opts.Behaviours {
		if known[name] != nil || b == nil {
			return nil, fmt.Errorf("the behaviour %q is nil, or has the name of one that is built in", name)
		}
		known[name] = b
	}
	if opts.Out == "" || opts.Parallel < 0 {
		return nil, errors.New("give a directory for the output, and no negative number of runs at once")
	}
	p, err := newPlan(path, opts, known)
	if err != nil {
		return nil, err
	}
	out, err := openOutput(opts.Out)
	if err != nil {
		return nil, err
	}
	defer out.discard()
	results, err := p.carryOut(ctx, opts, known, out)
	if err != nil {
		return nil, err
	}
	s := &Summary{
		Title: cmp.Or(p.variants[0].Title, strings.TrimSuffix(filepath.Base(path), ".toml")), Seed: p.seed, Seeds: p.seeds,
		Report: filepath.Join(opts.Out, reportFile),
	}
	for i, v := range p.variants {
		s.Variants = append(s.Variants, summarize(v, results[i*p.seeds:(i+1)*p.seeds]))
	}
	if s.Files, err = out.finish(p, s, results); err != nil {
		return nil, err
	}
	return s, nil
}

// carryOut writes the runs' tables in order, and returns their results without those.
func (p *plan) carryOut(ctx context.Context, opts Options, known map[string]Behaviour, out *output) ([]*result, error) {
	var days atomic.Int64
	results, done := make([]*result, p.runs()), make(chan error)
	go func() {
		runs, ctx := errgroup.WithContext(ctx)
		runs.SetLimit(cmp.Or(opts.Parallel, runtime.GOMAXPROCS(0)))
		turn := make(chan struct{})
		close(turn)
		for i := 0; i < p.runs() && ctx.Err() == nil; i++ {
			mine, next := turn, make(chan struct{})
			turn = next
			runs.Go(func() (err error) {
				defer close(next)
				v, seed := p.run(i)
				logger := cmp.Or(opts.Logger, slog.New(slog.DiscardHandler)).With("run", i+1)
				if results[i], err = simulate(ctx, v.file, seed, known, logger, func() { days.Add(1) }); err != nil {
					return fmt.Errorf("run %d, with seed %d: %w", i+1, seed, err)
				}
				<-mine
				err, results[i].tables = out.add(i+1, results[i].tables), nil
				return err
			})
		}
		done <- runs.Wait()
	}()
	total := 0
	for _, v := range p.variants {
		total += v.Days * p.seeds
	}
	for tick := time.Tick(progressInterval); ; {
		select {
		case err := <-done:
			return results, cmp.Or(context.Cause(ctx), err)
		case <-tick:
			if opts.Progress != nil {
				opts.Progress(int(days.Load()), total)
			}
		}
	}
}
