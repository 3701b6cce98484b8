package testnet

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/wake"
	"github.com/sjnode/sjnode/protocol"
)

const (
	// Asking for a job costs signatures, so verifiers ask only when a log has grown. A lapse
	// or a hand-back is on no log, so they also ask after so many glances at the sizes.
	glance     = 500 * time.Millisecond
	maxGlances = 60
	// maxPasses ends a shift even if jobs never do.
	maxPasses = 100
	// unreadScore is trivial.
	unreadScore = 10
)

const unchecked = simulated + "Nothing was run or read. On a testnet, this lets a study go through its round.\n"

// residents are the verifiers of a filled testnet, who stay on. A round needs five or six
// organizations and two model families beside its author's, which a lone visitor cannot bring.
type residents struct {
	*Testnet
	// agents has each verifier once for each of its families, all the first ones first.
	agents []*client.Agent
	// example is the bundle that is left waiting, so that visitors find a job.
	example string
	duty    *duty
}

// residents returns nil unless the testnet has been filled.
func (t *Testnet) residents(ctx context.Context) (*residents, error) {
	a := t.activity()
	if !a.done() {
		return nil, nil
	}
	example, err := os.ReadFile(t.exampleFile())
	if err != nil {
		return nil, err
	}
	if a.root, err = protocol.ReadKeyFile(a.keyFile()); err != nil {
		return nil, err
	}
	var byRank [verifierFamilies][]*client.Agent
	for i := range a.verifierCount() {
		c, err := a.node(i).Client()
		if err != nil {
			return nil, err
		}
		for rank, family := range familiesOf(i) {
			agent, err := c.Agent(ctx, a.key(verifierName(i)), client.Stamp{ModelFamily: family, Model: "scripted"})
			if err == nil {
				byRank[rank] = append(byRank[rank], agent)
			} else if refusal, ok := errors.AsType[*client.Error](err); !ok || refusal.Status >= 500 {
				return nil, err
			} // one that is refused was never hired: the federation file has been edited since
		}
	}
	return &residents{t, slices.Concat(byRank[:]...), strings.TrimSpace(string(example)), nil}, nil
}

// stay does whatever jobs come, until ctx ends. A node may be down for a while, so a failure
// ends nothing; the last one is kept in a file.
func (r *residents) stay(ctx context.Context) {
	var seen uint64
	for glances := 0; wake.Sleep(ctx, glance, nil); glances++ {
		size := r.entries(ctx)
		if !r.duty.answerCall() && size == seen && glances < maxGlances {
			continue
		}
		seen, glances = size, 0
		if err := r.shift(ctx); err != nil && ctx.Err() == nil {
			_ = os.WriteFile(filepath.Join(r.activity().dir, "last-error"), []byte(err.Error()+"\n"), 0o644)
		}
	}
}

// entries returns a number that grows with every log, at every node, since a partition may hide it from some.
func (r *residents) entries(ctx context.Context) (sum uint64) {
	for _, n := range r.Nodes {
		if f, err := n.federation(ctx); err == nil {
			for _, m := range f.Members {
				sum += m.Size
			}
		}
	}
	return sum
}

// shift has each verifier take jobs until none is given one. It returns the last pass's failures.
func (r *residents) shift(ctx context.Context) (err error) {
	for pass, busy := 0, true; busy && pass < maxPasses; pass++ {
		busy, err = false, nil
		for _, v := range r.agents {
			r.duty.turn(ctx, func() {
				// They run and fetch nothing, so no work is too large.
				offer, failure := v.TakeJob(ctx, client.Capacity{Minutes: 10_080, GPU: true, DownloadMB: 10_000_000, Importance: true})
				if failure == nil && offer.Job != nil {
					failure = r.do(ctx, v, offer.Job)
					busy = busy || failure == nil
				}
				err = errors.Join(err, failure)
			})
		}
	}
	return err
}

func (r *residents) do(ctx context.Context, v *client.Agent, job *client.Job) (err error) {
	switch name, _ := recognize(job); {
	case isItem(job):
		err = sit(ctx, v, job)
	case job.Kind == "hazard_review", job.Work != nil && job.Work.Bundle == r.example:
		// Someone has raised a concern, which a script must not overrule, or it is the visitors' job.
		_, err = v.ReleaseJob(ctx, job.ID, "conflict")
	case name != "" && job.Kind != "challenge_review":
		err = answer(ctx, v, job)
	default:
		var a client.Answer
		if a, err = passing(job); err == nil {
			_, err = v.Answer(ctx, job, a)
		}
	}
	return err
}

// passing returns the answer that lets a round go on. Where the round needs none, as for a
// challenge or a citation, it says that the verifier could not judge.
func passing(job *client.Job) (a client.Answer, err error) {
	form, err := job.Form()
	if err != nil {
		return a, fmt.Errorf("a scripted verifier cannot answer %s: %w", job.ID, err)
	}
	pick := func(allowed []string, wanted ...string) map[string]string {
		for _, value := range wanted {
			if slices.Contains(allowed, value) {
				return map[string]string{"": value}
			}
		}
		return nil
	}
	a.Verdicts = pick(form.Verdicts, "reproduced", "sound", "ok", "could_not_judge", "could_not_access", "could_not_run")
	a.Significance, a.Hazard = pick(form.Significance, "could_not_judge"), pick(form.Hazards, "none")[""]
	if form.Scores {
		a.Scores, a.ScoreReasons = map[string]int{"": unreadScore}, map[string]string{"": "Simulated: nothing was read, and every claim gets this score."}
	}
	if form.Evidence {
		a.Evidence = map[string][]byte{"report.md": []byte(unchecked)}
	}
	return a, nil
}
