package node

import (
	"time"

	"github.com/sjnode/sjnode/gossip"
	"github.com/sjnode/sjnode/internal/alarm"
	"github.com/sjnode/sjnode/internal/core"
	"github.com/sjnode/sjnode/internal/diskfree"
)

func (n *Node) Core() *core.Core   { return n.core }
func (n *Node) Host() *gossip.Host { return n.host }
func (n *Node) MetricsURL() string { return n.metricsURL }

// Pretending returns options under which a node reads these for its disks and its clock.
func Pretending(o Options, free func(dir string) (diskfree.Space, error), now func() time.Time) Options {
	o.hooks = hooks{free, now}
	return o
}
func (n *Node) Board() *alarm.Board { return n.alarms }
