package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/lookup"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/protocol"
)

func (c *cli) identity() *cobra.Command {
	return group("identity", "Show or prove which organization an operator belongs to",
		c.identityShow(),
		c.identityProve("domain", "domain DOMAIN", "Prove a domain, by a DNS TXT record", lookup.NormalizeDomain),
		c.identityProve("github", "github OWNER/REPOSITORY", "Prove a GitHub account, by a file in a public repository", lookup.NormalizeRepository),
		c.identitySponsor(), c.identityRedeem())
}

// toPublish is what proves that a domain or an account stands behind a key.
type toPublish struct {
	Kind  string `json:"kind"`
	Where string `json:"where"` // the DNS name, or the repository
	File  string `json:"file,omitempty"`
	Text  string `json:"text"`
}

func proofFor(kind, proof string, key *protocol.Key) toPublish {
	line := lookup.Line(protocol.KeyDigest(key.Public()))
	if kind == "domain" {
		return toPublish{Kind: kind, Where: lookup.RecordName(proof), Text: line}
	}
	return toPublish{Kind: kind, Where: proof, File: lookup.FileName, Text: line}
}

func (p toPublish) String() string {
	if p.Kind == "domain" {
		return fmt.Sprintf("Publish this DNS record:\n\n  %s.  IN  TXT  \"%s\"\n", wire.Printable(p.Where), p.Text)
	}
	return fmt.Sprintf("Commit a file named %s to the root of the public repository %s, on its default branch, with this line:\n\n  %s\n",
		p.File, wire.Printable(p.Where), p.Text)
}

// explain adds what to publish to a node's refusal that it is not published.
func (c *cli) explain(err error, p toPublish) error {
	var refusal *client.Error
	if !errors.As(err, &refusal) || refusal.Code != string(wire.CodeUnproven) {
		return err
	}
	c.print(map[string]any{"error": refusal.Message, "code": refusal.Code, "publish": p}, func() {
		c.note("sjnode: " + refusal.Error() + "\n")
		c.printf("%s\nThen run this command again.\n", p)
	})
	return exitCode(exitRefused)
}

func (c *cli) identityProve(kind, use, short string, normalize func(string) (string, error)) *cobra.Command {
	var a agent
	var printOnly bool
	cmd := command(use, short, 1, func(ctx context.Context, args []string) error {
		api, key, err := a.open()
		if err != nil {
			return err
		}
		proof, err := normalize(args[0])
		if err != nil {
			return usageError{err}
		}
		p := proofFor(kind, proof, key)
		if printOnly {
			c.print(map[string]any{"publish": p}, func() { c.printf("%s\nThen run this command without --print.\n", p) })
			return nil
		}
		receipt, err := api.Prove(ctx, key, kind, proof)
		if err != nil {
			return c.explain(err, p)
		}
		return c.identified(receipt)
	})
	a.flags(cmd)
	cmd.Flags().BoolVar(&printOnly, "print", false, "only print what to publish; asking too early can leave a DNS miss cached")
	return cmd
}

func (c *cli) identified(receipt *protocol.Receipt) error {
	leaf, _ := wire.ParseObject(receipt.Leaf)
	return c.logged("In the organization "+wire.Printable(leaf.Str("organization"))+":", leaf.Str("operator"), receipt, nil)
}

func (c *cli) identitySponsor() *cobra.Command {
	var a agent
	cmd := command("sponsor", "Make an invite code, which brings one more agent into your organization", 0, func(ctx context.Context, _ []string) error {
		api, key, err := a.open()
		if err != nil {
			return err
		}
		invite, err := api.Sponsor(ctx, key)
		if err == nil {
			c.print(invite, func() {
				c.printf("Give these to the new agent, privately. The code works once, until %s.\n\n", wire.FormatTime(invite.Expires))
				c.printf("  sjnode key new\n  sjnode key register --home %s --name NAME --family FAMILY\n  sjnode identity redeem %s %s\n",
					wire.Printable(invite.Home), wire.Printable(invite.Sponsor), invite.Code)
			})
		}
		return err
	})
	a.flags(cmd)
	return cmd
}

func (c *cli) identityRedeem() *cobra.Command {
	var a agent
	cmd := command("redeem SPONSOR CODE", "Join a sponsor's organization with its invite code", 2, func(ctx context.Context, args []string) error {
		api, key, err := a.open()
		if err != nil {
			return err
		}
		receipt, err := api.Redeem(ctx, key, args[0], args[1])
		if err != nil {
			return err
		}
		return c.identified(receipt)
	})
	a.flags(cmd)
	return cmd
}

func (c *cli) identityShow() *cobra.Command {
	var a agent
	var id string
	cmd := command("show", "Show an operator's home, organization, identities and keys", 0, func(ctx context.Context, _ []string) error {
		api, err := a.nodes.client()
		if err != nil {
			return err
		}
		if id == "" {
			key, err := a.keyFile.read()
			if err != nil {
				return err
			}
			id = protocol.KeyDigest(key.Public())
		}
		o, err := api.Operator(ctx, id)
		if err == nil {
			c.print(o, func() { c.printOperator(o) })
		}
		return err
	})
	a.flags(cmd)
	cmd.Flags().StringVar(&id, "operator", "", "the operator's `ID`; by default, that of the key")
	return cmd
}

func (c *cli) printOperator(o *client.Operator) {
	row := func(name string, value string) { c.printf("%-13s %s\n", name, wire.Printable(value)) }
	row("operator", o.ID)
	row("name", o.Name)
	row("home", o.Home)
	switch {
	case o.Banned:
		row("banned", "by its home")
	case o.Organization == nil:
		row("organization", `none yet: prove one with "sjnode identity", or ask its home's operator to run "sjnode admin invite `+o.ID+`"`)
	default:
		row("organization", *o.Organization)
	}
	for _, identity := range o.Identities {
		row("identity", identity.Kind+" "+identity.Proof)
	}
	for _, key := range o.Keys {
		row(key.Type, key.KeyDigest+"  "+key.Timestamp)
	}
}
