package node

import (
	"context"
	"fmt"
	"net"
	"net/http"

	"github.com/sjnode/sjnode/internal/diskfree"
	"github.com/sjnode/sjnode/internal/edge"
	"github.com/sjnode/sjnode/internal/metrics"
)

// maxScrapers is how many connections the port for metrics takes at once.
const maxScrapers = 32

// serveMetrics gathers the running node's figures, and opens their port if it has one.
func (n *Node) serveMetrics() error {
	for _, figures := range []func(metrics.Scrape){metrics.Logs(n.core.Vitals), metrics.Alarms(n.alarms), metrics.Peers(n.host), metrics.Scrub(n.core.Scrub), n.ownFigures} {
		n.metrics.Add(figures)
	}
	if n.config.Metrics.Listen == "" {
		return nil
	}
	listener, err := net.Listen("tcp", n.config.Metrics.Listen)
	if err != nil {
		return fmt.Errorf("%w; free the port, or change metrics.listen in %s", err, n.path(configFile))
	}
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", n.metrics)
	n.serve(listener, mux, func(server *http.Server) { edge.Guard(server, edge.Config{Connections: maxScrapers, Logger: n.logger}) })
	n.metricsURL = "http://" + listener.Addr().String() + "/metrics"
	n.logger.Info("serving metrics", "url", n.metricsURL)
	return nil
}

func (n *Node) ownFigures(s metrics.Scrape) {
	if n.certificate != nil {
		s.Gauge("certificate_expiry_timestamp_seconds", "When the certificate that is being served expires.", float64(n.certificate.Expires().Unix()))
	}
	for _, dir := range []string{stateDir, recordDir, sealedDir, publicDir} {
		if free, err := diskfree.At(n.path(dir)); err == nil {
			s.Gauge("disk_free_bytes", "Room on the disk of each store.", float64(free.Bytes), "store", dir)
		}
	}
	if waiting, err := n.core.Moderation.Waiting(); err == nil {
		for kind, count := range waiting {
			s.Gauge("moderation_waiting", "Items that wait for the administrator to keep or remove them.", float64(count), "kind", kind)
		}
	}
	if desk := n.core.Reader.Memory; desk.On() == nil {
		waiting, _ := desk.Waiting(context.Background()) // with an error the node is not ready, and says why
		for kind, b := range waiting {
			for state, count := range map[string]int{"new": b.New, "held": b.Held} {
				s.Gauge("memory_waiting", "Candidates of the shared memory that wait for this node's stewards, up to 5,000 a kind.", float64(count), "kind", kind, "state", state)
			}
		}
	}
	s.Gauge("disk_floor_bytes", "With less room than this, the node is read-only.", float64(n.config.Disk.MinFree.Bytes))
	storage := n.Storage()
	for where, bytes := range map[string]int64{"disk": storage.Disk, "bucket": storage.Bucket} {
		s.Gauge("files_bytes", "Public files that the node holds.", float64(bytes), "where", where)
	}
	s.Gauge("files_waiting_bytes", "Files that have yet to move to or from the bucket.", float64(storage.Waiting))
	s.Gauge("quota_bytes", "The quota for public files; 0 is none.", float64(storage.Quota))
	s.Gauge("quota_cached_bytes", "Files that may be evicted.", float64(storage.Cached))
	s.Counter("quota_evictions_total", "Files that were.", float64(storage.Evictions))
	for outcome, count := range map[string]int64{"fetched": storage.Fetches, "failed": storage.FetchFailures, "refused": storage.FetchRefusals} {
		s.Counter("quota_fetches_total", "Fetches on demand.", float64(count), "outcome", outcome)
	}
}
