package node

import (
	"github.com/sjnode/sjnode/gossip"
	"github.com/sjnode/sjnode/internal/core"
)

func (n *Node) Core() *core.Core   { return n.core }
func (n *Node) Host() *gossip.Host { return n.host }
func (n *Node) MetricsURL() string { return n.metricsURL }
