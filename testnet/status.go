package testnet

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/sjnode/sjnode/internal/live"
	"github.com/sjnode/sjnode/internal/lookup"
)

// lookTimeout keeps a node that hangs from holding up the status of the others.
const lookTimeout = 5 * time.Second

// Status is a testnet at one moment.
type Status struct {
	Nodes []NodeStatus `json:"nodes"`
	// Partition has the names on each side, and is empty if there is none.
	Partition [][]string `json:"partition"`
	// Clock is the nodes' time, which is OffsetSeconds ahead of the machine's.
	Clock         time.Time `json:"clock"`
	OffsetSeconds float64   `json:"offset_seconds"`
	// DNS is the address of the server that has the Records.
	DNS     string      `json:"dns"`
	Records []DNSRecord `json:"records"`
	// Verifiers is "working", "paused" or "none", for the scripted ones.
	Verifiers string `json:"verifiers"`
}

// NodeStatus is one node at that moment.
type NodeStatus struct {
	Name    string `json:"name"`
	URL     string `json:"url"`
	Log     string `json:"log"`
	Running bool   `json:"running"`
	PID     int    `json:"pid,omitempty"`
	// Silent marks one that is running, and did not answer. Like one that is not, it shows no links or lag.
	Silent bool `json:"silent,omitempty"`
	// Size is the most entries of its log that any running node holds.
	Size uint64 `json:"size"`
	// Reaches names the members that it is connected to.
	Reaches []string `json:"reaches"`
	// Lag is how many entries it lacks that another running node holds, on any side.
	Lag uint64 `json:"lag"`
}

// A DNSRecord is the TXT records that prove a domain.
type DNSRecord struct {
	Domain string `json:"domain"`
	// Name is the one that nodes look up.
	Name string `json:"name"`
	// Organization is what an operator that proves the domain counts as.
	Organization string   `json:"organization"`
	Values       []string `json:"values"`
}

func (s *supervisor) status(ctx context.Context) *Status {
	ctx, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	views, _ := s.askAll(ctx, live.Look) // a failure shows as silence
	c := s.current()
	status := &Status{
		Partition: append([][]string{}, c.Partition...), DNS: c.DNS, Records: []DNSRecord{}, Verifiers: "working",
		Clock: time.Now().Add(c.Steps.Offset()).UTC().Truncate(time.Millisecond), OffsetSeconds: c.Steps.Offset().Seconds(),
	}
	if s.duty == nil {
		status.Verifiers = "none"
	} else if c.Paused {
		status.Verifiers = "paused"
	}
	for _, domain := range slices.Sorted(maps.Keys(c.Records)) {
		organization, _ := lookup.Organization(domain)
		status.Records = append(status.Records, DNSRecord{domain, lookup.RecordName(domain), organization, c.Records[domain]})
	}
	largest := map[string]uint64{}
	for _, view := range views {
		for name, size := range view.Sizes {
			largest[name] = max(largest[name], size)
		}
	}
	for _, n := range s.Nodes {
		p, view := s.process(n.Name), views[n.Name]
		shown := NodeStatus{Name: n.Name, URL: n.URL, Log: n.Log, Running: view != nil, Size: largest[n.Name], Reaches: []string{}}
		if p.running() { // or else it answers because someone has started it by hand
			shown.Running, shown.PID, shown.Silent = true, p.cmd.Process.Pid, view == nil
		}
		if view != nil {
			shown.Reaches = view.Reaches
			for name, size := range largest {
				shown.Lag += size - view.Sizes[name]
			}
		}
		status.Nodes = append(status.Nodes, shown)
	}
	return status
}
