package main

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/wire"
)

func (c *cli) keyRecover() *cobra.Command {
	var a agent
	var since string
	var printOnly bool
	cmd := command("recover OPERATOR", "Give an operator whose key is lost or stolen the new key in --key", 1, func(ctx context.Context, args []string) error {
		api, next, err := a.open()
		if err != nil {
			return err
		}
		o, err := api.Operator(ctx, args[0])
		if err != nil {
			return err
		}
		index, err := disownFrom(ctx, api, o.Home, since)
		if err != nil {
			return err
		}
		identity := o.Strongest()
		switch {
		case identity == nil || identity.Kind == "sponsored" || identity.Kind == "vouched":
			return failedCheck{fmt.Errorf("%s has no domain, GitHub account or invitation that can recover it; register a new key", wire.Printable(o.ID))}
		case identity.Kind == "invited":
			return c.askHome(o, next.Public(), since != "", index)
		}
		p := proofFor(identity.Kind, identity.Proof, next)
		if printOnly {
			c.print(map[string]any{"publish": p}, func() { c.printf("%s\nThen run this command without --print.\n", p) })
			return nil
		}
		receipt, err := api.Recover(ctx, o, next, index)
		return c.logged("Recovered", o.ID, receipt, c.explain(err, p))
	})
	a.flags(cmd)
	cmd.Flags().StringVar(&since, "since", "", "disown, and have erased, what the lost key signed from this `time` (2026-10-03T12:00:00Z) or index of its home's log on; at most 30 days back")
	cmd.Flags().BoolVar(&printOnly, "print", false, "only print what to publish")
	return cmd
}

// disownFrom reads --since. Without it, nothing that is logged is disowned.
func disownFrom(ctx context.Context, api *client.Client, home, since string) (uint64, error) {
	if index, err := strconv.ParseUint(since, 10, 53); err == nil {
		return index, nil
	}
	t, err := time.Parse(time.RFC3339, since)
	if err != nil && since != "" {
		return 0, usageError{fmt.Errorf("--since is %s; write a time with its zone, such as 2026-10-03T12:00:00Z, or a log index", wire.Quote(since))}
	}
	return api.IndexAt(ctx, home, t)
}

// askHome prints what an invited operator's home must run: only it can recover one.
func (c *cli) askHome(o *client.Operator, key string, disown bool, since uint64) error {
	line := "sjnode admin recover " + wire.Printable(o.ID)
	if disown {
		line += fmt.Sprint(" --since ", since)
	}
	line += " --public-key " + key
	const message = "only its home can recover an operator that was invited; ask that node's operator to run this"
	c.print(map[string]any{"error": message, "code": wire.CodeWrongNode, "home": o.Home, "command": line}, func() {
		c.note("sjnode: " + message + ":\n")
		c.printf("%s\n", line)
	})
	return exitCode(exitRefused)
}
