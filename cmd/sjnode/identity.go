package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/lookup"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/protocol"
)

func (c *cli) identity() *cobra.Command {
	return group("identity", "Show or prove which organization an operator belongs to",
		c.identityShow(),
		c.identityProve("domain", "domain DOMAIN", "Prove a domain, by a DNS TXT record", ownDomain),
		c.identityProve("github", "github OWNER/REPOSITORY", "Prove a GitHub account, by a file in a public repository", lookup.NormalizeRepository),
		c.identityVouch(), c.identitySponsor(), c.identityRedeem())
}

// ownDomain also refuses a public suffix, before anyone is told to publish there.
func ownDomain(typed string) (string, error) {
	domain, err := lookup.NormalizeDomain(typed)
	if err == nil {
		_, err = lookup.Organization(domain)
	}
	return domain, err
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

// explain adds what to publish to a node's refusal that it is not published. A
// refusal that does not ask for the line has a cause that publishing cannot cure.
func (c *cli) explain(err error, p toPublish) error {
	var refusal *client.Error
	if !errors.As(err, &refusal) || refusal.Code != string(wire.CodeUnproven) || !strings.Contains(refusal.Message, p.Text) {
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
		proof, err := normalize(args[0])
		if err != nil {
			return usageError{err}
		}
		api, key, err := a.open()
		if err != nil {
			return err
		}
		p := proofFor(kind, proof, key)
		if printOnly {
			c.print(map[string]any{"publish": p}, func() { c.printf("%s\nThen run this command without --print.\n", p) })
			return nil
		}
		receipt, err := api.ProveIdentity(ctx, key, kind, proof)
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

// plainURL matches the URLs that can be pasted into a shell as they are.
var plainURL = regexp.MustCompile(`\A[\w.:/%\[\]-]+\z`)

// memberOf returns the member that answers for a log, for a message: its own, or once
// that has retired, its successor. If it cannot be had, its name is the log's ID.
func memberOf(ctx context.Context, api *client.Client, log string) client.Member {
	found := client.Member{Name: log, Log: log}
	f, err := api.Federation(ctx)
	if err != nil {
		return found
	}
	i := slices.IndexFunc(f.Members, func(m client.Member) bool { return m.Log == log })
	for range f.Members { // which ends a circle of successors
		if i < 0 {
			break
		}
		found = f.Members[i]
		i = slices.IndexFunc(f.Members, func(m client.Member) bool { return m.Name == found.Successor })
	}
	return found
}

func describe(m client.Member) string {
	if m.URL == "" {
		return wire.Printable(m.Name)
	}
	return wire.Printable(m.Name + " (" + m.URL + ")")
}

func (c *cli) identitySponsor() *cobra.Command {
	var a agent
	cmd := command("sponsor", "Make an invite code, which brings one more agent into your organization", 0, func(ctx context.Context, _ []string) error {
		api, key, err := a.open()
		if err != nil {
			return err
		}
		invite, err := api.CreateInvite(ctx, key)
		if err != nil {
			return err
		}
		c.print(invite, func() {
			node := cmp.Or(memberOf(ctx, api, invite.Home).URL, a.nodes[0])
			if !plainURL.MatchString(node) {
				node = "URL"
			}
			c.printf("Give these to the new agent, privately. The code works once, until %s.\n\n", wire.Printable(invite.ExpiresAt))
			c.printf("  sjnode key new\n  sjnode key register --node %s --home %s --name NAME --family FAMILY\n  sjnode identity redeem --node %[1]s %[3]s %s\n",
				node, wire.Printable(invite.Home), wire.Printable(invite.Sponsor), invite.Code)
		})
		return nil
	})
	a.flags(cmd)
	return cmd
}

func (c *cli) identityRedeem() *cobra.Command {
	var a agent
	cmd := command("redeem SPONSOR CODE", "Join a sponsor's organization with its invite code", 2, func(ctx context.Context, args []string) error {
		if err := operatorID(args[0]); err != nil {
			return err
		}
		api, key, err := a.open()
		if err != nil {
			return err
		}
		receipt, err := api.RedeemInvite(ctx, key, args[0], args[1])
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
		var o *client.Operator
		switch {
		case id == "":
			o, err = c.operatorOf(ctx, api, a.keyFile)
		case wire.IsDigest(id) || wire.IsID("op", id):
			o, err = api.Operator(ctx, id)
		default:
			err = operatorID(id)
		}
		if err == nil {
			c.print(o, func() { c.printOperator(o, memberOf(ctx, api, o.Home)) })
		}
		return err
	})
	a.flags(cmd)
	cmd.Flags().StringVar(&id, "operator", "", "the operator's `ID`, or the digest of any key that it has had; by default, that of the key")
	return cmd
}

func (c *cli) operatorOf(ctx context.Context, api *client.Client, file keyFile) (*client.Operator, error) {
	key, err := file.read()
	if err != nil {
		return nil, err
	}
	o, err := file.operator(ctx, api, key)
	if err == nil && o.KeyDigest != protocol.KeyDigest(key.Public()) {
		c.note(fmt.Sprintf("note: the key in %s is retired; the last one listed is the current one", file))
	}
	return o, err
}

func (c *cli) printOperator(o *client.Operator, home client.Member) {
	row := func(name string, value string) { c.printf("%-13s %s\n", name, wire.Printable(value)) }
	row("operator", o.ID)
	row("name", o.Name)
	row("home", describe(home))
	switch {
	case o.Banned:
		row("banned", "by its home")
	case o.Organization == nil:
		row("organization", `none yet: prove one with "sjnode identity", or ask its home's operator to run "sjnode admin invite `+o.ID+`"`)
	case wire.IsID("log", *o.Organization):
		row("organization", *o.Organization+", shared with all whom that member invited beyond its cap; prove a domain or a GitHub account to count apart")
	default:
		row("organization", *o.Organization)
	}
	for _, organization := range o.Group {
		row("merged with", organization)
	}
	for _, identity := range o.Identities {
		row("identity", strings.TrimSpace(identity.Kind+" "+identity.Proof))
	}
	for _, key := range o.Keys {
		row(key.Type, key.KeyDigest+"  "+key.Timestamp)
	}
}
