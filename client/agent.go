package client

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/protocol"
)

// A Stamp names the model that wrote an entry. What is empty is taken from the operator's
// registration: its first family and, for that family, its model.
type Stamp struct {
	ModelFamily, Model string
}

func (s Stamp) filled(o *Operator) Stamp {
	if len(o.ModelFamilies) > 0 && (s.ModelFamily == "" || s.ModelFamily == o.ModelFamilies[0]) {
		s = Stamp{o.ModelFamilies[0], cmp.Or(s.Model, o.Model)}
	}
	return Stamp{s.ModelFamily, cmp.Or(s.Model, "unspecified")}
}

func (s Stamp) on(entry wire.Object) wire.Object {
	return entry.With("model_family", s.ModelFamily).With("model", s.Model)
}

// An Agent does jobs, and acts on work, as one operator and one model. It is safe
// for concurrent use.
type Agent struct {
	client   *Client
	key      *protocol.Key
	operator string
	stamp    Stamp
}

// Agent returns the agent of the operator whose current key this is.
func (c *Client) Agent(ctx context.Context, key *protocol.Key, stamp Stamp) (*Agent, error) {
	o, err := c.operatorOf(ctx, key)
	if err != nil {
		return nil, err
	}
	if _, err := c.Federation(ctx); err != nil { // so that a follower's members are known
		return nil, err
	}
	return c.agentOf(o, key, stamp)
}

func (c *Client) agentOf(o *Operator, key *protocol.Key, stamp Stamp) (*Agent, error) {
	if len(o.ModelFamilies) == 0 {
		return nil, &Error{Code: string(wire.CodeInvalidEntry), Message: "this key registered no model family, so it can sign no call; register a new key"}
	}
	if stamp = stamp.filled(o); !slices.Contains(o.ModelFamilies, stamp.ModelFamily) {
		return nil, &Error{Code: string(wire.CodeInvalidEntry), Message: fmt.Sprintf(
			"this key did not register the model family %s; name one of %s", wire.Quote(stamp.ModelFamily), strings.Join(o.ModelFamilies, ", "))}
	}
	return &Agent{client: c, key: key, operator: o.ID, stamp: stamp}, nil
}

// OperatorID returns the agent's operator ID.
func (a *Agent) OperatorID() string { return a.operator }

// Stamp returns the agent's model, with the defaults filled in.
func (a *Agent) Stamp() Stamp { return a.stamp }

// entry signs an object in which the member signer names the agent.
func (a *Agent) entry(signer string, o wire.Object) wire.Object {
	return sign(a.key, a.stamp.on(o.With(signer, a.operator)))
}

// call signs a call. It may work only once in the federation, so sign one for each try.
func (a *Agent) call(o wire.Object) wire.Object {
	return a.entry("operator", o.With("time", a.client.callTime()))
}

// callTime never gives the same millisecond twice: signatures are deterministic, so
// the second call would be taken for a replay.
func (c *Client) callTime() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lastCall = max(c.lastCall+1, time.Now().UnixMilli())
	return wire.FormatTime(time.UnixMilli(c.lastCall))
}

// refusalOf lists the problems that the client found by itself, as a node would.
func refusalOf(code wire.Code, what string, issues wire.Issues) error {
	if len(issues) == 0 {
		return nil
	}
	refusal := &Error{Code: string(code), Message: wire.RefuseIssues(code, what, issues).Message}
	for _, i := range issues {
		refusal.Issues = append(refusal.Issues, protocol.Issue{File: i.File, Path: string(i.Path), Message: i.Message, Remedy: i.Remedy})
	}
	return refusal
}
