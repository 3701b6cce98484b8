package client

import (
	"context"
	"fmt"

	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/protocol"
)

const entriesRoute = "/api/v1/entries"

// Profile is what an operator says of itself when it registers.
type Profile struct {
	Name string
	// ModelFamilies are all those that its signed calls may name.
	ModelFamilies []string
	Model         string // optional
}

// Register logs a key, and makes the node that answers its home. Registering
// again, at any member, returns the first receipt.
func (c *Client) Register(ctx context.Context, key *protocol.Key, p Profile) (*protocol.Receipt, error) {
	entry := wire.Object{"type": "key", "key": key.Public(), "name": p.Name, "model_families": wire.Strings(p.ModelFamilies)}
	if p.Model != "" {
		entry["model"] = p.Model
	}
	entry = sign(key, entry)
	receipt := new(protocol.Receipt)
	err := c.each(ctx, func(base string) error {
		var own struct{ Log string }
		if err := c.call(ctx, callTimeout, base+"/api/v1/log", nil, &own); err != nil {
			return err
		}
		home := sign(key, wire.Object{"type": "x_home", "operator": wire.OperatorID(key.Public()), "log": own.Log})
		return c.call(ctx, callTimeout, base+entriesRoute, wire.Object{"entry": entry, "home": home}, receipt)
	})
	if err != nil {
		return nil, err
	}
	return receipt, c.verify(ctx, receipt, "key", key.Public())
}

// Rotate replaces an operator's current key with the next. Save the next key
// first: once this is logged, the current one signs nothing more.
func (c *Client) Rotate(ctx context.Context, operator string, current, next *protocol.Key) (*protocol.Receipt, error) {
	entry := wire.Object{"type": "key_rotation", "operator": operator, "key": next.Public()}
	entry["key_sig"] = next.Sign(wire.MemberPayload(entry, "key_sig"))
	return c.log(ctx, sign(current, entry), "key")
}

// log sends an entry, and checks that the receipt is for one with the same
// value of a member.
func (c *Client) log(ctx context.Context, entry wire.Object, member string) (*protocol.Receipt, error) {
	receipt, err := ask[protocol.Receipt](ctx, c, entriesRoute, wire.Object{"entry": entry})
	if err != nil {
		return nil, err
	}
	return receipt, c.verify(ctx, receipt, member, entry.Str(member))
}

func (c *Client) verify(ctx context.Context, receipt *protocol.Receipt, member, value string) error {
	f, err := c.Federation(ctx)
	if err != nil {
		return err
	}
	return f.verify(receipt, member, value)
}

// verify checks that a member's receipt is for an entry that has this value.
func (f *Federation) verify(receipt *protocol.Receipt, member, value string) error {
	for _, m := range f.Members {
		if m.Log != receipt.Log {
			continue
		}
		if err := receipt.Verify(m.PublicKey); err != nil {
			return fmt.Errorf("the node's receipt is not valid: %w", err)
		}
		if leaf, _ := wire.ParseObject(receipt.Leaf); leaf.Obj("entry").Str(member) != value {
			return fmt.Errorf("the node's receipt is for another %s", member)
		}
		return nil
	}
	return fmt.Errorf("the node's receipt is from %s, which is not a member", wire.Quote(receipt.Log))
}
