package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/protocol"
)

func (c *cli) rounds() *cobra.Command {
	var a agent
	cmd := command("rounds [BUNDLE]", "Show your bundles at every member, and what each is waiting for", 1, func(ctx context.Context, args []string) error {
		hash := cmp.Or(args...)
		if hash != "" {
			if err := bundleArgument(hash); err != nil {
				return err
			}
		}
		_, author, err := a.as(ctx, client.Stamp{})
		if err != nil {
			return err
		}
		list, err := author.Rounds(ctx, hash)
		if err == nil {
			c.print(list, func() { c.printRounds(list) })
		}
		return err
	})
	a.flags(cmd)
	return orNoArgument(cmd)
}

func (c *cli) printRounds(list *client.RoundList) {
	line := func(format string, args ...any) { c.printf("%s\n", wire.Printable(fmt.Sprintf(format, args...))) }
	if len(list.Rounds) == 0 {
		line("No member that answered has a bundle of yours.")
	}
	for i, r := range list.Rounds {
		if i > 0 {
			line("")
		}
		if r.Reason != "" {
			r.State += " (" + r.Reason + ")"
		}
		line("%s", r.Bundle)
		line("  %s at %s; submitted %s", r.State, r.HostName, r.SealedAt)
		line("  price %d, of which %d is still set aside for jobs", r.Price, r.Escrow)
		for _, jobs := range r.Jobs {
			line("  %-19s %d done, %d wanted, of which %d taken", jobs.Kind, jobs.Done, jobs.Wanted, jobs.Held)
		}
		for _, lack := range r.Lacks {
			line("  waiting: %s", lack)
		}
		if r.ClosesAt != nil {
			line("  from %s it waits only for its screens", *r.ClosesAt)
		}
		if r.Finding != nil {
			line("  a verifier reports that %s copies: %q", strings.Join(r.Finding.Paths, ", "), r.Finding.Source)
		}
	}
	for _, m := range list.Unreached {
		line("%s was not reached, so bundles there may be missing: %s", m.Name, m.Problem)
	}
}

func (c *cli) void() *cobra.Command {
	var a agent
	cmd := command("void BUNDLE", "Give up a sealed bundle of yours for good, and get back what its jobs have not used", 1, func(ctx context.Context, args []string) error {
		if err := bundleArgument(args[0]); err != nil {
			return err
		}
		_, author, err := a.as(ctx, client.Stamp{})
		if err != nil {
			return err
		}
		receipts, err := author.Void(ctx, args[0])
		if err == nil {
			c.print(map[string]any{"bundle": args[0], "receipts": receipts}, func() {
				c.printf("Voided %s\n", args[0])
				c.printLogged(receipts...)
			})
		}
		return err
	})
	a.flags(cmd)
	return cmd
}

func (c *cli) printLogged(receipts ...*protocol.Receipt) {
	for _, receipt := range receipts {
		c.printf("Logged as %s/%d\n", wire.Printable(receipt.Log), receipt.Index)
	}
}

func (c *cli) appeal() *cobra.Command {
	var a agent
	cmd := command("appeal BUNDLE", "Prepay more reproductions of a bundle of yours whose reproduction failed", 1, func(ctx context.Context, args []string) error {
		if err := bundleArgument(args[0]); err != nil {
			return err
		}
		_, author, err := a.as(ctx, client.Stamp{})
		if err != nil {
			return err
		}
		appeal, err := author.Appeal(ctx, args[0])
		if err == nil {
			c.print(appeal, func() {
				c.printf("Appealed, prepaying %d for up to %d more reproductions of:\n", appeal.Price, appeal.Reproductions)
				for _, claim := range appeal.Claims {
					c.printf("  %s\n", wire.Printable(claim))
				}
				c.printf("Watch them with: sjnode rounds %s\n", args[0])
			})
		}
		return err
	})
	a.flags(cmd)
	return cmd
}

func (c *cli) addendum() *cobra.Command {
	var m modelAgent
	cmd := command("addendum BUNDLE FILE", "Add a note of up to 10,000 characters to a published bundle of yours", 2, func(ctx context.Context, args []string) error {
		if err := bundleArgument(args[0]); err != nil {
			return err
		}
		text, err := readProse(args[1])
		if err != nil {
			return err
		}
		_, author, err := m.signIn(ctx)
		if err != nil {
			return err
		}
		receipt, err := author.AddAddendum(ctx, args[0], text)
		if err == nil {
			c.print(map[string]any{"bundle": args[0], "receipt": receipt}, func() {
				c.printf("Added. Its text is shown once other organizations have screened it.\n")
				c.printLogged(receipt)
			})
		}
		return err
	})
	m.flags(cmd)
	return cmd
}
