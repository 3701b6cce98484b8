package metrics

import (
	"cmp"
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// Count returns a handler that counts and times what next answers. A route is named by its
// pattern, so no caller can make up a series.
func (m *Metrics) Count(next http.Handler) http.Handler {
	requests := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "sjnode_http_requests_total", Help: "Requests that reached a route.",
	}, []string{"route", "method", "status"})
	seconds := prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: "sjnode_http_request_seconds", Help: "Time to the start of the answer.", Buckets: []float64{.005, .025, .1, .5, 2.5, 10},
	}, []string{"route", "method"})
	m.registry.MustRegister(requests, seconds)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		a, start := &answer{ResponseWriter: w}, time.Now()
		next.ServeHTTP(a, r)
		a.begin(http.StatusOK)
		route, method := cmp.Or(r.Pattern, "/"), "other"
		switch r.Method {
		case http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut:
			method = r.Method
		}
		requests.WithLabelValues(route, method, strconv.Itoa(a.status)).Inc()
		seconds.WithLabelValues(route, method).Observe(a.began.Sub(start).Seconds())
	})
}

type answer struct {
	http.ResponseWriter
	status int
	began  time.Time
}

func (a *answer) begin(status int) {
	if a.status == 0 {
		a.status, a.began = status, time.Now()
	}
}

func (a *answer) WriteHeader(status int) {
	a.begin(status)
	a.ResponseWriter.WriteHeader(status)
}

func (a *answer) Write(p []byte) (int, error) {
	a.begin(http.StatusOK)
	return a.ResponseWriter.Write(p)
}

func (a *answer) Unwrap() http.ResponseWriter { return a.ResponseWriter }
