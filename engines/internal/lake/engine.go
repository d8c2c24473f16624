package lake

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"

	"golang.org/x/sync/errgroup"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/columns"
)

// Engine implements engines.Engine, engines.Splitter and engines.Maintainer for one catalog.
type Engine struct {
	catalog   Catalog
	resources engines.Resources
}

// New returns an engine that owns the catalog.
func New(catalog Catalog, resources engines.Resources) *Engine {
	return &Engine{catalog: catalog, resources: resources}
}

// Close implements engines.Engine.
func (e *Engine) Close() error { return e.catalog.Close() }

// ListTables implements engines.Engine.
func (e *Engine) ListTables(ctx context.Context, after string, limit int) ([]engines.TableName, error) {
	tables, err := e.catalog.Tables(ctx)
	return engines.Page(tables, after, limit), err
}

// Describe implements engines.Engine.
func (e *Engine) Describe(ctx context.Context, name engines.TableName) (engines.Description, error) {
	table, err := e.load(ctx, name)
	if err != nil {
		return engines.Description{}, err
	}
	return describe(name, table.Info()), nil
}

func describe(name engines.TableName, info Info) engines.Description {
	return engines.Description{
		Table: name.String(), Engine: info.Format, ID: info.ID, Columns: info.Schema.Describe(), Identifier: info.Identifier,
	}
}

func (e *Engine) load(ctx context.Context, name engines.TableName) (Table, error) {
	table, err := e.catalog.Load(ctx, name)
	if errors.Is(err, ErrNoTable) {
		existing, _ := e.catalog.Tables(ctx) // The list only helps the message.
		return nil, name.NotFound(existing)
	} else if err != nil && engines.KindOf(err) == "" {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return table, err
}

// loadOwn refuses a table other than the one that the run began with.
func (e *Engine) loadOwn(ctx context.Context, name engines.TableName, id string) (Table, error) {
	table, err := e.load(ctx, name)
	if err != nil {
		return nil, err
	}
	return table, describe(name, table.Info()).Is(id)
}

// step is one attempt at one step of a run.
type step struct {
	resources engines.Resources
	job       engines.Job
	attempt   engines.Attempt
	table     Table
	info      Info
	rule      rule
	scratch   scratch
}

func (e *Engine) begin(ctx context.Context, job engines.Job, attempt engines.Attempt) (*step, error) {
	table, err := e.loadOwn(ctx, job.Table, job.TableID)
	if err != nil {
		return nil, err
	}
	return e.beginOn(table, job, attempt)
}

func (e *Engine) beginOn(table Table, job engines.Job, attempt engines.Attempt) (s *step, err error) {
	s = e.stepOn(table, job, attempt)
	s.rule, err = bind(job, s.info)
	return s, err
}

// stepOn makes a step that has no rule.
func (e *Engine) stepOn(table Table, job engines.Job, attempt engines.Attempt) *step {
	info := withResources(table.Info(), e.resources)
	return &step{resources: e.resources, job: job, attempt: attempt, table: table, info: info, scratch: scratchFor(info, job.ID())}
}

// withResources has the table's files read and written within the worker's limits.
func withResources(info Info, resources engines.Resources) Info {
	info.Store = columns.WithResources(info.Store, resources)
	return info
}

// open opens a data file. It refuses one whose length is not the recorded one, in which no
// position could be trusted.
func open(ctx context.Context, info Info, file *File) (columns.Source, error) {
	opened, err := columns.Open(ctx, info.Store, file.Path)
	if err != nil {
		return columns.Source{}, err
	}
	if rows := opened.Rows(); rows != file.Rows {
		_ = opened.Close()
		return columns.Source{}, engines.Refused.Errorf("%s holds %d rows, and the table's metadata says %d. "+
			"The file was changed behind the table's back: restore it.", file.Path, rows, file.Rows)
	}
	return columns.Source{File: opened, Schema: info.Schema, Partition: file.Partition.Values}, nil
}

// inParallel does the items on all cores. Each goroutine calls start once, for its own way of doing one.
func inParallel[T any](ctx context.Context, items []T, start func() func(context.Context, T) error) error {
	return inParallelOn(ctx, runtime.GOMAXPROCS(0), items, start)
}

// eachWaiting is inParallel for work that mostly waits for storage.
func eachWaiting[T any](ctx context.Context, items []T, do func(context.Context, T) error) error {
	return inParallelOn(ctx, max(8, runtime.GOMAXPROCS(0)), items, func() func(context.Context, T) error { return do })
}

func inParallelOn[T any](ctx context.Context, goroutines int, items []T, start func() func(context.Context, T) error) error {
	queue := make(chan T, len(items))
	for _, item := range items {
		queue <- item
	}
	close(queue)
	group, ctx := errgroup.WithContext(ctx)
	for range min(goroutines, len(items)) {
		group.Go(func() (err error) {
			// Temporal catches a panic only on a step's own goroutine, and one here would end every run on the worker.
			defer func() {
				if cause := recover(); cause != nil {
					err = engines.Failed.Errorf("onerow met something that it cannot handle: %v. Please report this:\n%s", cause, debug.Stack())
				}
			}()
			do := start()
			for item := range queue {
				if err := ctx.Err(); err != nil {
					return err
				}
				if err := do(ctx, item); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}

func indexes(n int) []int {
	all := make([]int, n)
	for i := range all {
		all[i] = i
	}
	return all
}
