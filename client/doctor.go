package client

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
	enumspb "go.temporal.io/api/enums/v1"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/parallel"
	"github.com/onerow/onerow/workflows"
)

// Diagnosis is the outcome of one check.
type Diagnosis struct {
	// Subject is "Temporal", a connection or a table.
	Subject string `json:"subject"`
	engines.Check
}

// TemporalSubject is the Subject of the checks of Temporal and the workers.
const TemporalSubject = "Temporal"

// Doctor checks Temporal, the workers, and then from a worker each of the connections and tables
// that are named, or every connection. It changes no table.
func (c *Client) Doctor(ctx context.Context, subjects []string) []Diagnosis {
	var diagnoses []Diagnosis
	for _, check := range c.checkTemporal(ctx) {
		diagnoses = append(diagnoses, Diagnosis{TemporalSubject, check})
	}
	if slices.ContainsFunc(diagnoses, func(d Diagnosis) bool { return !d.OK }) {
		return diagnoses
	}
	connections, err := c.Connections(ctx)
	if err != nil {
		return append(diagnoses, Diagnosis{TemporalSubject, engines.Check{Name: "workers", Message: err.Error()}})
	}
	if len(subjects) == 0 {
		for _, connection := range connections {
			subjects = append(subjects, connection.Name)
		}
	}

	found := make([][]Diagnosis, len(subjects))
	err = parallel.ForIO(ctx, parallel.Indexes(len(subjects)), func(ctx context.Context, i int) error {
		found[i] = c.checkSubject(ctx, subjects[i])
		return nil
	})
	if err != nil {
		diagnoses = append(diagnoses, Diagnosis{TemporalSubject, engines.Check{Name: "workers", Message: err.Error()}})
	}
	return append(diagnoses, slices.Concat(found...)...)
}

func (c *Client) checkSubject(ctx context.Context, subject string) (diagnoses []Diagnosis) {
	request := workflows.ExamineRequest{Connection: subject}
	if strings.Contains(subject, "/") {
		request = workflows.ExamineRequest{Table: subject}
	}
	checks, err := read[[]engines.Check](ctx, c, "Examine", request)
	if err != nil {
		checks = []engines.Check{{Name: "connection", Message: err.Error()}}
	}
	for _, check := range checks {
		diagnoses = append(diagnoses, Diagnosis{subject, check})
	}
	return diagnoses
}

// CheckFiles reads all of a lakehouse table's files, and checks its statistics and deletes against them.
func (c *Client) CheckFiles(ctx context.Context, table string) ([]engines.Check, error) {
	return wait[[]engines.Check](ctx)(c.StartCheckFiles(ctx, table))
}

// StartCheckFiles starts CheckFiles without waiting for its result.
func (c *Client) StartCheckFiles(ctx context.Context, table string) (*Run[[]engines.Check], error) {
	return startRead[[]engines.Check](ctx, c, "ExamineFiles", workflows.ExamineFilesRequest{Table: table})
}

// lastSeenWithin is a little more than a poll lasts. Temporal lists a dead worker for minutes.
const lastSeenWithin = 90 * time.Second

func (c *Client) checkTemporal(ctx context.Context) []engines.Check {
	if c.options.Local != nil {
		return []engines.Check{{Name: "server", OK: true,
			Message: "Embedded, since TEMPORAL_ADDRESS is not set. Each command is its own worker. Connections: " + c.origin() + "."}}
	}
	queue, err := c.temporal.DescribeTaskQueue(ctx, c.options.TaskQueue, enumspb.TASK_QUEUE_TYPE_WORKFLOW)
	if err != nil {
		return []engines.Check{{Name: "server", Message: Explain(err).Error()}}
	}
	server := engines.Check{Name: "server", OK: true, Message: "The cluster answers, and lets this client use the namespace."}
	if _, err := c.Runs(ctx, 1); err != nil {
		server = engines.Check{Name: "server", Message: fmt.Sprintf(
			"The cluster does not list runs, which undo and onerow runs need: %v. Give it a visibility store that takes queries.", err)}
	}
	living := 0
	for _, poller := range queue.GetPollers() {
		if time.Since(poller.GetLastAccessTime().AsTime()) < lastSeenWithin {
			living++
		}
	}
	workers := engines.Check{Name: "workers", OK: living > 0,
		Message: fmt.Sprintf("%s on task queue %q.", english.Plural(living, "worker", ""), c.options.TaskQueue)}
	if !workers.OK {
		workers.Message += " Start one with: onerow worker"
	}
	return []engines.Check{server, workers}
}
