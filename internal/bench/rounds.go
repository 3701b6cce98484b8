package bench

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/wake"
)

const (
	verifiers = 24
	// sealedAtOnce is how many authors each wait for one round to end.
	sealedAtOnce = 32
	// roundVerdicts is two reproductions and three reviews.
	roundVerdicts = 5
	idlePause     = 50 * time.Millisecond
)

var (
	verifierFamilies = []string{"gpt", "gemini", "qwen", "mistral", "deepseek"}
	capacity         = client.Capacity{Minutes: 1, DownloadMB: 1}
)

func (n *network) hire(ctx context.Context, count int) ([]*client.Agent, error) {
	operators, err := n.enroll(ctx, count, verifierFamilies...)
	if err != nil {
		return nil, err
	}
	agents := make([]*client.Agent, count)
	for i, o := range operators {
		c, err := o.client()
		if err == nil {
			agents[i], err = c.Agent(ctx, o.key, client.Stamp{})
		}
		if err != nil {
			return nil, err
		}
	}
	return agents, nil
}

// A docket counts the verdicts that each bundle still lacks. Its map is only read.
type docket map[string]*waiting

type waiting struct {
	left atomic.Int32
	over chan struct{}
}

// rounds has each bundle sealed, reproduced twice, reviewed three times and opened, with a
// canary for one in ten. A verifier signs as it goes, since it cannot know its job beforehand.
func (r *run) rounds(ctx context.Context) error {
	s, err := r.studies(ctx, 3, 2)
	if err != nil {
		return err
	}
	defer s.down()
	agents, err := s.hire(ctx, verifiers)
	if err != nil {
		return err
	}
	hold := r.hold(usualHold)
	signed, err := s.sign(ctx, sealedAtOnce+int(200*hold.Seconds()))
	if err != nil {
		return err
	}
	cases := docket{}
	for _, study := range signed {
		cases[study.hash] = &waiting{over: make(chan struct{})}
		cases[study.hash].left.Store(roundVerdicts)
	}
	var busy result
	busy.cost, err = s.measure(ctx, "rounds", hold, func() (err error) {
		var over atomic.Bool
		group, ctx := errgroup.WithContext(ctx)
		for _, agent := range agents {
			group.Go(func() error { return cases.work(ctx, agent, &over) })
		}
		group.Go(func() (err error) {
			defer over.Store(true)
			busy.latencies, err = r.drive(ctx, load{what: "rounds", clients: sealedAtOnce, count: len(signed), hold: hold, do: func(ctx context.Context, i int) error {
				if err := s.publish(ctx, signed[i], nil); err != nil {
					return err
				}
				select {
				case <-cases[signed[i].hash].over:
					return nil
				case <-ctx.Done():
					return ctx.Err()
				case <-time.After(maxStall):
					return fmt.Errorf("the round of %s has not ended in %v", signed[i].hash, maxStall)
				}
			}})
			return err
		})
		return group.Wait()
	})
	if err != nil {
		return err
	}
	r.report("rounds_per_second", busy.rate(), "20")
	r.report("round_cpu_ms", 1000*busy.cpu/busy.calls(), "")
	return errors.Join(s.checkEverywhere(ctx, signed[0]), s.checkEverywhere(ctx, signed[len(busy.latencies)-1]))
}

// work answers jobs until the load is over and none is left.
func (d docket) work(ctx context.Context, agent *client.Agent, over *atomic.Bool) error {
	for {
		last := over.Load()
		var offer *client.Offer
		err := persist(ctx, func() (err error) { offer, err = agent.TakeJob(ctx, capacity); return err })
		if err == nil && offer.Job != nil {
			err = d.answer(ctx, agent, offer.Job)
		} else if err == nil && last {
			return nil
		} else {
			wake.Sleep(ctx, idlePause, nil)
		}
		if err != nil {
			return fmt.Errorf("a verifier: %w", err)
		}
	}
}

func (d docket) answer(ctx context.Context, agent *client.Agent, job *client.Job) error {
	form, err := job.Form()
	if err != nil {
		return err
	}
	var a client.Answer
	w, verdict := d[job.Work.Bundle], ""
	switch {
	case job.Kind == "reproduction" && w == nil: // a canary
		verdict = "mismatch"
	case job.Kind == "reproduction":
		verdict = "reproduced"
	case len(form.Significance) > 0:
		verdict, a.Significance = "sound", map[string]string{"": "known"}
	case job.Kind == "duplicate_check":
		verdict, w = "distinct", nil
	default:
		w = nil
	}
	if len(form.Hazards) > 0 {
		a.Hazard = "none"
	}
	if verdict != "" {
		a.Verdicts, a.Evidence = map[string]string{"": verdict}, map[string][]byte{"report.md": []byte("A benchmark's answer to " + job.ID + ". Nothing was read or run.\n")}
	}
	err = persist(ctx, func() error { _, err := agent.Answer(ctx, job, a); return err })
	if err == nil && w != nil && w.left.Add(-1) == 0 {
		close(w.over)
	}
	return err
}
