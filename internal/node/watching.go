package node

import (
	"context"
	"fmt"
	"net"
	"strconv"
	"sync"
	"time"

	"github.com/sjnode/sjnode/internal/alarm"
	"github.com/sjnode/sjnode/internal/conf"
	"github.com/sjnode/sjnode/internal/wire"
)

const maxWebhookFile = 4096

// metricsConfig is the [metrics] table.
type metricsConfig struct {
	Listen string `toml:"listen"`
}

// alarmsConfig is the [alarms] table.
type alarmsConfig struct {
	Lag         conf.Duration `toml:"lag"`
	WebhookFile string        `toml:"webhook_file"`
	Command     []string      `toml:"command"`
}

const defaultLag = 10 * time.Minute

func (c *config) watchingProblems() (found []error) {
	_, port, _ := net.SplitHostPort(c.Metrics.Listen)
	if _, err := strconv.ParseUint(port, 10, 16); err != nil && c.Metrics.Listen != "" {
		found = append(found, fmt.Errorf(`metrics.listen is %q; write a host and a port, such as "127.0.0.1:7450"`, c.Metrics.Listen))
	}
	if d := c.Alarms.Lag.Duration; d < time.Second || d > 7*24*time.Hour {
		found = append(found, fmt.Errorf(`alarms.lag is %v; write from "1s" to "168h"`, d))
	}
	return append(found, alarm.CheckSettings(c.Alarms.WebhookFile, c.Alarms.Command)...)
}

func (c *config) watchingText() string {
	return fmt.Sprintf(`[metrics]
# A port for Prometheus, which has only /metrics. The local socket always has them.
# listen = "127.0.0.1:7450"

[alarms]
# How long a member may be unreachable, or a log behind, before that is an alarm.
lag = %s

# When an alarm begins or ends, it is posted as JSON to the URL in this file, and
# given to this program, which is run with no shell. "sjnode alarms --test" tries both.
# webhook_file = "webhook.url"
# command = ["/usr/local/bin/page", "--urgent"]
`, conf.String(c.Alarms.Lag.String()))
}

// receivers returns whom the settings have told of alarms.
func (n *Node) receivers() ([]alarm.Receiver, error) {
	return alarm.Receivers(n.dir, n.config.Alarms.WebhookFile, n.config.Alarms.Command, func(path string) (string, error) {
		text, err := conf.ReadText(path, maxWebhookFile)
		return wire.Trim(string(text)), err
	})
}

// openAlarms comes before the stores, which can raise one as they open.
func (n *Node) openAlarms(name string) error {
	receivers, err := n.receivers()
	if err != nil {
		return fmt.Errorf("%s: %w", n.path(configFile), err)
	}
	n.alarms.Notify(name, receivers...)
	n.background(n.alarms.Run)
	return nil
}

// background runs a job until the node closes.
func (n *Node) background(job func(context.Context)) {
	var wg sync.WaitGroup
	ctx, stop := context.WithCancel(context.Background())
	wg.Go(func() { job(ctx) })
	n.onClose(func() error { stop(); wg.Wait(); return nil })
}

// watch starts judging the running node.
func (n *Node) watch() error {
	n.background(func(ctx context.Context) { n.core.Vitals.Watch(ctx, n.alarms, n.config.Alarms.Lag.Duration) })
	return n.serveMetrics()
}

// An Alarm is a condition that needs a node's administrator.
type Alarm struct {
	// Kind is "evidence", "lag", "disk", "clock", "quarantine", "damage" or "stopped".
	Kind    string    `json:"kind"`
	Subject string    `json:"subject"`
	Message string    `json:"message"`
	Since   time.Time `json:"since"`
}

// Alarms returns those that hold at the node that runs in dir.
func Alarms(ctx context.Context, dir string) ([]Alarm, error) {
	all, err := control[[]Alarm](ctx, dir, "alarms", nil)
	if err != nil {
		return nil, err
	}
	return append([]Alarm{}, *all...), nil
}

// TryAlarms has the node that runs in dir send a test to its webhook and its command. It returns
// what went wrong with each of those that are set, or "".
func TryAlarms(ctx context.Context, dir string) (map[string]string, error) {
	outcomes, err := control[map[string]string](ctx, dir, "alarm-test", nil)
	if err != nil {
		return nil, err
	}
	return *outcomes, nil
}
