package worker

import (
	"context"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/onerow/onerow/engines"
)

// Metrics is what a process shows to Prometheus. The zero value is ready for use.
type Metrics struct {
	mutex sync.Mutex
	// streams holds the name of each instance's stream.
	streams map[*engines.StreamMeter]string
}

// Listen serves /metrics until stop is called. With an empty address it does nothing.
func (m *Metrics) Listen(ctx context.Context, address string) (stop func(), err error) {
	if address == "" {
		return func() {}, nil
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, engines.Invalid.Errorf("--metrics-listen needs a free address, such as 127.0.0.1:9464: %v.", err)
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(streamCollector{m}, collectors.NewProcessCollector(collectors.ProcessCollectorOpts{Namespace: "onerow"}))
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	server := &http.Server{Handler: routes, ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = server.Serve(listener) }() // It ends only by Close.
	return func() { _ = server.Close() }, nil
}

// Watch shows an instance of a stream until forget is called.
func (m *Metrics) Watch(name string, meter *engines.StreamMeter) (forget func()) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.streams == nil {
		m.streams = map[*engines.StreamMeter]string{}
	}
	m.streams[meter] = name
	return func() {
		m.mutex.Lock()
		defer m.mutex.Unlock()
		delete(m.streams, meter)
	}
}

func (m *Metrics) statuses() map[string]engines.StreamStatus {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	statuses := map[string]engines.StreamStatus{}
	for meter, name := range m.streams {
		sum := statuses[name]
		sum.Add(meter.Status())
		statuses[name] = sum
	}
	return statuses
}

type streamCollector struct{ *Metrics }

// Describe says nothing, since streams come and go.
func (streamCollector) Describe(chan<- *prometheus.Desc) {}

func (c streamCollector) Collect(metrics chan<- prometheus.Metric) {
	for name, status := range c.statuses() {
		send := func(kind prometheus.ValueType, metric, help string, value int64) {
			description := prometheus.NewDesc("onerow_stream_"+metric, help, nil, prometheus.Labels{"stream": name})
			metrics <- prometheus.MustNewConstMetric(description, kind, float64(value))
		}
		send(prometheus.CounterValue, "ingested_total", "Events read.", status.Ingested)
		send(prometheus.CounterValue, "processed_total", "Events that passed.", status.Processed)
		send(prometheus.CounterValue, "dropped_total", "Duplicates dropped.", status.Dropped)
		send(prometheus.CounterValue, "late_total", "Events that passed unchecked, being older than the state.", status.Late)
		send(prometheus.CounterValue, "invalid_total", "Invalid events.", status.Invalid)
		send(prometheus.GaugeValue, "lag", "Offsets that the stream's instances have yet to commit.", status.Lag)
		send(prometheus.GaugeValue, "state_keys", "Keys held.", status.StateKeys)
		send(prometheus.GaugeValue, "state_bytes", "Memory that the state takes.", status.StateBytes)
		send(prometheus.GaugeValue, "state_disk_bytes", "Disk that the state takes.", status.StateDiskBytes)
	}
}
