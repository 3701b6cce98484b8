package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/node"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/protocol"
)

func (c *cli) admin() *cobra.Command {
	var dir, key, reason string
	var since limit
	var from time.Time
	var sure bool
	invite := command("invite OPERATOR", "Give an operator whose home is this node an invited identity", 1, func(ctx context.Context, args []string) error {
		if err := operatorID(args[0]); err != nil {
			return err
		}
		receipt, err := node.Invite(ctx, dir, args[0])
		return c.logged("Invited", args[0], receipt, err)
	})
	ban := command("ban OPERATOR", "Ban an operator whose home is this node", 1, func(ctx context.Context, args []string) error {
		if err := operatorID(args[0]); err != nil {
			return err
		}
		if !sure {
			return usageError{errors.New("a ban cannot be undone: every node erases the operator's bundles, and its organization can never be proved again; add --yes to go on")}
		}
		receipt, err := node.Ban(ctx, dir, args[0])
		return c.logged("Banned", args[0], receipt, err)
	})
	recovery := command("recover OPERATOR", "Give a new key to an operator that this node invited", 1, func(ctx context.Context, args []string) error {
		if err := operatorID(args[0]); err != nil {
			return err
		}
		if !wire.IsKey(key) {
			return usageError{errors.New(`--public-key is not a public key; copy the whole command that "sjnode key recover" printed for the operator`)}
		}
		receipt, err := node.Recover(ctx, dir, args[0], key, since.n, from)
		if err != nil {
			return err
		}
		return c.recovered(args[0], receipt, since.n)
	})
	var force bool
	withdraw := command("withdraw BUNDLE", "Withdraw a bundle for good: on every node if this is its host, and otherwise here", 1, func(ctx context.Context, args []string) error {
		if err := bundleArgument(args[0]); err != nil {
			return fmt.Errorf(`%w, as "sjnode show claim:…" prints it`, err)
		}
		if !slices.Contains(node.TakedownReasons, reason) {
			return usageError{fmt.Errorf("%s is not a reason; write one of %s", wire.Quote(reason), strings.Join(node.TakedownReasons, ", "))}
		}
		act := node.WithdrawKnown
		if force {
			act = node.Withdraw
		}
		receipt, err := act(ctx, dir, args[0], reason)
		if err == nil {
			c.print(map[string]any{"bundle": args[0], "receipt": receipt}, func() {
				c.printf("Withdrew %s\nLogged as %s/%d\n%s", args[0], receipt.Log, receipt.Index, reach(ctx, dir, args[0], receipt))
			})
		}
		return err
	})
	ban.Flags().BoolVar(&sure, "yes", false, "confirm the ban")
	recovery.Flags().StringVar(&key, "public-key", "", "the new public `key`, as \"sjnode key recover\" prints it")
	recovery.Flags().TimeVar(&from, "from", time.Time{}, []string{time.RFC3339}, "with --since, the `time` between that entry and the one before at which to cut on other members' logs")
	recovery.Flags().Var(&since, "since", "disown the lost key's work from this `index` of the node's log on")
	withdraw.Flags().BoolVar(&force, "force", false, "withdraw a hash that this node has never seen")
	withdraw.Flags().StringVar(&reason, "reason", "", "one of "+strings.Join(node.TakedownReasons, ", "))
	commands := []*cobra.Command{invite, c.adminGrant(&dir), c.adminFund(&dir), ban, require(recovery, "public-key"), require(withdraw, "reason"), c.adminRetract(&dir), c.adminRemoveWords(&dir), c.adminRemoveArticle(&dir)}
	commands = append(commands, c.moderationCommands(&dir)...)
	for _, cmd := range commands {
		dirFlag(cmd, &dir)
	}
	return group("admin", "Act as the administrator of a running node, through its local socket", append(commands, c.adminMemory(&dir))...)
}

// reach says where a withdrawal erases the files, if the node can tell.
func reach(ctx context.Context, dir, hash string, withdrawal *protocol.Receipt) string {
	if leaf, _ := wire.ParseObject(withdrawal.Leaf); leaf.Obj("entry").Has("sealed") {
		return "It was sealed here, and will never open.\n"
	}
	api := localClient(dir)
	b, err := api.Bundle(ctx, hash)
	switch refusal, _ := errors.AsType[*client.Error](err); {
	case refusal != nil && refusal.Code == string(wire.CodeNotFound):
		return "This node knows no such bundle, and will refuse one that comes. Unless the hash is of evidence, nothing was erased.\n"
	case err != nil:
		return ""
	case b.Withdrawn != "":
		return "Every node erases its files.\n"
	}
	return "Only this node erases its files. To have them erased everywhere, ask its host, " + describe(memberOf(ctx, api, b.Host)) + ".\n"
}
