package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/sjnode/sjnode/internal/harness"
	"github.com/sjnode/sjnode/internal/outside"
	"github.com/sjnode/sjnode/internal/sandbox"
	"github.com/sjnode/sjnode/internal/wire"
)

// sandboxFlags say what runs others' code, and within what.
type sandboxFlags struct {
	harness.Options
	engine, memory, disk string
	minutes              float64
}

func engineFlag(cmd *cobra.Command, name *string) {
	cmd.Flags().StringVar(name, "engine", os.Getenv("SJ_ENGINE"), "the `sandbox`: docker, podman or bubblewrap; by default the first that works ($SJ_ENGINE)")
}

func findEngine(ctx context.Context, name string) (*sandbox.Engine, error) {
	if name == "bwrap" {
		name = sandbox.Bubblewrap
	}
	return sandbox.Find(ctx, name)
}

func (s *sandboxFlags) flags(cmd *cobra.Command) {
	flags := cmd.Flags()
	engineFlag(cmd, &s.engine)
	flags.StringVar(&s.Image, "image", "", "a container `image` to use in place of the one that env/ describes")
	flags.StringVar(&s.JudgeImage, "judge-image", "", "the container `image` that judges proofs, in place of the checker's own")
	flags.StringVar(&s.memory, "memory", "", "the most memory, as a `size` such as 4GiB; by default three quarters of the machine's")
	flags.StringVar(&s.disk, "disk", "", "the most that a run may write, as a `size`")
	flags.IntVar(&s.Limits.CPUs, "cpus", 0, "how many processors; by default three quarters of the machine's")
	flags.IntVar(&s.Limits.Processes, "pids", 0, "the most processes; by default 4096")
}

// overrides are for one run, and not for a loop.
func (s *sandboxFlags) overrides(cmd *cobra.Command) {
	s.flags(cmd)
	cmd.Flags().StringVar(&s.Command, "command", "", "a shell `command` to run in place of the bundle's")
	cmd.Flags().Float64Var(&s.minutes, "minutes", 0, "the time limit, in `minutes`; by default one and a half times those declared")
}

func (s *sandboxFlags) options(ctx context.Context, c *cli) (opts harness.Options, err error) {
	opts, opts.Progress = s.Options, c.note
	if !(0 <= s.minutes && s.minutes <= 1e6) || opts.Limits.CPUs < 0 || opts.Limits.Processes < 0 {
		return opts, usageError{errors.New("--minutes, --cpus and --pids take an amount above zero")}
	}
	opts.Limits.Time = time.Duration(s.minutes * float64(time.Minute))
	for text, limit := range map[*string]*int64{&s.memory: &opts.Limits.Memory, &s.disk: &opts.Limits.Disk} {
		size, err := humanize.ParseBytes(cmp.Or(*text, "0"))
		if *limit = int64(size); err != nil || *text != "" && (size < 1<<20 || size > 1<<60) {
			return opts, usageError{fmt.Errorf("%s is not a size of at least 1MiB; write it like 512MiB or 4GiB", wire.Quote(*text))}
		}
	}
	if opts.Engine, err = findEngine(ctx, s.engine); err == nil && s.engine == "" && opts.Engine.Name != "bubblewrap" {
		opts.Fallback, _ = sandbox.Find(ctx, "bubblewrap")
	}
	return opts, err
}

// catalogueFlags say where IDs are looked up.
type catalogueFlags struct{ harness.Catalogues }

func (f *catalogueFlags) flags(cmd *cobra.Command) {
	for name, flag := range map[string]struct {
		value              *outside.Catalogue
		env, usual, lookUp string
	}{
		"rrid-url":     {&f.Materials, "SJ_RRID_URL", outside.SciCrunch, "RRIDs"},
		"openalex-url": {&f.Works, "SJ_OPENALEX_URL", outside.OpenAlex, "cited works"},
	} {
		cmd.Flags().StringVar((*string)(flag.value), name, "", "the `URL` at which to look "+flag.lookUp+" up, or off ($"+flag.env+"; by default "+flag.usual+")")
		*flag.value = outside.Catalogue(cmp.Or(os.Getenv(flag.env), flag.usual)) // not as the flag's default, which help would print with any key in it
	}
}

func (f *catalogueFlags) check() error {
	for name, catalogue := range map[string]outside.Catalogue{"rrid-url": f.Materials, "openalex-url": f.Works} {
		if err := catalogue.Check(); err != nil {
			return usageError{fmt.Errorf("--%s: %w", name, err)}
		}
	}
	return nil
}

// proposing is a command that proposes the verdicts of the job in a folder.
func (c *cli) proposing(use, short string, propose func(context.Context, *harness.Folder) (*harness.Verdicts, error)) *cobra.Command {
	return command(use+" DIR", short, 1, func(ctx context.Context, args []string) error {
		f, err := harness.Open(args[0])
		if err != nil {
			return err
		}
		v, err := propose(ctx, f)
		if err != nil {
			return err
		}
		c.print(v, func() {
			if c.printVerdicts(v.Claims); v.OverBudget {
				c.printf("The run went over its budget, and the answer will say so.\n")
			}
			c.printf("The evidence is in %s. Answer with: sjnode harness %s DIR\n", filepath.Join(f.Dir, harness.EvidenceFolder), f.Command())
		})
		return nil
	})
}

func (c *cli) printVerdicts(claims []harness.Verdict) {
	for _, claim := range claims {
		c.printf("%-4s %-13s %s\n", claim.LocalID, claim.Verdict, wire.Printable(claim.Reason))
	}
}

func (c *cli) harnessRun() *cobra.Command {
	var s sandboxFlags
	cmd := c.proposing("run", "Run a job's computations or proofs in a sandbox, and propose verdicts", func(ctx context.Context, f *harness.Folder) (*harness.Verdicts, error) {
		opts, err := s.options(ctx, c)
		if err != nil && f.Runs() {
			return nil, err
		}
		return f.Run(ctx, opts)
	})
	s.overrides(cmd)
	return cmd
}

func (c *cli) harnessCompare() *cobra.Command {
	return c.proposing("compare", "Compare a job's workspace/results/ again, even if the run failed", func(_ context.Context, f *harness.Folder) (*harness.Verdicts, error) {
		return f.Compare()
	})
}

func (c *cli) harnessMatch() *cobra.Command {
	var urls nodes
	var cmd *cobra.Command
	cmd = c.proposing("match", "Compare a replication's results with the original's, and propose verdicts", func(ctx context.Context, f *harness.Folder) (*harness.Verdicts, error) {
		if !cmd.Flag("node").Changed {
			urls = f.Nodes
		}
		api, err := urls.client()
		if err != nil {
			return nil, err
		}
		return f.Match(ctx, api)
	})
	urls.flag(cmd)
	return cmd
}

func (c *cli) harnessReproduce() *cobra.Command {
	var s sandboxFlags
	var catalogues catalogueFlags
	var out string
	cmd := command("reproduce DIR", "Check your own bundle as its verifiers will; needs no node", 1, func(ctx context.Context, args []string) error {
		if err := catalogues.check(); err != nil {
			return err
		}
		check, err := harness.Reproduce(ctx, args[0], out, catalogues.Catalogues, func() (harness.Options, error) { return s.options(ctx, c) })
		if err != nil {
			return err
		}
		if c.print(check, func() { c.printSelfCheck(args[0], check) }); !check.OK {
			return exitCode(exitRefused)
		}
		return nil
	})
	s.overrides(cmd)
	catalogues.flags(cmd)
	cmd.Flags().StringVar(&out, "out", "", "the `folder` for the workspace and the evidence; by default DIR-harness")
	return cmd
}

func (c *cli) printSelfCheck(dir string, check *harness.SelfCheck) {
	if c.printFindings(dir, check.Notices, check.Warnings, check.Issues); len(check.Issues) > 0 {
		return
	}
	for _, run := range check.Runs {
		if run.Image != nil {
			for _, note := range run.Image.Notes {
				c.printf("note: %s\n", wire.Printable(note))
			}
		}
		if loose := run.Limits(false); len(loose) > 0 {
			c.printf("note: %s does not hold these limits here: %s\n", run.Engine, strings.Join(loose, ", "))
		}
	}
	c.printVerdicts(check.Claims)
	switch {
	case len(check.Claims) == 0:
		c.printf("No claim has a computation or a proof, so there was nothing to run.\n")
	case check.OK:
		c.printf("Every claim that can be checked passes. The evidence is in %s\n", check.Out)
	default:
		c.printf("Not every claim passes. The logs and the evidence are in %s\n", check.Out)
	}
}

func (c *cli) harnessLoop() *cobra.Command {
	var t taker
	var s sandboxFlags
	var judge string
	loop := new(harness.Loop)
	cmd := command("loop", "Take and answer jobs unattended, with a command of yours for every judgment", 0, func(ctx context.Context, _ []string) (err error) {
		if loop.Jobs < 0 || strings.TrimSpace(judge) == "" {
			return usageError{errors.New("--jobs takes a count, and --judge a command")}
		}
		if loop.Options, err = s.options(ctx, c); errors.Is(err, sandbox.ErrNoEngine) && (t.can.Minutes == 0 || !t.cmd.Flag("minutes").Changed && s.engine == "") {
			c.note("note: taking only work that is read: " + err.Error())
			t.can.Minutes, err = 0, nil
		}
		if err == nil {
			loop.Verifier, err = t.verifier(ctx)
		}
		if err != nil {
			return err
		}
		done := []harness.Done{}
		loop.Can, loop.Dir, loop.Judge = t.can, t.dir, harness.CommandJudge(judge, c.stderr)
		loop.Did = func(d harness.Done) {
			if done = append(done[max(0, len(done)-maxListed+1):], d); !c.json {
				c.printDone(d)
			}
		}
		if err = loop.Run(ctx); err == nil || ctx.Err() != nil { // an interrupt is how a loop is meant to end
			if held, ok := errors.AsType[harness.StillHeld](err); ok {
				c.note(held.Error())
			}
			c.print(map[string]any{"jobs": done}, func() {})
			return nil
		}
		return err
	})
	t.flags(cmd)
	s.flags(cmd)
	cmd.Flags().StringVar(&judge, "judge", "", "the shell `command` that reads $SJ_JOB_DIR and prints a judgment as JSON")
	cmd.Flags().IntVar(&loop.Jobs, "jobs", 0, "stop after so many jobs")
	cmd.Flags().BoolVar(&loop.UntilIdle, "until-idle", false, "stop when there is no job, and do not wait for one")
	return require(cmd, "judge")
}

func (c *cli) printDone(d harness.Done) {
	words := []string{d.Job, d.Kind, d.Outcome}
	if item := d.Qualification; item != nil {
		words = append(words, fmt.Sprintf("test:%d.%d", item.Level, item.Item))
	}
	if d.Hazard != "" {
		words = append(words, "hazard:"+d.Hazard)
	}
	for _, subject := range slices.Sorted(maps.Keys(d.Verdicts)) {
		words = append(words, strings.TrimPrefix(subject+":"+d.Verdicts[subject], ":"))
	}
	c.printf("%s\n", wire.Printable(strings.Join(words, " ")))
}

// maxListed is how many of a loop's last jobs its JSON has.
const maxListed = 10_000
