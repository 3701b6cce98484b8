package bench

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sjnode/sjnode/internal/wake"
)

// membersRate is the entries a second that a federation takes, whatever its size. It is low, since
// thirty members must share one machine.
const membersRate = 10

// members gives federations of several sizes the same entries, and reports one node's share,
// beyond what it spends when idle.
func (r *run) members(ctx context.Context) error {
	for _, size := range pick(r, []int{3}, []int{3, 10, 30}) {
		r.say("%d members", size)
		if err := r.membersOf(ctx, size); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) membersOf(ctx context.Context, size int) error {
	n, err := r.start(ctx, size, 0)
	if err != nil {
		return err
	}
	defer n.down()
	hold := r.hold(usualHold)
	l, err := (&plans{network: n}).supply(ctx, 1+int(membersRate*hold.Seconds()))
	if err != nil {
		return err
	}
	if _, err := n.quiet(ctx); err != nil {
		return err
	}
	n.down()
	before, err := n.disk()
	if err = errors.Join(err, n.up(ctx)); err != nil {
		return err
	}
	if _, err := n.quiet(ctx); err != nil { // or what a start costs would count as idling
		return err
	}
	idle, err := n.measure(ctx, fmt.Sprint("members-idle-", size), hold/2, func() error { wake.Sleep(ctx, hold/2, nil); return ctx.Err() })
	if err != nil {
		return err
	}
	l.rate = membersRate
	var took latencies
	busy, err := n.measure(ctx, fmt.Sprint("members-", size), hold, func() (err error) {
		if took, err = r.drive(ctx, l); err == nil {
			_, err = n.quiet(ctx)
		}
		return err
	})
	if err != nil {
		return err
	}
	n.down()
	after, err := n.disk()
	each, name := float64(size*len(took)), fmt.Sprintf("members_%d_", size)
	r.report(name+"idle_cpu_percent", 100*idle.cpu/idle.seconds/float64(size), "")
	r.report(name+"idle_kb_per_second", idle.traffic/1000/idle.seconds/float64(size), "")
	r.report(name+"cpu_ms_per_entry", 1000*(busy.cpu-idle.cpu*busy.seconds/idle.seconds)/each, "")
	r.report(name+"traffic_kb_per_entry", (busy.traffic-idle.traffic*busy.seconds/idle.seconds)/1000/each, "")
	r.report(name+"disk_kb_per_entry", float64(after-before)/1000/each, "")
	r.report(name+"cross_logs_per_entry", busy.entries/each-1, "")
	r.report(name+"cores", busy.cpu/busy.seconds, "")
	return err
}

// quiet waits until the last cross-logs have been written and copied too.
func (n *network) quiet(ctx context.Context) (vitals, error) {
	for last := (vitals{}); ; {
		v, err := n.settle(ctx)
		if err != nil || v.entries == last.entries {
			return v, err
		}
		last = v
		wake.Sleep(ctx, time.Duration(len(n.Nodes))*100*time.Millisecond, nil)
	}
}
