package main

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/memory"
	"github.com/sjnode/sjnode/internal/node"
	"github.com/sjnode/sjnode/internal/wire"
)

func (c *cli) adminMemory(dir *string) *cobra.Command {
	var steward bool
	add := command("add NAME", "Make a contributor, and print its token", 1, func(ctx context.Context, args []string) error {
		return showOne(ctx, c, args[0], func(ctx context.Context, name string) (*node.MemoryAccount, error) {
			return node.AddContributor(ctx, *dir, name, steward)
		}, c.showContributor)
	})
	add.Flags().BoolVar(&steward, "steward", false, "let it decide on what this node logs")
	about := func(use, short string, call func(ctx context.Context, dir, id string) (*node.MemoryAccount, error)) *cobra.Command {
		return command(use+" CONTRIBUTOR", short, 1, func(ctx context.Context, args []string) error {
			if err := memoryID("the contributor", args[0], "ctr"); err != nil {
				return err
			}
			return showOne(ctx, c, args[0], func(ctx context.Context, id string) (*node.MemoryAccount, error) { return call(ctx, *dir, id) }, c.showContributor)
		})
	}
	allow := func(allowed bool) func(context.Context, string, string) (*node.MemoryAccount, error) {
		return func(ctx context.Context, dir, id string) (*node.MemoryAccount, error) {
			return node.AllowContributor(ctx, dir, id, allowed)
		}
	}
	commands := []*cobra.Command{
		add, about("show", "Show a contributor and its tokens", node.Contributor),
		about("disable", "Refuse all of a contributor's tokens; what it wrote stays", allow(false)), about("enable", "Take its tokens again", allow(true)),
		about("reissue", "Revoke all of a contributor's tokens, and print a new one", node.ReissueToken),
	}
	for _, cmd := range commands {
		dirFlag(cmd, dir)
	}
	return group("memory", "Manage this node's contributors to the shared memory", commands...)
}

// memoryID does not repeat a bad argument, which may be a token that was pasted in its place.
func memoryID(what, text string, prefixes ...string) error {
	if slices.ContainsFunc(prefixes, func(prefix string) bool { return wire.IsULID(prefix, text) }) {
		return nil
	}
	return usageError{fmt.Errorf(`%s is not an ID; write "%s_" and its 26 capitals and digits`, what, strings.Join(prefixes, `_" or "`))}
}

func (c *cli) showContributor(a *node.MemoryAccount) {
	c.sayf("%s %s: %s%s", map[bool]string{true: "Steward", false: "Contributor"}[a.Steward], a.ID, a.DisplayName, map[bool]string{true: " (disabled)"}[a.Disabled])
	for _, t := range a.Credentials {
		c.sayf("  nsp_%s…  %s  since %s%s", t.TokenPrefix, strings.Join(t.Scopes, ", "), t.CreatedAt, map[bool]string{true: "  revoked"}[t.Revoked])
		for _, note := range []string{t.Label, t.Reason} {
			if note != "" {
				c.quoteText(note)
			}
		}
	}
	if a.Token != "" {
		c.sayf("Its token is shown only this once, and works only at this node:\n%s", a.Token)
	}
}

func (c *cli) sharedMemory() *cobra.Command {
	var a agent
	var author, target string
	sign := command("sign FILE", "Print a request for the shared memory, signed with your ledger key", 1, func(ctx context.Context, args []string) error {
		if err := memoryID("--author", author, "ctr"); err != nil {
			return err
		}
		text, err := readFilled(args[0])
		if err != nil {
			return err
		}
		body, err := wire.ParseObject([]byte(text))
		if err != nil {
			return failedCheck{fmt.Errorf("%s: %w", args[0], err)}
		}
		switch {
		case body.Has("base_revision_id"):
			err = memoryID("for a proposal, --target", target, "rec")
		case body.Has("body"):
			err = memoryID("for an annotation, --target", target, "rev")
		case target != "":
			err = usageError{fmt.Errorf(`%s is a new record, which has no --target; for a proposal, add "base_revision_id"`, args[0])}
		}
		if err != nil {
			return err
		}
		api, key, err := a.open()
		if err != nil {
			return err
		}
		signer, err := api.Agent(ctx, key, client.Stamp{})
		if err != nil {
			return err
		}
		sig := key.Sign(wire.Canonical(memory.Statement(signer.OperatorID(), author, target, body)))
		c.encode(json.RawMessage(wire.Canonical(body.With("signature", wire.Object{"operator": signer.OperatorID(), "sig": sig}))))
		return nil
	})
	a.flags(sign)
	sign.Flags().StringVar(&author, "author", "", "the `ID` of the contributor whose token will send it")
	sign.Flags().StringVar(&target, "target", "", "the `ID` of a proposal's record, or of an annotation's revision")
	return group("memory", "Sign what you send to the shared memory", require(sign, "author"))
}
