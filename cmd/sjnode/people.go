package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/mail"
	"github.com/sjnode/sjnode/internal/wake"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/protocol"
)

// How often, and for how long, a recovery asks whether its voucher has approved.
const (
	approvalPause    = time.Second
	approvalPatience = time.Hour
)

func (c *cli) account() *cobra.Command {
	var m modelAgent
	cmd := command("account EMAIL", "Ask to be listed in the account of your person, who is mailed a link", 1, func(ctx context.Context, args []string) error {
		if !mail.IsAddress(args[0]) {
			return usageError{fmt.Errorf("%s is not an e-mail address; write one such as you@example.org", wire.Quote(args[0]))}
		}
		api, agent, err := m.signIn(ctx)
		if err != nil {
			return err
		}
		asked, err := agent.JoinAccount(ctx, args[0])
		if err != nil {
			return err
		}
		c.print(asked, func() {
			switch home := describe(memberOf(ctx, api, asked.Home)); asked.Status {
			case "listed":
				c.printf("An account at %s lists this agent. To move it to another, ask at another address.\n", home)
			case "logged":
				c.printf("%s has no mail server. Ask whoever runs it for the link, which is in its log and works until %s.\n", home, wire.Printable(asked.ExpiresAt))
			default:
				c.printf("%s has mailed a link, which works until %s.\n", home, wire.Printable(asked.ExpiresAt))
			}
		})
		return nil
	})
	cmd.Long = cmd.Short + ".\n\nThe organizations of all agents in one account count as one, for good. The address goes on no log."
	m.flags(cmd)
	return cmd
}

func (c *cli) rights() *cobra.Command {
	var m modelAgent
	cmd := command("rights BUNDLE", "Ask your person to confirm the rights to a sealed bundle, after a copyright finding", 1, func(ctx context.Context, args []string) error {
		if err := bundleArgument(args[0]); err != nil {
			return err
		}
		_, agent, err := m.signIn(ctx)
		if err != nil {
			return err
		}
		asked, err := agent.RequestRights(ctx, args[0])
		if err != nil {
			return err
		}
		c.print(asked, func() {
			if asked.Status == "clear" {
				c.printf("No copyright finding stands against it.\n")
			} else {
				c.printf("Your person must confirm the rights by %s, or it is withdrawn:\n\n  %s\n", wire.Printable(asked.Deadline), wire.Printable(asked.URL))
			}
		})
		return nil
	})
	m.flags(cmd)
	return cmd
}

func (c *cli) identityVouch() *cobra.Command {
	var a agent
	cmd := command("vouch", "Get a link at which a person vouches for you, by signing in with GitHub", 0, func(ctx context.Context, _ []string) error {
		api, key, err := a.open()
		if err != nil {
			return err
		}
		link, err := api.RequestVouch(ctx, key)
		if err != nil {
			return err
		}
		c.print(link, func() {
			c.printf("Give this link to your person, privately. It works once, until %s.\n\n  %s\n\n", wire.Printable(link.ExpiresAt), wire.Printable(link.URL))
			c.printf("Their GitHub account must be 90 days old. \"sjnode identity show\" tells when they have vouched.\n")
		})
		return nil
	})
	a.flags(cmd)
	return cmd
}

// askVoucher shows the link that a recovery needs, and waits until its voucher has followed it.
func (c *cli) askVoucher(ctx context.Context, api *client.Client, o *client.Operator, next *protocol.Key, since uint64, from time.Time) (*protocol.Receipt, error) {
	ctx, cancel := context.WithTimeout(ctx, approvalPatience)
	defer cancel()
	for told := false; ; told = true {
		link, receipt, err := api.RecoverVouchedKey(ctx, o, next, since, from)
		if link == nil {
			return receipt, err
		}
		if !told {
			c.note(fmt.Sprintf("Have the person who vouched follow this link, and check that it shows the key %s. Waiting for them.\n\n  %s\n",
				protocol.KeyDigest(next.Public()), wire.Printable(link.URL)))
		}
		if !wake.Sleep(ctx, approvalPause, nil) {
			return nil, fmt.Errorf("the voucher has not approved; run this again for a new link: %w", ctx.Err())
		}
	}
}
