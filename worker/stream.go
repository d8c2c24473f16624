package worker

import (
	"cmp"
	"context"
	"io"
	"os"
	"reflect"
	"slices"

	"github.com/onerow/onerow/activities"
	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/kafka"
	"github.com/onerow/onerow/engines/postgres"
	"github.com/onerow/onerow/engines/stream"
	"github.com/onerow/onerow/engines/stream/upsert"
)

// kafkaKind is a connection that holds topics, and no tables.
var kafkaKind = engineKind{
	settings: reflect.TypeFor[kafkaSettings](),
	needs:    `"brokers:", such as ["localhost:9092"]`,
	check: func(name string, entry connection) error {
		_, err := kafka.NewCluster(name, entry.settings)
		return err
	},
	open: func(_ context.Context, name string, _ connection, _ engines.Resources) (engines.Engine, error) {
		return nil, engines.Invalid.Errorf("Connection %s is Kafka, which has topics and no tables. Use onerow stream --from %[1]s/TOPIC.", name)
	},
}

// Console is what a stream that runs in a command has, and one on a worker has not.
type Console struct {
	In, Out *os.File
	// MemoryLimit is as in Options.
	MemoryLimit int64
}

// RunStream runs a stream in this process, without Temporal, until its input or ctx ends.
func RunStream(ctx context.Context, config Config, console Console, action engines.StreamAction, watcher engines.StreamWatcher) error {
	resources := engines.Resources{Memory: limitMemory(console.MemoryLimit), ScratchDir: os.TempDir()}
	return runStream(ctx, newConnections(config, Home{}, resources), &console, action, watcher)
}

func (w *Worker) streamSteps() *activities.Streams {
	return &activities.Streams{Run: func(ctx context.Context, action engines.StreamAction, watcher engines.StreamWatcher) error {
		defer w.Metrics.Watch(action.StreamName(), watcher.Meter)()
		return runStream(ctx, w.connections, nil, action, watcher)
	}}
}

// plumbing is what one stream has opened.
type plumbing struct {
	connections *connections
	// console is nil on a worker.
	console *Console
	job     *stream.Job
	from    engines.Topic
	// source is nil unless the stream reads a topic.
	source *kafka.Cluster
	opened []io.Closer
}

func runStream(ctx context.Context, c *connections, console *Console, action engines.StreamAction, watcher engines.StreamWatcher) error {
	job, err := stream.NewJob(action, c.resources, watcher)
	if err != nil {
		return err
	}
	p := &plumbing{connections: c, console: console, job: job}
	defer p.close()
	if console != nil {
		if err := stream.CheckFiles(action, console.In, console.Out); err != nil {
			return err
		}
	}
	if p.from, _ = engines.ParseTopic(action.From); action.From != "" {
		if p.source, err = p.cluster(p.from.Connection); err != nil {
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
		return job.RunLines(ctx, console.In, stream.Outputs{Passed: passed.Sink, Dead: dead.Sink})
	}
	return p.source.Run(ctx, job, p.from.Name, passed, dead)
}

func (p *plumbing) close() {
	for _, opened := range slices.Backward(p.opened) {
		_ = opened.Close() // Every write has been acknowledged.
	}
}

func (p *plumbing) cluster(name string) (*kafka.Cluster, error) {
	entry, err := p.connections.find(name)
	if err == nil && entry.engine != "kafka" {
		err = engines.Invalid.Errorf("Connection %s is not Kafka. A stream reads stdin or a Kafka topic, "+
			"and writes stdout, a Kafka topic or a PostgreSQL table.", name)
	}
	if err != nil {
		return nil, err
	}
	return kafka.NewCluster(name, entry.settings)
}

func (p *plumbing) openOutput(ctx context.Context) (kafka.Output, error) {
	action := p.job.Action
	if action.To == "" {
		return kafka.Output{Sink: &stream.LineSink{Out: p.console.Out}}, nil
	}
	to, isTopic := engines.ParseTopic(action.To)
	if entry, err := p.connections.find(to.Connection); err == nil && entry.engine == "postgres" {
		return p.openTable(ctx, entry)
	}
	cluster, err := p.cluster(to.Connection)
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
	return p.keep(cluster.OpenSink(ctx, to.Name, kafka.Source{Cluster: p.source, Topic: p.from.Name}, p.job.Watcher.Say))
}

func (p *plumbing) openTable(ctx context.Context, entry connection) (kafka.Output, error) {
	table, nameErr := engines.ParseTableName(p.job.Action.To)
	if nameErr == nil && entry.isOn("read_only") {
		return kafka.Output{}, activities.ReadOnlyRefusal(table)
	}
	engine, err := postgres.Open(ctx, entry.settings["url"], p.connections.resources)
	if err = cmp.Or(nameErr, err); err != nil {
		return kafka.Output{}, err
	}
	output, err := p.keep(upsert.Open(ctx, engine, table, p.job))
	output.Unordered = true
	return output, err
}

// openDeadLetters takes the name for a topic if it starts with a Kafka connection's, and else for a file.
func (p *plumbing) openDeadLetters(ctx context.Context) (kafka.Output, error) {
	name := p.job.Action.DeadLetter
	to, isTopic := engines.ParseTopic(name)
	switch {
	case name == "":
		return kafka.Output{}, nil
	case isTopic && to.Connection == p.from.Connection:
		return kafka.Output{Topic: to.Name}, nil
	case isTopic && p.connections.config.connections[to.Connection].engine == "kafka":
		cluster, err := p.cluster(to.Connection)
		if err != nil {
			return kafka.Output{}, err
		}
		return p.keep(cluster.OpenDeadLetters(ctx, to.Name, p.job.Watcher.Say))
	case p.console == nil: // Whoever can start a workflow must not be able to write a worker's files.
		return kafka.Output{}, engines.Invalid.Errorf("On a worker, dead_letter must be a topic, such as %s-invalid.", p.from)
	}
	return p.keep(stream.OpenDeadLetterFile(name))
}

type closingSink interface {
	stream.Sink
	io.Closer
}

func (p *plumbing) keep(sink closingSink, err error) (kafka.Output, error) {
	if err != nil {
		return kafka.Output{}, err
	}
	p.opened = append(p.opened, sink)
	return kafka.Output{Sink: sink}, nil
}
