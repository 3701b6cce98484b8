package main

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/sjnode/sjnode/internal/plot"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/testnet/scenario"
)

// secondsPerNote is how many seconds pass between two lines of progress.
const secondsPerNote = 10

func (c *cli) testnetRun() *cobra.Command {
	var opts scenario.Options
	var verbose bool
	var cmd *cobra.Command
	cmd = command("run SCENARIO", "Simulate an experiment on a virtual clock, and write its tables and report", 1, func(ctx context.Context, args []string) error {
		if cmd.Flag("seeds").Changed && opts.Seeds < 1 {
			return usage(cmd, fmt.Errorf("--seeds is %d; ask for at least one", opts.Seeds))
		}
		if verbose {
			opts.Logger = slog.New(slog.NewTextHandler(c.stderr, nil))
		}
		collectSeldom()
		seconds := 0
		opts.Progress = func(days, of int) {
			if seconds++; seconds%secondsPerNote == 0 && !verbose {
				c.note(fmt.Sprintf("%d of %d virtual days have passed", days, of))
			}
		}
		summary, err := scenario.Run(ctx, args[0], opts)
		if err == nil {
			c.print(summary, func() { c.printSummary(summary) })
		}
		return err
	})
	flags := cmd.Flags()
	flags.StringVar(&opts.Out, "out", "", "the `directory` for the tables and the report")
	flags.Uint64Var(&opts.Seed, "seed", 1, "the first seed")
	flags.IntVar(&opts.Seeds, "seeds", 0, "how many seeds each variant runs with (default the scenario's, or 1)")
	flags.StringArrayVar(&opts.Set, "set", nil, "change a `setting`, as in agents.lazy.count=5; may be repeated")
	flags.StringArrayVar(&opts.Sweep, "sweep", nil, "run each of a setting's `values`, as in rules.canary_one_in=0,5,10; may be repeated")
	flags.IntVar(&opts.Parallel, "parallel", 0, "how many runs at once (default one for each processor)")
	flags.BoolVar(&verbose, "verbose", false, "show what the nodes log")
	return require(cmd, "out")
}

func (c *cli) printSummary(s *scenario.Summary) {
	c.printf("%s\n", wire.Printable(s.Title))
	for _, v := range s.Variants {
		c.printf("\n")
		if len(v.Settings) > 0 {
			c.printf("With %s\n", wire.Printable(strings.Join(v.Settings, ", ")))
		}
		w, last := tabwriter.NewWriter(c.stdout, 0, 0, 2, ' ', 0), ""
		for _, e := range v.Estimates {
			if e.Measure != last {
				fmt.Fprint(w, map[bool]string{true: "\n"}[last != ""], "  ", e.Measure, "\t")
			} else {
				fmt.Fprint(w, "; ")
			}
			fmt.Fprint(w, strings.TrimSpace(e.Group+" "+plot.Brief(e.Mean)))
			if last = e.Measure; e.Low != nil {
				fmt.Fprintf(w, " (%s to %s)", plot.Brief(*e.Low), plot.Brief(*e.High))
			}
		}
		fmt.Fprintln(w)
		_ = w.Flush()
		if slices.ContainsFunc(v.Estimates, func(e scenario.Estimate) bool { return e.Measure == "studies" && e.Group == "" && e.Mean == 0 }) {
			c.printf("  No study was taken, so there was nothing to verify. Give a group studies_per_day, or see refusals.csv.\n")
		}
	}
	c.printf("\nThe report is %s, and the tables are beside it.\n", s.Report)
}
