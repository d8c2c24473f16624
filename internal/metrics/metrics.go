// Package metrics serves a process's Prometheus metrics and its health probes.
package metrics

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/uber-go/tally/v4"
	tallyprometheus "github.com/uber-go/tally/v4/prometheus"
	"go.temporal.io/sdk/client"
	sdktally "go.temporal.io/sdk/contrib/tally"
	"go.temporal.io/sdk/interceptor"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/streams"
)

// Metrics is what a process shows to Prometheus and to health probes.
type Metrics struct {
	registry *prometheus.Registry
	runs     runMetrics
	// ready says why the process cannot work at present, if it cannot.
	ready atomic.Pointer[func(context.Context) error]

	mutex sync.Mutex
	// streams holds the name of each instance's stream.
	streams map[*streams.Meter]string
}

// New returns the metrics of a process that is not ready yet.
func New() *Metrics {
	m := &Metrics{registry: prometheus.NewRegistry(), streams: map[*streams.Meter]string{}}
	m.runs = newRunMetrics(m.registry)
	m.registry.MustRegister(streamCollector{m}, collectors.NewProcessCollector(collectors.ProcessCollectorOpts{Namespace: "onerow"}))
	m.SetReady(func(context.Context) error { return errors.New("starting") })
	return m
}

// Interceptor counts the runs of the worker that it is given to.
func (m *Metrics) Interceptor() interceptor.WorkerInterceptor { return &m.runs }

// Ready returns the reason for which the process cannot work at present, or nil.
func (m *Metrics) Ready(ctx context.Context) error { return (*m.ready.Load())(ctx) }

// SetReady sets what /readyz asks.
func (m *Metrics) SetReady(check func(context.Context) error) { m.ready.Store(&check) }

// Temporal returns a handler through which Temporal's SDK adds its own metrics, once a second.
func (m *Metrics) Temporal() (client.MetricsHandler, io.Closer) {
	scope, closer := tally.NewRootScope(tally.ScopeOptions{
		CachedReporter: tallyprometheus.NewReporter(tallyprometheus.Options{
			Registerer: m.registry, DefaultTimerType: tallyprometheus.HistogramTimerType,
			OnRegisterError: func(error) {}, // By default it panics where the SDK gives one metric two sets of labels.
		}),
		Separator: tallyprometheus.DefaultSeparator, SanitizeOptions: &sdktally.PrometheusSanitizeOptions, OmitCardinalityMetrics: true,
	}, time.Second)
	return sdktally.NewMetricsHandler(sdktally.NewPrometheusNamingScope(scope)), closer
}

// Listen serves /metrics, /healthz and /readyz until stop is called. With an empty address it does nothing.
func (m *Metrics) Listen(ctx context.Context, address string) (stop func(), err error) {
	if address == "" {
		return func() {}, nil
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, engines.Invalid.Errorf("--metrics-listen needs a free address, such as 127.0.0.1:9464: %w.", err)
	}
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{}))
	routes.Handle("GET /healthz", probe(func(context.Context) error { return nil }))
	routes.Handle("GET /readyz", probe(m.Ready))
	server := &http.Server{Handler: routes, ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = server.Serve(listener) }() // It ends only by Close.
	return func() { _ = server.Close() }, nil
}

func probe(check func(context.Context) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if err := check(r.Context()); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, "ok\n")
	}
}
