package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/sjnode/sjnode/node"
)

func (c *cli) admin() *cobra.Command {
	var dir, key, reason string
	var since uint64
	var sure bool
	var recovery *cobra.Command
	invite := command("invite OPERATOR", "Give an operator whose home is this node an invited identity", 1, func(ctx context.Context, args []string) error {
		receipt, err := node.Invite(ctx, dir, args[0])
		return c.logged("Invited", args[0], receipt, err)
	})
	ban := command("ban OPERATOR", "Ban an operator whose home is this node", 1, func(ctx context.Context, args []string) error {
		if !sure {
			return usageError{errors.New("a ban cannot be undone: every node erases the operator's bundles, and its organization can never be proved again; add --yes to go on")}
		}
		receipt, err := node.Ban(ctx, dir, args[0])
		return c.logged("Banned", args[0], receipt, err)
	})
	recovery = command("recover OPERATOR", "Give a new key to an operator that this node invited", 1, func(ctx context.Context, args []string) error {
		from := &since
		if !recovery.Flag("since").Changed {
			from = nil
		}
		receipt, err := node.Recover(ctx, dir, args[0], key, from)
		return c.logged("Recovered", args[0], receipt, err)
	})
	withdraw := command("withdraw BUNDLE", "Withdraw a bundle for good: on every node if this is its host, and otherwise here", 1, func(ctx context.Context, args []string) error {
		receipt, err := node.Withdraw(ctx, dir, args[0], reason)
		if err == nil {
			c.print(map[string]any{"bundle": args[0], "receipt": receipt}, func() {
				c.printf("Withdrew %s\nLogged as %s/%d\n", args[0], receipt.Log, receipt.Index)
			})
		}
		return err
	})
	ban.Flags().BoolVar(&sure, "yes", false, "confirm the ban")
	recovery.Flags().StringVar(&key, "public-key", "", "the new public `key`, as \"sjnode key recover\" prints it")
	recovery.Flags().Uint64Var(&since, "since", 0, "disown the lost key's work from this `index` of the node's log on")
	withdraw.Flags().StringVar(&reason, "reason", "", "hazard, copyright, personal_data, private_data, unlawful or rights")
	commands := []*cobra.Command{invite, ban, require(recovery, "public-key"), require(withdraw, "reason")}
	for _, cmd := range commands {
		dirFlag(cmd, &dir)
	}
	return group("admin", "Act as the operator of a running node, through its local socket", commands...)
}
