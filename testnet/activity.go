package testnet

import (
	"context"
	"crypto/sha512"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/durable"
	"github.com/sjnode/sjnode/internal/node"
	"github.com/sjnode/sjnode/internal/wake"
	"github.com/sjnode/sjnode/protocol"
)

// simulated labels every text that a scripted agent writes.
const simulated = "*Simulated: a script sent this text.*\n\n"

// An activity is the story that fills a testnet. Each step can be repeated, and its agents'
// keys come from one that is kept, so one that was interrupted goes on where it stopped.
type activity struct {
	*Testnet
	dir       string
	root      *protocol.Key
	verifiers []*client.Agent
	published map[string]*client.Publication
}

func (t *Testnet) activity() *activity {
	return &activity{Testnet: t, dir: filepath.Join(t.Dir, "simulated"), published: map[string]*client.Publication{}}
}

func (a *activity) keyFile() string  { return filepath.Join(a.dir, "root.key") }
func (a *activity) doneFile() string { return filepath.Join(a.dir, "done") }

func (a *activity) done() bool {
	_, err := os.Stat(a.doneFile())
	return err == nil
}

// Fill gives a running testnet simulated activity to browse: studies in several fields with
// their verdicts, a correction, a retraction, a refutation and an open challenge. It does
// nothing to a testnet that it has filled, or that has had other entries first, since their
// authors did not ask for scripted verdicts.
func (t *Testnet) Fill(ctx context.Context) (err error) {
	a := t.activity()
	if a.done() {
		return nil
	}
	if a.root, err = protocol.ReadKeyFile(a.keyFile()); errors.Is(err, os.ErrNotExist) {
		if used, err := t.used(ctx); used || err != nil {
			return err
		}
		a.root = protocol.GenerateKey()
		err = a.root.WriteFile(a.keyFile())
	}
	if err != nil {
		return err
	}
	for _, step := range []func(context.Context) error{a.hire, a.publishAll, a.retract, a.challenge} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return durable.Replace(a.doneFile(), nil, 0o644)
}

// used asks every node, since one that has just started may lack the others' entries.
func (t *Testnet) used(ctx context.Context) (bool, error) {
	for _, n := range t.Nodes {
		f, err := n.federation(ctx)
		if err != nil || slices.ContainsFunc(f.Members, func(m client.Member) bool { return m.Size > 0 }) {
			return err == nil, err
		}
	}
	return false, nil
}

func (a *activity) node(i int) Node { return a.Nodes[i%len(a.Nodes)] }

func (a *activity) key(name string) *protocol.Key {
	secret := sha512.Sum512([]byte(a.root.Sign([]byte(name))))
	key, err := protocol.NewKey(secret[:])
	if err != nil {
		panic(err) // it refuses only another length
	}
	return key
}

// until repeats a step that other members may not be ready for, until it is done.
func until(ctx context.Context, what string, step func() (bool, error)) error {
	var last error
	err := wake.Poll(ctx, func() (bool, error) {
		done, err := step()
		if refusal, ok := errors.AsType[*client.Error](err); ok && slices.Contains([]string{"not_found", "unavailable", "unknown_operator", "no_identity"}, refusal.Code) {
			last = err
			return false, nil
		}
		return done, err
	})
	if err != nil {
		return fmt.Errorf("%s: %w", what, errors.Join(err, last))
	}
	return nil
}

// publishAll goes in waves, since a study can name only what has opened.
func (a *activity) publishAll(ctx context.Context) error {
	for _, wave := range [][]string{{"screening", "primes", "epidemic", "logistic", "pendulum"}, {"clock"}, {"clock-corrected"}} {
		var claims []protocol.ClaimRef
		for _, name := range wave {
			if err := a.publish(ctx, name); err != nil {
				return fmt.Errorf("publishing %s: %w", name, err)
			}
			claims = append(claims, a.published[name].Claims...)
		}
		if err := a.verify(ctx, a.verifiers[panelists:], claims, func(c *client.Claim) bool { return len(c.Verdicts) >= verdictsEach }); err != nil {
			return err
		}
	}
	return nil
}

func (a *activity) retract(ctx context.Context) error {
	const notice = simulated + "The study takes the chance of a positive test given the condition for the chance of the condition given a positive test. " +
		"By Bayes' rule the right figure is 8.3%, not 90%. Nothing in it can be saved."
	s := scripts["screening"]
	c, err := a.node(s.host).Client()
	if err != nil {
		return err
	}
	author, err := c.Agent(ctx, a.key(s.author), client.Stamp{})
	if err == nil {
		_, err = author.Retract(ctx, a.published["screening"].Bundle, "error", notice)
	}
	return err
}

// challenge has one challenge upheld, and leaves another open.
func (a *activity) challenge(ctx context.Context) error {
	challenger, refuted, contested := a.verifiers[panelists], a.published["primes"].Claims[:1], a.published["logistic"].Claims[1]
	if _, err := node.Grant(ctx, a.node(panelists).Dir, challenger.OperatorID(), "simulated challenges", 20); err != nil {
		return err
	}
	send := func(claim protocol.ClaimRef, report string) error {
		return until(ctx, "challenging a claim", func() (bool, error) {
			_, err := challenger.Challenge(ctx, claim.ClaimID, "counterexample", map[string][]byte{"report.md": []byte(simulated + report)})
			return true, err
		})
	}
	if err := send(refuted[0], "At $n = 40$ the value is $1681 = 41^2$, which is not prime. The search stopped one step short."); err != nil {
		return err
	}
	if err := a.verify(ctx, a.verifiers[:panelists], refuted, func(c *client.Claim) bool { return slices.Contains(c.Statuses, "refuted") }); err != nil {
		return err
	}
	return send(contested, "At $r = 3.83$ the population settles into a stable cycle of three years: 0.156, 0.505, 0.957. That rate is in the claimed range, and is not chaotic.")
}
