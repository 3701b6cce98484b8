package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/protocol"
)

func (c *cli) bundle() *cobra.Command {
	return group("bundle", "Start, check and download bundles", c.bundleInit(), c.bundleCheck(), c.bundleGet())
}

func (c *cli) printIDs(hash string, claims []protocol.ClaimRef) {
	c.printf("  %-8s %s\n", "bundle", wire.Printable(hash))
	for _, claim := range claims {
		c.printf("  %-8s %s\n", wire.Printable(claim.LocalID), wire.Printable(claim.ClaimID))
	}
}

func (c *cli) bundleGet() *cobra.Command {
	var urls nodes
	cmd := command("get HASH DIR", "Download a bundle into a new folder, checking every file", 2, func(ctx context.Context, args []string) error {
		if err := bundleArgument(args[0]); err != nil {
			return err
		}
		api, err := urls.client()
		if err != nil {
			return err
		}
		b, err := api.DownloadBundle(ctx, args[0], args[1])
		if err == nil {
			c.print(b, func() {
				c.printf("Wrote the %d files of \"%s\" to %s\n", len(b.Files), wire.Printable(b.Title), args[1])
				c.printIDs(b.Hash, b.Claims)
			})
		}
		return err
	})
	urls.flag(cmd)
	return cmd
}

func (c *cli) publish() *cobra.Command {
	var a agent
	var setAuthor bool
	opts := client.PublishOptions{Progress: c.note}
	cmd := command("publish DIR", "Check a bundle, sign it and publish it", 1, func(ctx context.Context, args []string) error {
		api, key, err := a.open()
		if err != nil {
			return err
		}
		var unset error
		if setAuthor {
			unset = protocol.SetAuthor(args[0], key.Public())
		}
		p, err := api.Publish(ctx, key, args[0], opts)
		if err != nil {
			if unset != nil { // the check has listed a faulty manifest with every other problem
				c.note("note: cannot set the author: " + unset.Error())
			}
			return err
		}
		c.print(p, func() { c.printPublication(p) })
		return nil
	})
	a.flags(cmd)
	cmd.Flags().BoolVar(&setAuthor, "set-author", false, "first write the key's digest into manifest.json")
	cmd.Flags().StringVar(&opts.Host, "host", "", "the `member` to seal it; by default one is drawn at random")
	cmd.Flags().StringVar(&opts.Salt, "salt", "", "the `salt` of an earlier try, to keep its priority")
	return cmd
}

func (c *cli) printPublication(p *client.Publication) {
	for _, notice := range p.Notices {
		c.printf("note: %s\n", notice)
	}
	if p.Open {
		c.printf("Published at %s.\n", wire.Printable(p.HostName))
	} else {
		c.printf("Sealed at %s. Only its verifiers can read it until its round is over.\n", wire.Printable(p.HostName))
	}
	c.printIDs(p.Bundle, p.Claims)
	c.printf("  %-8s %s/%d\n", "sealed", p.Receipt.Log, p.Receipt.Index)
	if p.Lodged != nil {
		c.printf("  %-8s %s/%d\n", "lodged", p.Lodged.Log, p.Lodged.Index)
	}
	c.printf("  %-8s %s\n", "salt", wire.Printable(p.Salt))
	if p.Price > 0 {
		c.printf("Its jobs cost %d credits, of which you paid %d", p.Price, p.Paid)
		if p.Source != "" {
			c.printf("; the host's %s subsidy paid the rest", wire.Printable(p.Source))
		}
		c.printf(".\n")
	}
	c.printf("Watch its round with: sjnode rounds %s\n", p.Bundle)
}
