package main

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/sjnode/sjnode/internal/node"
	"github.com/sjnode/sjnode/internal/wire"
)

func (c *cli) alarms() *cobra.Command {
	var dir string
	var test bool
	cmd := command("alarms", "List what needs a running node's administrator; exit 1 if anything does", 0, func(ctx context.Context, _ []string) error {
		if test {
			return c.tryAlarms(ctx, dir)
		}
		all, err := node.Alarms(ctx, dir)
		if err != nil {
			return err
		}
		c.print(map[string]any{"ok": len(all) == 0, "alarms": all}, func() {
			for _, a := range all {
				c.printf("%s (%s), since %s: %s\n", a.Kind, wire.Printable(a.Subject), a.Since.Format(time.RFC3339), wire.Printable(a.Message))
			}
			if len(all) == 0 {
				c.printf("No alarms.\n")
			}
		})
		if len(all) > 0 {
			return exitCode(exitRefused)
		}
		return nil
	})
	dirFlag(cmd, &dir)
	cmd.Flags().BoolVar(&test, "test", false, "have the node send a test to its webhook and its command")
	return cmd
}

func (c *cli) tryAlarms(ctx context.Context, dir string) error {
	outcomes, err := node.TryAlarms(ctx, dir)
	if err != nil {
		return err
	} else if len(outcomes) == 0 {
		return failedCheck{errors.New("the node tells nobody of its alarms; set alarms.webhook_file or alarms.command, and restart it")}
	}
	failures := maps.Clone(outcomes)
	maps.DeleteFunc(failures, func(_, failure string) bool { return failure == "" })
	receivers := slices.Sorted(maps.Keys(outcomes))
	c.print(map[string]any{"ok": len(failures) == 0, "tried": receivers, "failures": failures}, func() {
		for _, receiver := range receivers {
			if failure := outcomes[receiver]; failure == "" {
				c.printf("The %s took the test.\n", receiver)
			} else {
				c.printf("The %s failed: %s\n", receiver, wire.Printable(failure))
			}
		}
	})
	if len(failures) > 0 {
		return exitCode(exitRefused)
	}
	return nil
}
