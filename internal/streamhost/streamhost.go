// Package streamhost opens a stream's source and outputs, and runs one instance of it.
package streamhost

import (
	"context"
	"io"
	"os"
	"slices"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/kafka"
	"github.com/onerow/onerow/engines/streams"
	"github.com/onerow/onerow/internal/connections"
	"github.com/onerow/onerow/internal/stream"
	"github.com/onerow/onerow/internal/stream/upsert"
)

// Stdio is the standard input and output of a stream that runs in the CLI. A worker has none.
type Stdio struct{ In, Out *os.File }

// instance holds the source and outputs that one stream instance has opened.
type instance struct {
	connections *connections.Set
	stdio       *Stdio
	job         *stream.Job
	from        streams.Topic
	// source is nil unless the stream reads a topic.
	source *kafka.Cluster
	opened []io.Closer
}

// Run runs one instance of a stream until its input or ctx ends. On a worker, stdio is nil.
func Run(ctx context.Context, c *connections.Set, stdio *Stdio, action streams.Action, watcher streams.Watcher) error {
	job, err := stream.NewJob(action, c.Resources, watcher)
	if err != nil {
		return err
	}
	p := &instance{connections: c, stdio: stdio, job: job}
	defer p.close()
	if stdio != nil {
		if err := stream.CheckFiles(action, stdio.In, stdio.Out); err != nil {
			return err
		}
	}
	p.from, _ = streams.ParseTopic(action.From)
	if action.From != "" {
		if p.source, err = p.connections.Cluster(p.from.Connection); err != nil {
			return err
		}
	}
	passed, err := p.openOutput(ctx)
	if err != nil {
		return err
	}
	dead, err := p.openDeadLetters(ctx)
	if err != nil {
		return err
	}
	if p.source == nil {
		return job.RunLines(ctx, stdio.In, stream.Outputs{Passed: passed.Sink, Dead: dead.Sink})
	}
	return p.source.Run(ctx, job, p.from.Name, passed, dead)
}

func (p *instance) close() {
	for _, opened := range slices.Backward(p.opened) {
		_ = opened.Close() // Every write has been acknowledged.
	}
}

func (p *instance) openOutput(ctx context.Context) (kafka.Output, error) {
	action := p.job.Action
	if action.To == "" {
		return kafka.Output{Sink: &stream.LineSink{Out: p.stdio.Out}}, nil
	}
	to, isTopic := streams.ParseTopic(action.To)
	if p.connections.TakesUpserts(to.Connection) {
		return p.openTable(ctx)
	}
	cluster, err := p.connections.Cluster(to.Connection)
	switch {
	case err != nil:
		return kafka.Output{}, err
	case !isTopic:
		return kafka.Output{}, engines.Invalid.Errorf("%q is not a topic's name, which has letters, digits, dots, dashes and underscores.", to.Name)
	case to.Connection == p.from.Connection:
		return kafka.Output{Topic: to.Name}, nil
	case action.From != "" && !action.AtLeastOnce:
		return kafka.Output{}, engines.Refused.Errorf("%s and %s are on two connections, which no transaction can span. Nothing was changed.\n"+
			"Use --at-least-once: no event is lost, but one may be written again after a crash.", p.from, to)
	}
	return p.track(cluster.OpenSink(ctx, to.Name, kafka.Source{Cluster: p.source, Topic: p.from.Name}, p.job.Watcher.Say))
}

func (p *instance) openTable(ctx context.Context) (kafka.Output, error) {
	table, err := engines.ParseTableName(p.job.Action.To)
	if err != nil {
		return kafka.Output{}, err
	}
	engine, err := p.connections.OpenUpsert(ctx, table)
	if err != nil {
		return kafka.Output{}, err
	}
	output, err := p.track(upsert.Open(ctx, engine, table, p.job))
	output.Unordered = true
	return output, err
}

// openDeadLetters treats the name as a topic if it starts with a Kafka connection's name, and
// otherwise as a file.
func (p *instance) openDeadLetters(ctx context.Context) (kafka.Output, error) {
	name := p.job.Action.DeadLetter
	to, isTopic := streams.ParseTopic(name)
	switch {
	case name == "":
		return kafka.Output{}, nil
	case isTopic && to.Connection == p.from.Connection:
		return kafka.Output{Topic: to.Name}, nil
	case isTopic && p.connections.HasTopics(to.Connection):
		cluster, err := p.connections.Cluster(to.Connection)
		if err != nil {
			return kafka.Output{}, err
		}
		return p.track(cluster.OpenDeadLetters(ctx, to.Name, p.job.Watcher.Say))
	case p.stdio == nil: // Whoever can start a workflow must not be able to write a worker's files.
		return kafka.Output{}, engines.Invalid.Errorf("On a worker, dead_letter must be a topic, such as %s-invalid.", p.from)
	}
	return p.track(stream.OpenDeadLetterFile(name))
}

type closingSink interface {
	stream.Sink
	io.Closer
}

func (p *instance) track(sink closingSink, err error) (kafka.Output, error) {
	if err != nil {
		return kafka.Output{}, err
	}
	p.opened = append(p.opened, sink)
	return kafka.Output{Sink: sink}, nil
}
