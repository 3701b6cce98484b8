package metrics

import (
	"context"

	"github.com/prometheus/procfs"

	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/gossip"
	"github.com/sjnode/sjnode/internal/alarm"
	"github.com/sjnode/sjnode/internal/edge"
	"github.com/sjnode/sjnode/internal/fsck"
	"github.com/sjnode/sjnode/internal/version"
	"github.com/sjnode/sjnode/internal/vitals"
)

func process(s Scrape) {
	s.Gauge("build_info", "Always 1.", 1, "version", version.Current().String())
	if self, err := procfs.Self(); err == nil {
		if status, err := self.NewStatus(); err == nil {
			s.Gauge("anonymous_memory_bytes", "Resident memory that no file backs. Linux only.", float64(status.RssAnon))
		}
	}
}

var states = []string{
	federation.StateOK, federation.StateBehind, federation.StateUnreachable, federation.StatePaused,
	federation.StateReadOnly, federation.StateRetired, federation.StateStopped,
}

// Logs gives the figures of the logs and the record.
func Logs(v *vitals.Vitals) func(Scrape) {
	return func(s Scrape) {
		look := v.Look()
		for _, m := range look.Members {
			size := uint64(0) // read now, since a look may be a second old
			if log := v.Ledger.Log(m.LogID()); log != nil {
				size = log.Size()
			}
			s.Gauge("log_entries", "Entries of a member's log that this node holds under a signed head.", float64(size), "log", m.LogID(), "member", m.Name)
			s.Gauge("log_lag_seconds", "How long ago the oldest head that this node lacks was seen.", m.Behind.Seconds(), "member", m.Name)
			s.Flag("member_file_differs", "Whether a member holds a different federation file.", m.OtherFile, "member", m.Name)
			for _, state := range states {
				s.Flag("member_state", "Whether a member is in a state.", m.State == state, "member", m.Name, "state", state)
			}
		}
		s.Gauge("clock_ahead_seconds", "How far the clock is ahead of the members' median.", look.Ahead.Seconds())
		s.Gauge("record_lag_seconds", "How far the record and its search index are behind the logs.", max(look.Filing, look.Indexing).Seconds())
		s.Flag("record_rebuilding", "Whether the record is being rebuilt.", look.Progress.Rebuilding)
		for use, writes := range map[string]bool{"reads": false, "writes": true} {
			s.Flag("ready", "What /api/ready answers.", v.Ready(context.Background(), writes) == nil, "for", use)
		}
		backlog, err := v.Record.Backlog()
		if err != nil { // the node is then not ready, and says why
			return
		}
		s.Gauge("unfiled_entries", "Entries that the record has yet to read.", float64(backlog.Entries))
		s.Gauge("unindexed_changes", "Changes of the record that search has yet to follow.", float64(backlog.Changes))
		for queue, count := range backlog.Tasks {
			s.Gauge("queued_tasks", "Work that the logs call for, up to 10,000 a queue.", float64(count), "queue", queue)
		}
	}
}

// Alarms gives the figures of a board.
func Alarms(board *alarm.Board) func(Scrape) {
	return func(s Scrape) {
		counts := map[alarm.Kind]float64{}
		for _, a := range board.Active() {
			counts[a.Kind]++
		}
		for _, kind := range alarm.Kinds {
			s.Gauge("alarms", "Alarms that hold.", counts[kind], "kind", string(kind))
		}
		for receiver, count := range board.Failures() {
			s.Counter("alarm_delivery_failures_total", "Tries that failed, and events that were dropped.", float64(count), "receiver", receiver)
		}
	}
}

// Peers gives the figures of a libp2p host.
func Peers(host *gossip.Host) func(Scrape) {
	return func(s Scrape) {
		stats := host.Stats()
		for direction, bytes := range map[string]int64{"in": stats.BytesIn, "out": stats.BytesOut} {
			s.Counter("peer_bytes_total", "Bytes exchanged with peers, before encryption.", float64(bytes), "direction", direction)
		}
		for kind, count := range map[string]int{"direct": stats.Direct, "relayed": stats.Relayed, "stranger": stats.Strangers, "handshake": stats.Handshakes} {
			s.Gauge("peer_connections", "Connections to members, direct or relayed; to anyone else; and not yet secured.", float64(count), "kind", kind)
		}
		for kind, most := range map[string]int{"stranger": stats.MaxStrangers, "handshake": stats.MaxHandshakes} {
			s.Gauge("peer_connections_limit", "The most of a kind. Members have room of their own.", float64(most), "kind", kind)
		}
		for what, count := range map[string]uint64{"connection": stats.RefusedConnections, "stream": stats.RefusedStreams, "message": stats.DroppedMessages} {
			s.Counter("peer_refusals_total", "What was turned away or dropped at a limit.", float64(count), "what", what)
		}
	}
}

// Clients gives the figures of the limits in front of the API.
func Clients(e *edge.Edge) func(Scrape) {
	return func(s Scrape) {
		stats := e.Stats()
		s.Gauge("http_connections", "Open connections that count against the limit.", float64(stats.Open))
		s.Gauge("http_connections_limit", "The most of those; 0 is no limit.", float64(e.Connections))
		for what, count := range map[string]uint64{"connection": stats.RefusedConnections, "request": stats.RefusedRequests} {
			s.Counter("http_refusals_total", "What was turned away at a limit for addresses.", float64(count), "what", what)
		}
	}
}

// Scrub gives the figures of the background checks.
func Scrub(scrub *fsck.Scrub) func(Scrape) {
	return func(s Scrape) {
		status := scrub.Status()
		if !status.LastPass.IsZero() && status.Enabled {
			s.Gauge("scrub_last_pass_timestamp_seconds", "When the last whole pass ended.", float64(status.LastPass.Unix()))
		}
		s.Counter("scrub_bytes_total", "Bytes checked.", float64(status.Bytes))
		s.Counter("scrub_repairs_total", "Faults repaired.", float64(status.Repaired))
		s.Gauge("scrub_faults", "Faults that are known, and not repaired.", float64(status.Damaged))
	}
}
