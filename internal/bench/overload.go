package bench

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/protocol"
)

// crowd is how many clients an overloaded node has.
const crowd = 2000

// overload has a crowd send bundles and wait as they are told to. The node is killed while they
// do, and must then show everything that it gave a receipt for.
func (r *run) overload(ctx context.Context) error {
	s, err := r.studies(ctx, 1, 0)
	if err != nil {
		return err
	}
	defer s.down()
	hold := r.hold(usualHold)
	signed, err := s.sign(ctx, crowd+int(1500*hold.Seconds()))
	if err != nil {
		return err
	}
	var taken sync.Map // by bundle, its receipt
	var acknowledged, refused atomic.Int64
	var killed atomic.Bool
	sending, stop := context.WithCancel(ctx)
	defer stop()
	failed := make(chan error, 1)
	go func() {
		_, err := r.drive(sending, load{what: "bundles", clients: crowd, count: len(signed), do: func(ctx context.Context, i int) error {
			for {
				var reply client.Submission
				err := call(ctx, s.url(signed[i]), s.body(signed[i]), &reply)
				if err == nil {
					taken.Store(signed[i].hash, reply.Receipt)
					acknowledged.Add(1)
				}
				if !obey(ctx, err) {
					return err
				}
				refused.Add(1)
			}
		}})
		if killed.Load() {
			err = nil
		}
		failed <- err
	}()
	var memory float64
	for began := time.Now(); time.Since(began) < hold; {
		select {
		case err := <-failed:
			return errors.Join(errors.New("the load ended early"), err)
		case <-time.After(250 * time.Millisecond):
		}
		v, err := s.vitals(ctx)
		if err != nil {
			return err
		}
		memory = max(memory, v.memory)
	}
	killed.Store(true)
	err = s.crash()
	stop()
	if err = errors.Join(err, <-failed); err == nil {
		err = s.up(ctx)
	}
	if err != nil {
		return err
	}
	r.report("overload_bundles_per_second", float64(acknowledged.Load())/hold.Seconds(), "")
	r.count("overload_refusals", int(refused.Load()), "")
	r.report("overload_memory_mib", memory/mebibyte, "")
	lost, err := s.lost(ctx, &taken)
	if err != nil {
		return err
	}
	if r.count("overload_lost", lost, "0"); lost > 0 {
		return fmt.Errorf("after the crash, the node lacks %d bundles that it had given receipts for", lost)
	}
	return nil
}

// lost counts the bundles whose commitment or files a node no longer has.
func (n *network) lost(ctx context.Context, taken *sync.Map) (lost int, err error) {
	if _, err := n.settle(ctx); err != nil {
		return 0, err
	}
	for hash, receipt := range taken.Range {
		var b client.Bundle
		var now protocol.Receipt
		then := receipt.(protocol.Receipt)
		err := errors.Join(
			call(ctx, fmt.Sprint(n.Nodes[0].URL, "/api/v1/bundles/", hash), nil, &b),
			call(ctx, fmt.Sprint(n.Nodes[0].URL, "/api/v1/log/entries/", then.Index), nil, &now),
		)
		if _, refused := errors.AsType[*client.Error](err); err != nil && !refused {
			return 0, err
		}
		if err != nil || b.FilesState != client.FilesComplete || now.LeafHash != then.LeafHash || now.Verify(n.Federation.Members[0].Key) != nil {
			lost++
		}
	}
	return lost, nil
}
