// Package metrics tells a node's administrator how it is doing, in Prometheus's format. But for
// the counts of requests, every figure is read when it is asked for.
package metrics

import (
	"net/http"
	"net/http/pprof"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// maxScrapes is how many are answered at once.
const maxScrapes = 4

// Metrics is a node's figures.
type Metrics struct {
	// Handler answers with all of them.
	http.Handler
	registry *prometheus.Registry
}

// New returns the figures of the process alone.
func New() *Metrics {
	m := &Metrics{registry: prometheus.NewRegistry()}
	m.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	m.Handler = promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{DisableCompression: true, MaxRequestsInFlight: maxScrapes})
	m.Add(process)
	return m
}

// Add has read called for each scrape.
func (m *Metrics) Add(read func(Scrape)) {
	m.registry.MustRegister(source(read))
}

// A source describes nothing beforehand, since its series come and go with the members.
type source func(Scrape)

func (source) Describe(chan<- *prometheus.Desc)       {}
func (s source) Collect(out chan<- prometheus.Metric) { s(out) }

// A Scrape takes figures. Labels are names and values in turn.
type Scrape chan<- prometheus.Metric

// Gauge gives a figure that can fall.
func (s Scrape) Gauge(name, help string, value float64, labels ...string) {
	s.give(prometheus.GaugeValue, name, help, value, labels)
}

// Counter gives a count from the node's start.
func (s Scrape) Counter(name, help string, value float64, labels ...string) {
	s.give(prometheus.CounterValue, name, help, value, labels)
}

// Flag gives 1 or 0.
func (s Scrape) Flag(name, help string, set bool, labels ...string) {
	s.Gauge(name, help, map[bool]float64{true: 1}[set], labels...)
}

func (s Scrape) give(kind prometheus.ValueType, name, help string, value float64, labels []string) {
	named := prometheus.Labels{}
	for i := 0; i < len(labels); i += 2 {
		named[labels[i]] = labels[i+1]
	}
	s <- prometheus.MustNewConstMetric(prometheus.NewDesc("sjnode_"+name, help, nil, named), kind, value)
}

// Local serves /metrics and Go's profiles, and passes other paths to rest. It is for the
// local socket alone, since a profile can show sealed work.
func (m *Metrics) Local(rest http.Handler) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", m)
	mux.HandleFunc("GET /debug/pprof/", pprof.Index)
	mux.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
	mux.HandleFunc("GET /debug/pprof/trace", pprof.Trace)
	mux.Handle("/", rest)
	return mux
}
