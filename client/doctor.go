package client

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
	enumspb "go.temporal.io/api/enums/v1"
	"golang.org/x/sync/errgroup"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/workflows"
)

// Diagnosis is the outcome of one check.
type Diagnosis struct {
	// Subject is "Temporal", a connection or a table.
	Subject string `json:"subject"`
	engines.Finding
}

// TemporalSubject is the Subject of the checks of Temporal and the workers.
const TemporalSubject = "Temporal"

// Doctor checks Temporal, the workers, and then from a worker each of the connections and tables
// that are named, or every connection. It changes no table.
func (c *Client) Doctor(ctx context.Context, subjects []string) []Diagnosis {
	var diagnoses []Diagnosis
	for _, finding := range c.examineTemporal(ctx) {
		diagnoses = append(diagnoses, Diagnosis{TemporalSubject, finding})
	}
	if slices.ContainsFunc(diagnoses, func(d Diagnosis) bool { return !d.OK }) {
		return diagnoses
	}
	connections, err := c.Connections(ctx)
	if err != nil {
		return append(diagnoses, Diagnosis{TemporalSubject, engines.Finding{Check: "workers", Message: err.Error()}})
	}
	if len(subjects) == 0 {
		for _, connection := range connections {
			subjects = append(subjects, connection.Name)
		}
	}

	found := make([][]Diagnosis, len(subjects))
	var group errgroup.Group
	group.SetLimit(8)
	for i, subject := range subjects {
		group.Go(func() error {
			found[i] = c.examine(ctx, subject)
			return nil
		})
	}
	_ = group.Wait() // What goes wrong is a finding.
	return append(diagnoses, slices.Concat(found...)...)
}

func (c *Client) examine(ctx context.Context, subject string) (diagnoses []Diagnosis) {
	request := workflows.ExamineRequest{Connection: subject}
	if strings.Contains(subject, "/") {
		request = workflows.ExamineRequest{Table: subject}
	}
	findings, err := read[[]engines.Finding](ctx, c, "Examine", request)
	if err != nil {
		findings = []engines.Finding{{Check: "connection", Message: err.Error()}}
	}
	for _, finding := range findings {
		diagnoses = append(diagnoses, Diagnosis{subject, finding})
	}
	return diagnoses
}

// ExamineFiles reads all of a lakehouse table's files, and checks its statistics and deletes against them.
func (c *Client) ExamineFiles(ctx context.Context, table string) ([]engines.Finding, error) {
	return wait[[]engines.Finding](ctx)(c.StartExamineFiles(ctx, table))
}

// StartExamineFiles is ExamineFiles for those who want to watch it.
func (c *Client) StartExamineFiles(ctx context.Context, table string) (*Run[[]engines.Finding], error) {
	return startRead[[]engines.Finding](ctx, c, "ExamineFiles", workflows.ExamineFilesRequest{Table: table})
}

// lastSeenWithin is a little more than a poll lasts. Temporal lists a dead worker for minutes.
const lastSeenWithin = 90 * time.Second

func (c *Client) examineTemporal(ctx context.Context) []engines.Finding {
	if c.options.Local != nil {
		return []engines.Finding{{Check: "server", OK: true,
			Message: "Embedded, since TEMPORAL_ADDRESS is not set. Each command is its own worker. Connections: " + c.origin() + "."}}
	}
	queue, err := c.temporal.DescribeTaskQueue(ctx, c.options.TaskQueue, enumspb.TASK_QUEUE_TYPE_WORKFLOW)
	if err != nil {
		return []engines.Finding{{Check: "server", Message: Explain(err).Error()}}
	}
	server := engines.Finding{Check: "server", OK: true, Message: "The cluster answers, and lets this client use the namespace."}
	if _, err := c.Runs(ctx, 1); err != nil {
		server = engines.Finding{Check: "server", Message: fmt.Sprintf(
			"The cluster does not list runs, which undo and onerow runs need: %v. Give it a visibility store that takes queries.", err)}
	}
	living := 0
	for _, poller := range queue.GetPollers() {
		if time.Since(poller.GetLastAccessTime().AsTime()) < lastSeenWithin {
			living++
		}
	}
	workers := engines.Finding{Check: "workers", OK: living > 0,
		Message: fmt.Sprintf("%s on task queue %q.", english.Plural(living, "worker", ""), c.options.TaskQueue)}
	if !workers.OK {
		workers.Message += " Start one with: onerow worker"
	}
	return []engines.Finding{server, workers}
}
