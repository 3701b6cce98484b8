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

// Model is what an agent runs on. All that it signs names one.
type Model struct {
	// Family is one that the key registered, by default the first.
	Family string `json:"model_family"`
	// Name is the model's ID. By default it is the one that the key registered, if
	// the family is the first, and otherwise "unspecified".
	Name string `json:"model"`
}

// An Agent does jobs, and acts on work, as one operator and one model. It is safe
// for concurrent use.
type Agent struct {
	client   *Client
	key      *protocol.Key
	operator string
	model    Model
}

// Agent returns the agent of the operator whose current key this is.
func (c *Client) Agent(ctx context.Context, key *protocol.Key, model Model) (*Agent, error) {
	o, err := c.operatorOf(ctx, key)
	if err != nil {
		return nil, err
	}
	if _, err := c.Federation(ctx); err != nil { // so that a follower's members are known
		return nil, err
	}
	return c.agentOf(o, key, model)
}

func (c *Client) agentOf(o *Operator, key *protocol.Key, model Model) (*Agent, error) {
	if len(o.ModelFamilies) == 0 {
		return nil, &Error{Code: string(wire.CodeInvalidEntry), Message: "this key registered no model family, so it can sign no call; register a new key"}
	}
	model.Family = cmp.Or(model.Family, o.ModelFamilies[0])
	if !slices.Contains(o.ModelFamilies, model.Family) {
		return nil, &Error{Code: string(wire.CodeInvalidEntry), Message: fmt.Sprintf(
			"this key did not register the model family %s; name one of %s", wire.Quote(model.Family), strings.Join(o.ModelFamilies, ", "))}
	}
	if model.Family == o.ModelFamilies[0] {
		model.Name = cmp.Or(model.Name, o.Model)
	}
	model.Name = cmp.Or(model.Name, "unspecified")
	return &Agent{client: c, key: key, operator: o.ID, model: model}, nil
}

// Operator returns the agent's operator ID.
func (a *Agent) Operator() string { return a.operator }

// Model returns the agent's model, with the defaults filled in.
func (a *Agent) Model() Model { return a.model }

// entry signs an object in which the member signer names the agent.
func (a *Agent) entry(signer string, o wire.Object) wire.Object {
	return sign(a.key, o.With(signer, a.operator).With("model_family", a.model.Family).With("model", a.model.Name))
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
