package testnet

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/sjnode/sjnode/internal/live"
	"github.com/sjnode/sjnode/internal/local"
)

const (
	// controlDir has the socket. It is not the testnet's own, or that would pass for a node's.
	controlDir = "control"
	// controlTimeout bounds one control. Its caller waits for longer, since another may be under way.
	controlTimeout = 2 * time.Minute
)

// An order is what a control sends. Each reads the members that it needs.
type order struct {
	Node   string        `json:"node,omitempty"`
	Sides  [][]string    `json:"sides,omitempty"`
	By     time.Duration `json:"by,omitempty"`
	Domain string        `json:"domain,omitempty"`
	Values []string      `json:"values,omitempty"`
}

// Status describes a testnet that is up. The other controls need that too. Each returns once
// its effect holds, with the status at that moment.
func (t *Testnet) Status(ctx context.Context) (*Status, error) {
	return t.control(ctx, "status", order{})
}

// Partition cuts every link between the sides, in place of any earlier partition. The nodes
// that no side names form one more. Agents still reach every node.
func (t *Testnet) Partition(ctx context.Context, sides ...[]string) (*Status, error) {
	return t.control(ctx, "partition", order{Sides: sides})
}

// Heal ends the partition, if there is one, and has the nodes catch up with each other.
func (t *Testnet) Heal(ctx context.Context) (*Status, error) { return t.control(ctx, "heal", order{}) }

// Kill ends a node's process with SIGKILL.
func (t *Testnet) Kill(ctx context.Context, name string) (*Status, error) {
	return t.control(ctx, "kill", order{Node: name})
}

// Restart stops a node in good order if it is running, starts it, and has it catch up.
func (t *Testnet) Restart(ctx context.Context, name string) (*Status, error) {
	return t.control(ctx, "restart", order{Node: name})
}

// Advance moves every node's clock forward for good, by a second or more and by 3,650 days in all,
// and has the running ones do what falls due. Agents go on signing by the machine's clock.
func (t *Testnet) Advance(ctx context.Context, by time.Duration) (*Status, error) {
	return t.control(ctx, "advance", order{By: by})
}

// SetDNS replaces the TXT records that prove a domain. A value is a record's text, or else a key
// digest or the ID of a registered operator, which stands for the text that proves that key.
func (t *Testnet) SetDNS(ctx context.Context, domain string, values ...string) (*Status, error) {
	return t.control(ctx, "set-dns", order{Domain: domain, Values: values})
}

// RemoveDNS removes a domain's records. Identities that they have proved stand.
func (t *Testnet) RemoveDNS(ctx context.Context, domain string) (*Status, error) {
	return t.control(ctx, "remove-dns", order{Domain: domain})
}

// PauseVerifiers has the scripted verifiers finish the job in hand, and leave all others to outside agents.
func (t *Testnet) PauseVerifiers(ctx context.Context) (*Status, error) {
	return t.control(ctx, "pause", order{})
}

// ResumeVerifiers lets the scripted verifiers take jobs again.
func (t *Testnet) ResumeVerifiers(ctx context.Context) (*Status, error) {
	return t.control(ctx, "resume", order{})
}

func (t *Testnet) control(ctx context.Context, name string, o order) (*Status, error) {
	ctx, cancel := context.WithTimeout(ctx, 3*controlTimeout)
	defer cancel()
	status, err := live.Call[Status](ctx, filepath.Join(t.Dir, controlDir), "/"+name, o)
	switch absent := errors.As(err, new(local.Absent)); {
	case absent && local.Denied(filepath.Join(t.Dir, controlDir)):
		return nil, fmt.Errorf("the testnet in %s is another user's; run this as that user", t.Dir)
	case absent:
		return nil, fmt.Errorf("the testnet in %s is not up, or is still starting; start it with: sjnode testnet up --dir %s", t.Dir, local.Word(t.Dir))
	case err != nil && ctx.Err() != nil:
		return nil, fmt.Errorf(`gave up waiting for the testnet, which may still do it; see "sjnode testnet status": %w`, context.Cause(ctx))
	}
	return status, err
}
