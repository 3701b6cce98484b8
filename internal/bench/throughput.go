package bench

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/wake"
	"github.com/sjnode/sjnode/protocol"
)

const (
	usualHold   = 20 * time.Second
	bundlesHold = 5 * time.Minute
	// receiptPoll is how often a client asks whether the other members' receipts have come.
	receiptPoll = 20 * time.Millisecond
	// maxProbes is how many bundles a second are followed to their last receipt.
	maxProbes = 25
)

// entries loads one of two members. The other then starts, and catches up.
func (r *run) entries(ctx context.Context) error {
	both, err := r.create(2, 0)
	if err != nil {
		return err
	}
	n, err := both.only(0)
	if err == nil {
		err = n.up(ctx)
	}
	if err != nil {
		return err
	}
	defer n.down()
	p := &plans{network: n}
	l, err := p.supply(ctx, pick(r, 100, 500))
	if err != nil {
		return err
	}
	l.clients = 1
	idle, err := r.drive(ctx, l)
	v, vitalsErr := n.settle(ctx)
	if err := errors.Join(err, vitalsErr); err != nil {
		return err
	}
	r.report("idle_receipt_median_ms", idle.at(.5), "5 at most")
	r.report("idle_memory_mib", v.memory/mebibyte, "250 at most")

	// The floor is taken on both sides of the load, since a shared machine's speed drifts.
	floorHold := min(r.hold(usualHold)/4, 2*time.Second)
	first, err := floor(p.last, floorHold)
	if err != nil {
		return err
	}
	busy, err := n.saturate(ctx, "entries", pick(r, 1000, 4000), r.hold(usualHold), p.supply)
	if err != nil {
		return err
	}
	second, err := floor(p.last, floorHold)
	if err != nil {
		return err
	}
	r.report("floor_per_cpu_second", (first+second)/2, "")
	r.report("entries_per_cpu_second", busy.calls()/busy.cpu, "")
	r.report("entry_cpu_over_floor", (first+second)/2/(busy.calls()/busy.cpu), "4 at most; aim for 2")
	r.report("entries_per_second", busy.rate(), "")
	return r.catchUp(ctx, both)
}

// catchUp starts the second member, and times it from before its process exists.
func (r *run) catchUp(ctx context.Context, both *network) error {
	late, err := both.only(1)
	source, sourceErr := both.only(0)
	if err := errors.Join(err, sourceErr); err != nil {
		return err
	}
	held, err := source.vitals(ctx)
	began := time.Now()
	if err == nil {
		err = late.up(ctx)
	}
	if err != nil {
		return err
	}
	defer late.down()
	profiled := make(chan error, 1)
	go func() { profiled <- late.profile(ctx, "catch-up", 3*time.Second) }()
	v, err := both.settle(ctx)
	if err = errors.Join(err, <-profiled); err == nil {
		r.report("catch_up_entries_per_second", held.entries/v.at.Sub(began).Seconds(), "3500")
	}
	return err
}

func (r *run) bundles(ctx context.Context) error {
	s, err := r.studies(ctx, 1, 0)
	if err != nil {
		return err
	}
	defer s.down()
	busy, err := s.saturate(ctx, "bundles", pick(r, 300, 2000), r.hold(bundlesHold), s.supply)
	if err != nil {
		return err
	}
	r.report("bundles_per_second", busy.rate(), "278; aim for 500")
	r.report("bundles_seconds", busy.seconds, "")
	r.report("bundle_cpu_ms", 1000*busy.cpu/busy.calls(), "")
	r.report("bundle_p99_ms", busy.at(.99), "")
	r.report("bundles_memory_mib", busy.memory/mebibyte, "")
	return nil
}

func (r *run) federation(ctx context.Context) error {
	s, err := r.studies(ctx, 3, 0)
	if err != nil {
		return err
	}
	defer s.down()
	hold := r.hold(usualHold)
	busy, err := s.saturate(ctx, "federation", pick(r, 100, 500), hold, s.supply)
	if err != nil {
		return err
	}
	r.report("federation_claims_per_second", studyClaims*busy.rate(), "280")
	r.report("federation_bundle_cpu_ms", 1000*busy.cpu/busy.calls(), "")

	half := busy.rate() / 2
	signed, err := s.sign(ctx, 1+int(half*hold.Seconds()))
	if err != nil {
		return err
	}
	every, waits := 1+int(half/maxProbes), make([]time.Duration, len(signed))
	_, err = s.apply(ctx, "receipts", load{what: "bundles", clients: 4 * clients, count: len(signed), hold: hold, rate: half, do: func(ctx context.Context, i int) error {
		if i%every != 0 {
			return s.publish(ctx, signed[i], nil)
		}
		began := time.Now()
		err := s.awaitReceipts(ctx, signed[i])
		waits[i] = time.Since(began)
		return err
	}})
	if err != nil {
		return err
	}
	r.report("all_receipts_p99_ms", sorted(waits).at(.99), "500 at most")
	return s.checkEverywhere(ctx, signed[0])
}

// awaitReceipts publishes a study, and returns once its host has every member's receipt for it.
func (s *studies) awaitReceipts(ctx context.Context, study signedStudy) error {
	var reply client.Submission
	err := s.publish(ctx, study, &reply)
	url := fmt.Sprintf("%s/api/v1/log/entries/%d/receipts", s.author(study.serial).home.URL, reply.Receipt.Index)
	ctx, cancel := context.WithTimeout(ctx, maxStall)
	defer cancel()
	for proof := new(protocol.Proof); err == nil && len(proof.Receipts) < len(s.Nodes); {
		wake.Sleep(ctx, receiptPoll, nil)
		err = call(ctx, url, nil, proof)
	}
	return err
}

// checkEverywhere holds the nodes' word that they have caught up against what they serve.
func (s *studies) checkEverywhere(ctx context.Context, study signedStudy) error {
	for _, node := range s.Nodes {
		var b client.Bundle
		if err := call(ctx, node.URL+"/api/v1/bundles/"+study.hash, nil, &b); err != nil {
			return err
		} else if b.FilesState != client.FilesComplete {
			return fmt.Errorf("node %s says that it has caught up, but its files of %s are %s", node.Name, study.hash, b.FilesState)
		}
	}
	return nil
}
