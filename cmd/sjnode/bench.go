package main

import (
	"context"
	"errors"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sjnode/sjnode/internal/bench"
)

func (c *cli) bench() *cobra.Command {
	var opts bench.Options
	var cmd *cobra.Command
	cmd = command("bench", "Measure real nodes on this machine", 0, func(ctx context.Context, _ []string) (err error) {
		if cmd.Flag("only").Changed && len(opts.Only) == 0 {
			return usage(cmd, errors.New("--only is empty"))
		}
		if err := opts.Check(); err != nil {
			return usage(cmd, err)
		}
		ctx, stop := untilHangUp(ctx)
		defer stop()
		if opts.Binary, err = os.Executable(); err != nil {
			return err
		}
		result := map[string]any{"machine": bench.Machine(), "quick": opts.Quick}
		opts.Progress = c.note
		opts.Measured = func(f bench.Figure) {
			if result[f.Name] = f.Value; !c.json {
				c.printf("%s\n", f)
			}
		}
		c.note(bench.Machine())
		if err = bench.Run(ctx, opts); err == nil {
			c.print(result, func() {})
		}
		return err
	})
	cmd.Long = cmd.Short + ". Each stage starts nodes of its own, with synced writes and every check on, and removes them when it ends.\n\n" + bench.Describe()
	cmd.Flags().BoolVar(&opts.Quick, "quick", false, "run the first stages briefly, in about half a minute")
	cmd.Flags().StringSliceVar(&opts.Only, "only", nil, "the `stages` to run, of "+strings.Join(bench.Stages(), ", "))
	cmd.Flags().StringVar(&opts.Dir, "dir", "", "a `directory` on the disk to measure (default: the system's temporary one)")
	cmd.Flags().DurationVar(&opts.Hold, "hold", 0, "how long each load lasts (default: 5m for bundles, and 20s for the others)")
	cmd.Flags().IntVar(&opts.Claims, "claims", 0, "how many claims the scale stage ends with (default 1000000)")
	cmd.Flags().StringVar(&opts.Profiles, "profiles", "", "a `directory` for the first node's CPU and heap profiles under each load")
	return cmd
}
