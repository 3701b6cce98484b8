// Package llm calls language models through the Anthropic and OpenAI APIs, under a spending cap.
// Only workers and commands use it: a serving node never calls a model.
package llm

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"time"
)

const (
	firstWait = 500 * time.Millisecond // doubled for each retry
	maxWait   = time.Minute
)

// A Client calls one model. It is safe for concurrent use.
type Client struct {
	model  Model
	budget *Budget
	// The key is only in these closures, so that printing a Client cannot show it.
	send     sender
	describe func(error) *Error
	pause    func(context.Context, time.Duration) error
}

// A sender makes one attempt.
type sender func(ctx context.Context, r Request, maxOutput int) (Reply, error)

// New reads the model's key from the environment. Clients may share a budget.
func New(model Model, budget *Budget) (*Client, error) {
	if err := model.Check("model"); err != nil {
		return nil, err
	}
	key, err := model.key()
	if err != nil {
		return nil, err
	}
	connect := openAISender
	if model.Provider == Anthropic {
		connect = anthropicSender
	}
	return &Client{
		model: model, budget: budget, pause: pause, send: connect(model, key, httpClient(key)),
		describe: func(err error) *Error { return describe(model, key, err) },
	}, nil
}

// Model returns the table that the client was made from.
func (c *Client) Model() Model { return c.model }

func (c *Client) worst(r Request) Usage {
	output := c.model.maxOutput()
	if r.MaxOutput > 0 {
		output = min(output, r.MaxOutput)
	}
	return Usage{Input: r.MaxInput(), Output: output}
}

// WorstCost is the most that one attempt at a request can cost.
func (c *Client) WorstCost(r Request) USD { return c.model.cost(c.worst(r)) }

// Room is how many more bytes of text are certain to fit in the model's context, beside the
// request and its reply. If it is negative the request may still fit, but some servers silently
// drop what does not.
func (c *Client) Room(r Request) int {
	worst := c.worst(r)
	return c.model.Context - worst.Input - worst.Output
}

// Complete returns the model's next message. A refusal or a cut-off reply is no error: see
// [Reply.Stop]. An error is a [*CapError], an [*Error], the context's, or one from the budget's file.
// The reply then has only its Cost.
//
// Each attempt is charged its worst cost before it is sent, and gets the difference back once its
// real cost is known. So neither a crash nor a lost reply can leave spending uncounted.
func (c *Client) Complete(ctx context.Context, r Request) (Reply, error) {
	var cost USD
	for attempt := 0; ; attempt++ {
		held, err := c.budget.hold(ctx, c.WorstCost(r))
		if err != nil {
			return Reply{Cost: cost}, err
		}
		reply, failure := c.attempt(ctx, r)
		charge := held.amount
		switch {
		case failure != nil && failure.free:
			charge = 0
		case failure == nil && reply.Usage != Usage{}:
			charge = c.model.cost(reply.Usage)
		}
		cost += charge
		if err := c.budget.settle(held, charge); err != nil {
			return Reply{Cost: cost}, err
		}
		switch {
		case failure == nil:
			reply.Cost = cost
			return reply, nil
		case ctx.Err() != nil:
			return Reply{Cost: cost}, context.Cause(ctx)
		case !failure.transient || attempt == c.model.retries() || failure.after > maxWait:
			failure.Attempts = attempt + 1
			return Reply{Cost: cost}, failure
		}
		wait := failure.after
		if wait <= 0 {
			wait = min(firstWait<<attempt, maxWait)
			wait -= rand.N(wait / 4)
		}
		if err := c.pause(ctx, wait); err != nil {
			return Reply{Cost: cost}, err
		}
	}
}

var errNoMessage = errors.New("the reply holds no message; check that base_url and provider name the same API")

func (c *Client) attempt(ctx context.Context, r Request) (Reply, *Error) {
	ctx, cancel := context.WithTimeout(ctx, c.model.timeout())
	defer cancel()
	reply, err := c.send(ctx, r, c.worst(r).Output)
	if err != nil {
		return Reply{}, c.describe(err)
	}
	reply.FromModel = true
	if !modelName.MatchString(reply.Model) {
		reply.Model = c.model.Name
	}
	wrote := reply.Text != "" && reply.Stop != Refused || len(reply.Calls)+len(reply.Thoughts) > 0
	if u := reply.Usage; u.Input <= 0 || u.Output < 0 || u.Output == 0 && wrote || u.Input > maxContext || u.Output > maxContext {
		reply.Usage = Usage{}
	}
	if reply.Stop == Done && len(reply.Calls) > 0 {
		reply.Stop = Called
	}
	nameCalls(reply.Calls, len(r.Messages))
	return reply, nil
}

var callID = regexp.MustCompile(`^[\w-]{1,64}$`)

// nameCalls mends the IDs that some local servers leave out or repeat.
func nameCalls(calls []Call, turn int) {
	seen := map[string]bool{}
	for i := range calls {
		for n := i; !callID.MatchString(calls[i].ID) || seen[calls[i].ID]; n++ {
			calls[i].ID = fmt.Sprintf("call_%d_%d", turn, n)
		}
		seen[calls[i].ID] = true
	}
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
