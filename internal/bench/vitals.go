package bench

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/sjnode/sjnode/internal/local"
	"github.com/sjnode/sjnode/internal/wake"
	"github.com/sjnode/sjnode/testnet"
)

const (
	// maxStall is how long nodes that are catching up may show no progress.
	maxStall = 2 * time.Minute
	// maxProfile is how much of a load is profiled.
	maxProfile = 20 * time.Second
)

// vitals are what some nodes say of themselves, summed.
type vitals struct {
	at            time.Time
	cpu           float64 // seconds
	memory        float64 // anonymous bytes of the largest; NaN where the system does not say
	traffic       float64 // bytes from peers
	entries, work float64 // held; still to do
	level         bool    // each holds the same of every log
}

func ask(ctx context.Context, node testnet.Node, path string, read func(io.Reader) error) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, local.URL+path, nil)
	if err != nil {
		return err
	}
	response, err := local.Client(node.Dir).Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("node %s answered %s for %s", node.Name, response.Status, path)
	}
	return read(response.Body)
}

// scrape returns a node's metrics by name, and then by the value of their one label.
func scrape(ctx context.Context, node testnet.Node) (map[string]map[string]float64, error) {
	all := map[string]map[string]float64{}
	return all, ask(ctx, node, "/metrics", func(body io.Reader) error {
		parser := expfmt.NewTextParser(model.UTF8Validation)
		families, err := parser.TextToMetricFamilies(body)
		for name, family := range families {
			all[name] = map[string]float64{}
			for _, m := range family.GetMetric() {
				label := ""
				for _, pair := range m.GetLabel() {
					label = pair.GetValue()
				}
				all[name][label] = m.GetGauge().GetValue() + m.GetCounter().GetValue()
			}
		}
		return err
	})
}

func (n *network) vitals(ctx context.Context) (vitals, error) {
	v, first := vitals{level: true}, map[string]float64(nil)
	for _, node := range n.Nodes {
		m, err := scrape(ctx, node)
		if err != nil {
			return v, err
		}
		sum := func(name string) (total float64) {
			for _, value := range m[name] {
				total += value
			}
			return total
		}
		v.cpu += sum("process_cpu_seconds_total")
		v.traffic += m["sjnode_peer_bytes_total"]["in"]
		v.entries += sum("sjnode_log_entries")
		v.work += sum("sjnode_unfiled_entries") + sum("sjnode_unindexed_changes") + sum("sjnode_queued_tasks")
		if v.memory = max(v.memory, sum("sjnode_anonymous_memory_bytes")); v.memory == 0 {
			v.memory = math.NaN()
		}
		if first == nil {
			first = m["sjnode_log_entries"]
		}
		v.level = v.level && maps.Equal(first, m["sjnode_log_entries"])
	}
	v.at = time.Now()
	return v, nil
}

// settle waits until the nodes hold the same logs, and have nothing left to do about them.
func (n *network) settle(ctx context.Context) (v vitals, err error) {
	began := time.Now()
	for last, moved, said := v, began, began; ; last = v {
		if v, err = n.vitals(ctx); err != nil || v.level && v.work == 0 {
			return v, err
		}
		if v.entries != last.entries || v.work != last.work {
			moved = v.at
		} else if v.at.Sub(moved) > maxStall {
			return v, fmt.Errorf("the nodes have not caught up, and have done nothing for %v; %.0f things are left", maxStall, v.work)
		}
		if v.at.Sub(said) > progressEvery {
			said = v.at
			n.say("catching up, with %.0f things left", v.work)
		}
		// Each look costs the nodes CPU, which counts against them.
		if !wake.Sleep(ctx, 5*time.Millisecond*time.Duration(len(n.Nodes))+v.at.Sub(began)/50, nil) {
			return v, ctx.Err()
		}
	}
}

// A cost is what the nodes spent on a load, until they had caught up with it.
type cost struct {
	seconds, cpu, traffic float64
	entries               float64 // that they gained, all together
	memory                float64 // the most of any one
}

// measure runs a load that lasts about so long.
func (n *network) measure(ctx context.Context, name string, about time.Duration, load func() error) (c cost, err error) {
	before, err := n.settle(ctx)
	if err != nil {
		return c, err
	}
	var watchers sync.WaitGroup
	var profileErr error
	watching, stop := context.WithCancel(ctx)
	watchers.Go(func() {
		for wake.Sleep(watching, 250*time.Millisecond*time.Duration(len(n.Nodes)), nil) {
			if v, err := n.vitals(watching); err == nil {
				c.memory = max(c.memory, v.memory)
			}
		}
	})
	watchers.Go(func() { profileErr = n.profile(ctx, name, about) })
	var after vitals
	if err = load(); err == nil {
		after, err = n.settle(ctx)
	}
	stop()
	watchers.Wait()
	return cost{
		after.at.Sub(before.at).Seconds(), after.cpu - before.cpu, after.traffic - before.traffic, after.entries - before.entries, max(c.memory, after.memory),
	}, errors.Join(err, profileErr)
}

// profile saves the first node's profiles, from the end of a load that lasts about so long.
func (n *network) profile(ctx context.Context, name string, about time.Duration) (err error) {
	if n.Profiles == "" {
		return nil
	}
	wake.Sleep(ctx, about-min(about, maxProfile), nil)
	seconds := max(1, int(min(about, maxProfile).Seconds()))
	for _, p := range [][2]string{{"cpu", fmt.Sprint("profile?seconds=", seconds)}, {"heap", "heap"}} {
		err = errors.Join(err, ask(ctx, n.Nodes[0], "/debug/pprof/"+p[1], func(body io.Reader) error {
			data, err := io.ReadAll(body)
			return errors.Join(err, os.WriteFile(filepath.Join(n.Profiles, name+"."+p[0]+".pprof"), data, 0o644))
		}))
	}
	return err
}
