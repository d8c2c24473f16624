package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/onerow/onerow/engines/streams"
)

// Watch exports the metrics of a stream instance until forget is called.
func (m *Metrics) Watch(name string, meter *streams.Meter) (forget func()) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.streams[meter] = name
	return func() {
		m.mutex.Lock()
		defer m.mutex.Unlock()
		delete(m.streams, meter)
	}
}

func (m *Metrics) statuses() map[string]streams.Stats {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	statuses := map[string]streams.Stats{}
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
		send(prometheus.CounterValue, "ahead_total", "Events dated after the wall clock plus the lateness.", status.Ahead)
		send(prometheus.GaugeValue, "lag", "Offsets that the stream's instances have yet to commit.", status.Lag)
		send(prometheus.GaugeValue, "state_keys", "Keys held.", status.StateKeys)
		send(prometheus.GaugeValue, "state_bytes", "Memory that the state takes.", status.StateBytes)
		send(prometheus.GaugeValue, "state_disk_bytes", "Disk that the state takes.", status.StateDiskBytes)
	}
}
