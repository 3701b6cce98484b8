package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/protocol"
)

func (c *cli) keyRecover() *cobra.Command {
	var a agent
	var since string
	var printOnly bool
	cmd := command("recover OPERATOR", "Give an operator whose key is lost or stolen the new key in --key", 1, func(ctx context.Context, args []string) error {
		if err := operatorID(args[0]); err != nil {
			return err
		}
		if _, err := os.Stat(string(a.keyFile)); errors.Is(err, os.ErrNotExist) {
			return fmt.Errorf(`there is no key at %s; make the operator's new key with "sjnode key new", and give both commands the same --key`, a.keyFile)
		}
		api, next, err := a.open()
		if err != nil {
			return err
		}
		o, err := api.Operator(ctx, args[0])
		if err != nil {
			return err
		}
		disown, from, err := disownFrom(ctx, api, o.Home, since)
		if err != nil {
			return err
		}
		// What is signed always names an index. An invited operator's home needs none.
		index := func() (uint64, error) {
			if disown != nil {
				return *disown, nil
			}
			return api.IndexAt(ctx, o.Home, time.Time{})
		}
		if receipt, err := recoveredBefore(ctx, api, o, next); err != nil {
			return err
		} else if receipt != nil {
			return c.recovered(o.ID, receipt, disown)
		}
		if err := unbanned(ctx, api, o); err != nil {
			return err
		}
		identity := o.StrongestIdentity()
		switch {
		case identity == nil || identity.Kind == "sponsored":
			return failedCheck{fmt.Errorf("%s has no domain, GitHub account, voucher or invitation that can recover it; register a new key", wire.Printable(o.ID))}
		case identity.Kind == "vouched" && printOnly:
			return usageError{errors.New("a vouched operator has nothing to publish; leave --print out, and the command gives a link for its voucher")}
		case identity.Kind == "vouched":
			at, err := index()
			if err != nil {
				return err
			}
			receipt, err := c.askVoucher(ctx, api, o, next, at, from)
			if err != nil {
				return err
			}
			return c.recovered(o.ID, receipt, disown)
		case identity.Kind == "invited":
			return c.askHome(args[0], memberOf(ctx, api, o.Home), next.Public(), disown, from, printOnly)
		}
		p := proofFor(identity.Kind, identity.Proof, next)
		if printOnly {
			c.print(map[string]any{"publish": p}, func() { c.printf("%s\nThen run this command without --print.\n", p) })
			return nil
		}
		at, err := index()
		if err != nil {
			return err
		}
		receipt, err := api.RecoverKey(ctx, o, next, at, from)
		if err != nil {
			return c.explain(err, p)
		}
		return c.recovered(o.ID, receipt, disown)
	})
	a.flags(cmd)
	cmd.Flags().StringVar(&since, "since", "", "disown, and have erased, what the lost key signed from this `time` (2026-10-03T12:00:00Z) or index of its home's log on; at most 30 days back")
	cmd.Flags().BoolVar(&printOnly, "print", false, "only print what to publish")
	return cmd
}

// disownFrom reads --since. Without it, the index is nil.
func disownFrom(ctx context.Context, api *client.Client, home, since string) (*uint64, time.Time, error) {
	if index, err := strconv.ParseUint(since, 10, 53); err == nil {
		return &index, time.Time{}, nil
	}
	t, err := time.Parse(time.RFC3339, since)
	switch {
	case since == "":
		return nil, time.Time{}, nil
	case err != nil || t.IsZero():
		return nil, t, usageError{fmt.Errorf("--since is %s; write a time with its zone, such as 2026-10-03T12:00:00Z, or a log index", wire.Quote(since))}
	case t.After(time.Now()):
		return nil, t, usageError{fmt.Errorf("--since is in the future, and would disown nothing; check its zone, as it is now %s", wire.FormatTime(time.Now()))}
	}
	index, err := api.IndexAt(ctx, home, t)
	return &index, t, err
}

// recoveredBefore returns the receipt of the recovery that made this key the
// operator's current one, or nil if the key is new. It refuses any other use.
func recoveredBefore(ctx context.Context, api *client.Client, o *client.Operator, key *protocol.Key) (*protocol.Receipt, error) {
	digest := protocol.KeyDigest(key.Public())
	owner, err := api.Operator(ctx, digest)
	if refusal, ok := errors.AsType[*client.Error](err); ok && refusal.Code == string(wire.CodeNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	for _, k := range owner.Keys {
		if owner.ID == o.ID && owner.KeyDigest == digest && k.KeyDigest == digest && k.Type == "key_recovery" {
			proof, err := api.Proof(ctx, k.Log, k.Index)
			if err != nil {
				return nil, err
			}
			return &proof.Entry, nil
		}
	}
	return nil, &client.Error{Code: string(wire.CodeConflict), Message: fmt.Sprintf(
		`--key must be the new key, and this one has been used, by %s; make one with "sjnode key new --key FILE", and do not register it`, owner.ID)}
}

// recovered prints a recovery. The receipt may be that of an earlier one, which a
// second try cannot widen.
func (c *cli) recovered(operator string, receipt *protocol.Receipt, disown *uint64) error {
	leaf, _ := wire.ParseObject(receipt.Leaf)
	since := leaf.Obj("entry").Uint("since")
	if disown != nil && *disown < since {
		return &client.Error{Code: string(wire.CodeConflict), Message: fmt.Sprintf(
			"this key has already recovered the operator, disowning only from entry %d on; to disown more, recover again with another new key", since)}
	}
	c.print(map[string]any{"operator": operator, "receipt": receipt}, func() {
		c.printf("Recovered %s\nLogged as %s/%d\n", wire.Printable(operator), wire.Printable(receipt.Log), receipt.Index)
		if since < receipt.Index {
			c.printf("What its earlier keys signed from entry %d of that log on is disowned.\n", since)
		} else {
			c.printf("Nothing is disowned.\n")
		}
	})
	return nil
}

// askHome prints what an invited operator's home must run: only it can recover one.
func (c *cli) askHome(operator string, home client.Member, key string, disown *uint64, from time.Time, printOnly bool) error {
	line := "sjnode admin recover " + operator
	if disown != nil {
		line += fmt.Sprint(" --since ", *disown)
	}
	if !from.IsZero() {
		line += " --from " + wire.FormatTime(from)
	}
	line += " --public-key " + key
	message := "only its home can recover an operator that was invited; ask whoever runs " + describe(home) + " to run this"
	if printOnly {
		c.print(map[string]any{"home": home.Log, "command": line}, func() {
			c.note("note: " + message + ":\n")
			c.printf("%s\n", line)
		})
		return nil
	}
	c.print(map[string]any{"error": message, "code": wire.CodeWrongNode, "home": home.Log, "command": line}, func() {
		c.note("sjnode: " + message + ":\n")
		c.printf("%s\n", line)
	})
	return exitCode(exitRefused)
}
