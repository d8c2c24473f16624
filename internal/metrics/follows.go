package metrics

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// Follow is the state of one follow.
type Follow struct {
	Name, Table string
	LagSeconds  float64
	IsPaused    bool
}

// WatchFollows exports the follows that list returns at each scrape. They are asked for, and not counted here, because
// a follow's steps move from worker to worker, and its lag must grow even while none of them runs.
func (m *Metrics) WatchFollows(list func(context.Context) ([]Follow, error)) {
	m.registry.MustRegister(followCollector(list))
}

type followCollector func(context.Context) ([]Follow, error)

// Describe says nothing, since follows come and go.
func (followCollector) Describe(chan<- *prometheus.Desc) {}

func (c followCollector) Collect(metrics chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Second)
	defer cancel()
	follows, _ := c(ctx) // Without Temporal the series are absent, and the process's other metrics are still served.
	seen := map[[2]string]bool{}
	for _, follow := range follows {
		if seen[[2]string{follow.Name, follow.Table}] {
			continue // Two configs may each have one of this name, and a repeated series fails the scrape.
		}
		seen[[2]string{follow.Name, follow.Table}] = true
		send := func(metric, help string, value float64) {
			description := prometheus.NewDesc("onerow_follow_"+metric, help, nil, prometheus.Labels{"follow": follow.Name, "table": follow.Table})
			metrics <- prometheus.MustNewConstMetric(description, prometheus.GaugeValue, value)
		}
		paused := 0.0
		if follow.IsPaused {
			paused = 1
		}
		send("lag_seconds", "Time since every commit was last known to be deduplicated.", follow.LagSeconds)
		send("paused", "1 while a refused run has paused the follow.", paused)
	}
}
