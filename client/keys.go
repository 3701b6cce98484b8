package client

import (
	"context"
	"fmt"
	"strings"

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
	// Home is the name or log ID of the member that is to decide its keys and
	// identities. By default it is the node that answers.
	Home string
}

// Register logs a key at its home. Registering again, at any member, returns the
// first receipt.
func (c *Client) Register(ctx context.Context, key *protocol.Key, p Profile) (*protocol.Receipt, error) {
	entry := wire.Object{"type": "key", "key": key.Public(), "name": p.Name, "model_families": wire.Strings(p.ModelFamilies)}
	if p.Model != "" {
		entry["model"] = p.Model
	}
	f, err := c.Federation(ctx)
	if err != nil {
		return nil, err
	}
	log, err := f.home(p.Home)
	if err != nil {
		return nil, err
	}
	home := wire.Object{"type": "x_home", "operator": wire.OperatorID(key.Public()), "log": log}
	receipt, err := ask[protocol.Receipt](ctx, c, entriesRoute, wire.Object{"entry": sign(key, entry), "home": sign(key, home)})
	if err != nil {
		return nil, err
	}
	return receipt, f.verify(receipt, "key", key.Public())
}

// home returns the log of the chosen member, or else of the node that answered,
// or else, as that is a follower, of a member that it can reach.
func (f *Federation) home(choice string) (log string, err error) {
	var names []string
	for _, m := range f.Members {
		switch {
		case !m.takesWork():
			continue
		case choice == m.Name || choice == m.Log || choice == "" && m.Self:
			return m.Log, nil
		case choice == "" && log == "" && m.State == "ok":
			log = m.Log
		}
		names = append(names, m.Name)
	}
	switch {
	case len(names) == 0:
		err = f.noWriter()
	case log == "" && choice == "":
		err = fmt.Errorf("this node can reach no member; name one as the home: %s", wire.Printable(strings.Join(names, ", ")))
	case log == "":
		err = fmt.Errorf("no member %s can be a home; choose one of: %s", wire.Quote(choice), wire.Printable(strings.Join(names, ", ")))
	}
	return log, err
}

// noWriter is the refusal of a node that knows no member to send work to.
func (f *Federation) noWriter() error {
	message := "this node lists no member that takes work through it; use a member of a running federation"
	for _, m := range f.Members {
		if m.Followed {
			message = fmt.Sprintf("this node only copies %s, and takes no work for it; send yours to %s", m.Name, m.URL)
		}
	}
	return &Error{Code: string(wire.CodeReadOnly), Message: message}
}

// url returns the address of a member's API, or "".
func (f *Federation) url(log string) (base string) {
	for _, m := range f.Members {
		if m.Log == log {
			base, _ = wire.NodeURL(m.URL)
		}
	}
	return base
}

func (m Member) takesWork() bool { return !m.Followed && m.State != "retired" && m.State != "stopped" }

// RotateKey replaces an operator's current key with the next. Save the next key
// first: once this is logged, the current one signs nothing more.
func (c *Client) RotateKey(ctx context.Context, operator string, current, next *protocol.Key) (*protocol.Receipt, error) {
	entry := wire.Object{"type": "key_rotation", "operator": operator, "key": next.Public()}
	entry["key_sig"] = next.Sign(wire.MemberPayload(entry, "key_sig"))
	return c.log(ctx, "", wire.Object{"entry": sign(current, entry)}, "key")
}

// log sends an entry to its operator's home, which may be "" if it is not known,
// and checks that the receipt is for one with the same value of a member.
func (c *Client) log(ctx context.Context, home string, body wire.Object, member string) (*protocol.Receipt, error) {
	f, err := c.Federation(ctx) // first, so that a follower's members are known
	if err != nil {
		return nil, err
	}
	receipt, err := askUntil[protocol.Receipt](ctx, c, f.url(home), entriesRoute, body)
	if err != nil {
		return nil, err
	}
	return receipt, f.verify(receipt, member, body.Obj("entry").Str(member))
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
