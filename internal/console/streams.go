package console

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/onerow/onerow/activities"
	"github.com/onerow/onerow/client"
	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/streams"
	"github.com/onerow/onerow/workflows"
)

const (
	sampleEvery = 5 * time.Second
	samplesKept = int(time.Hour / sampleEvery)
)

// sample is a stream's totals at one time.
type sample struct {
	At        time.Time `json:"at"`
	Ingested  int64     `json:"ingested"`
	Processed int64     `json:"processed"`
}

// streamHistory is the last hour of each stream. Temporal holds only the totals of the moment.
type streamHistory struct {
	mutex   sync.Mutex
	samples map[string][]sample
}

func (h *streamHistory) add(now time.Time, streams []client.StreamInfo) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	kept := map[string][]sample{}
	for _, stream := range streams {
		samples := h.samples[stream.Name]
		if len(samples) > 0 && samples[0].At.Before(stream.StartedAt) {
			samples = nil // These were of an earlier stream of the same name.
		}
		if stream.Status == client.Running {
			// A new stream's totals began at zero, and its backlog may be gone by the first look.
			if age := now.Sub(stream.StartedAt); len(samples) == 0 && age > 0 && age < 2*sampleEvery {
				samples = []sample{{At: stream.StartedAt}}
			}
			samples = append(samples, sample{At: now, Ingested: stream.Ingested, Processed: stream.Processed})
		}
		kept[stream.Name] = samples[max(0, len(samples)-samplesKept):]
	}
	h.samples = kept
}

func (h *streamHistory) of(name string) []sample {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	return slices.Clone(h.samples[name])
}

// recordStreams keeps the history while no page is open, so that a chart has one to start with.
func (c *Console) recordStreams(ctx context.Context) {
	ticker := time.NewTicker(sampleEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			if streams, err := c.client.Streams(ctx); err == nil {
				c.streams.add(time.Now(), streams)
			}
		}
	}
}

type chartedStream struct {
	client.StreamInfo

	Samples []sample `json:"samples,omitempty"`
}

func (c *Console) listStreams(r *http.Request) ([]chartedStream, error) {
	streams, err := c.client.Streams(r.Context())
	charted := make([]chartedStream, len(streams))
	for i, stream := range streams {
		charted[i] = chartedStream{StreamInfo: stream, Samples: c.streams.of(stream.Name)}
	}
	return charted, err
}

// startStream checks the connections first, while the user still has the form open.
func (c *Console) startStream(r *http.Request, action streams.Action) (nothing, error) {
	if err := workflows.ValidateStream(action); err != nil {
		return nothing{}, err
	}
	connections, err := c.connections(r)
	if err != nil {
		return nothing{}, err
	}
	for i, route := range []string{action.From, action.To, action.DeadLetter} {
		name, _, _ := strings.Cut(route, "/")
		at := slices.IndexFunc(connections, func(each activities.Connection) bool { return each.Name == name })
		if route != "" && at < 0 {
			return nothing{}, engines.Invalid.Errorf("There is no connection %q in the config.", name)
		} else if i == 0 && at >= 0 && !connections[at].Capabilities.Topics {
			return nothing{}, engines.Invalid.Errorf("The source must be a topic, and %q is not a Kafka connection.", name)
		}
	}
	run, err := c.client.StartStream(context.WithoutCancel(r.Context()), action)
	if err == nil && run.Resumed {
		err = engines.Refused.Errorf("A stream named %s is already running. Stop it first, or give this one another name.", action.StreamName())
	}
	return nothing{}, err
}
