// Package metrics tells a node's operator how it is doing, in Prometheus's format.
// Every figure is read when it is asked for, so none costs a request anything.
package metrics

import (
	"net/http"
	"net/http/pprof"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/prometheus/procfs"

	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/record"
)

// Parts are what is watched.
type Parts struct {
	Ledger *ledger.Ledger
	Record *record.Record
	// Traffic, if set, returns the bytes that peers have sent and been sent.
	Traffic func() (in, out int64)
}

// Handler serves /metrics and Go's profiles, and passes other paths to rest. It is for the
// local socket alone, since a profile can show sealed work.
func Handler(parts Parts, rest http.Handler) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), prometheus.CollectorFunc(parts.collect),
	)
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{DisableCompression: true}))
	mux.HandleFunc("GET /debug/pprof/", pprof.Index)
	mux.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
	mux.HandleFunc("GET /debug/pprof/trace", pprof.Trace)
	mux.Handle("/", rest)
	return mux
}

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("sjnode_"+name, help, labels, nil)
}

var (
	logEntries = describe("log_entries", "Entries of a member's log that this node holds under a signed head.", "log")
	unfiled    = describe("unfiled_entries", "Entries that the record has yet to read.")
	unindexed  = describe("unindexed_changes", "Changes of the record that search has yet to follow.")
	tasks      = describe("queued_tasks", "Work that the logs call for, up to 10,000 a queue.", "queue")
	peerBytes  = describe("peer_bytes_total", "Bytes exchanged with peers, before encryption.", "direction")
	anonymous  = describe("anonymous_memory_bytes", "Resident memory that no file backs. Linux only.")
)

func (p Parts) collect(out chan<- prometheus.Metric) {
	gauge := func(d *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(d, prometheus.GaugeValue, value, labels...)
	}
	for _, log := range p.Ledger.Logs() {
		gauge(logEntries, float64(log.Size()), log.ID())
	}
	backlog, err := p.Record.Backlog()
	if err != nil {
		out <- prometheus.NewInvalidMetric(unfiled, err)
		return
	}
	gauge(unfiled, float64(backlog.Entries))
	gauge(unindexed, float64(backlog.Changes))
	for queue, count := range backlog.Tasks {
		gauge(tasks, float64(count), queue)
	}
	if p.Traffic != nil {
		in, sent := p.Traffic()
		out <- prometheus.MustNewConstMetric(peerBytes, prometheus.CounterValue, float64(in), "in")
		out <- prometheus.MustNewConstMetric(peerBytes, prometheus.CounterValue, float64(sent), "out")
	}
	if self, err := procfs.Self(); err == nil {
		if status, err := self.NewStatus(); err == nil {
			gauge(anonymous, float64(status.RssAnon))
		}
	}
}
