// Package client starts and watches onerow's runs from Go. It talks to Temporal alone, so a
// program that uses it needs no credentials for the data, and links no database driver.
//
// An error that is written for users is an [engines.Error], whose kind [engines.KindOf] returns.
package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"go.temporal.io/api/serviceerror"
	temporal "go.temporal.io/sdk/client"

	"github.com/onerow/onerow/activities"
	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/workflows"
)

// Client starts runs on one task queue. It is safe for use by several goroutines.
type Client struct {
	temporal temporal.Client
	options  Options
	// readQueue is where the workflows that change nothing go.
	readQueue string
	// servesSchedules is set while ServeSchedules runs.
	servesSchedules atomic.Bool
}

// Options are a client's settings. The zero value suits a cluster with "onerow worker".
type Options struct {
	// TaskQueue is the workers' queue, by default "onerow".
	TaskQueue string
	// WorkflowTaskTimeout is how long a worker may take to choose a run's next step before it is considered
	// dead. Zero means Temporal's default.
	WorkflowTaskTimeout time.Duration
	// Local is set when this process runs its own workers, instead of using a cluster's.
	Local LocalWorkers
}

// LocalWorkers runs workers in this process. Each action then gets its own task queue, so that a command never
// resumes a run that it was not asked to.
type LocalWorkers interface {
	// Fingerprint identifies the config without revealing its contents.
	Fingerprint() string
	// Origin says where the config is, in words for a message, and stays the same when it is edited.
	Origin() string
	// Serve makes sure that this process works on the queue from now on.
	Serve(taskQueue string) error
	// ServeOnDemand is Serve for a queue that costs nothing while it has no run. With hasRun the
	// work starts at once.
	ServeOnDemand(taskQueue string, hasRun bool) error
	// Served reports whether any living process works on the queue.
	Served(taskQueue string) bool
}

// New returns a client that uses a connection to Temporal, and closes it in Close.
func New(connection temporal.Client, options Options) *Client {
	options.TaskQueue = cmp.Or(options.TaskQueue, workflows.TaskQueue)
	c := &Client{temporal: connection, options: options, readQueue: options.TaskQueue}
	if options.Local != nil {
		c.readQueue += "-read-" + rand.Text()
	}
	return c
}

// Close closes the connection to Temporal. Runs go on.
func (c *Client) Close() { c.temporal.Close() }

// Deduplicate runs the action to its end. If ctx ends first, the run goes on.
func (c *Client) Deduplicate(ctx context.Context, action engines.Action) (workflows.Result, error) {
	return wait[workflows.Result](ctx)(c.StartDeduplicate(ctx, action, StartOptions{}))
}

// StartOptions are the choices about a run that are not part of its action.
type StartOptions struct {
	// Ask makes the run wait for [Run.Answer] before it removes more than half of the rows.
	Ask bool
	// SavedAction is the id of the saved action that the run is started from, for [RunInfo].
	SavedAction string
}

// StartDeduplicate starts the action, or resumes its unfinished run.
func (c *Client) StartDeduplicate(ctx context.Context, action engines.Action, options StartOptions) (*Run[workflows.Result], error) {
	if err := action.Validate(); err != nil {
		return nil, err
	}
	memo := activities.Note{Table: action.Table, Ask: options.Ask}.Memo()
	if options.SavedAction != "" {
		memo[savedActionKey] = options.SavedAction
	}
	return startWithMemo[workflows.Result](ctx, c, "Deduplicate", action, memo)
}

// Scan says what Deduplicate would do, and changes nothing.
func (c *Client) Scan(ctx context.Context, request workflows.ScanRequest) (workflows.ScanResult, error) {
	return wait[workflows.ScanResult](ctx)(c.StartScan(ctx, request))
}

// StartScan starts a Scan without waiting for its result.
func (c *Client) StartScan(ctx context.Context, request workflows.ScanRequest) (*Run[workflows.ScanResult], error) {
	if err := request.Validate(); err != nil {
		return nil, err
	}
	return startReadOf[workflows.ScanResult](ctx, c, "Scan", request.Table, request)
}

// Undo puts back the rows that a run removed. If ctx ends first, the undo goes on.
func (c *Client) Undo(ctx context.Context, request workflows.UndoRequest) (workflows.UndoResult, error) {
	return wait[workflows.UndoResult](ctx)(c.StartUndo(ctx, request))
}

// StartUndo starts an undo, or resumes it if it has not finished.
func (c *Client) StartUndo(ctx context.Context, request workflows.UndoRequest) (run *Run[workflows.UndoResult], err error) {
	if request.RunID, err = workflows.ParseRunID(request.RunID); err != nil {
		return nil, err
	}
	return startChange[workflows.UndoResult](ctx, c, "Undo", request, activities.Note{Table: request.Table})
}

// Connections names the workers' connections.
func (c *Client) Connections(ctx context.Context) ([]activities.Connection, error) {
	return read[[]activities.Connection](ctx, c, "ListConnections", struct{}{})
}

// Tables returns the full names of a connection's tables, in order.
func (c *Client) Tables(ctx context.Context, connection string) ([]string, error) {
	var tables []string
	request := workflows.TablesRequest{Connection: connection}
	for {
		page, err := read[workflows.TablesPage](ctx, c, "ListTables", request)
		tables = append(tables, page.Tables...)
		if err != nil || page.Next == "" {
			return tables, err
		}
		request.After = page.Next
	}
}

// Describe returns a table's columns and identifier fields.
func (c *Client) Describe(ctx context.Context, table string) (engines.Description, error) {
	return read[engines.Description](ctx, c, "DescribeTable", workflows.TableRequest{Table: table})
}

func read[T, In any](ctx context.Context, c *Client, workflow string, input In) (T, error) {
	return wait[T](ctx)(startRead[T](ctx, c, workflow, input))
}

func wait[T any](ctx context.Context) func(*Run[T], error) (T, error) {
	return func(run *Run[T], err error) (result T, _ error) {
		if err != nil {
			return result, err
		}
		return run.Wait(ctx, nil)
	}
}

// readTimeout ends a read-only workflow whose client has died, since nobody needs its result.
const readTimeout = 7 * engines.Day

func startRead[T, In any](ctx context.Context, c *Client, workflow string, input In) (*Run[T], error) {
	return startReadOf[T](ctx, c, workflow, "", input)
}

// startReadOf notes the table, by which LastCounts finds the result.
func startReadOf[T, In any](ctx context.Context, c *Client, workflow, table string, input In) (*Run[T], error) {
	return start[T](ctx, c, workflow, input, temporal.StartWorkflowOptions{
		Memo:                     activities.Note{Table: table}.Memo(),
		ID:                       readPrefix + strings.ToLower(workflow) + "-" + rand.Text(),
		TaskQueue:                c.readQueue,
		WorkflowExecutionTimeout: readTimeout,
	})
}

func startChange[T, In any](ctx context.Context, c *Client, workflow string, input In, note activities.Note) (*Run[T], error) {
	return startWithMemo[T](ctx, c, workflow, input, note.Memo())
}

// startWithMemo makes the workflow's id from its input, which is how a command finds its own run.
func startWithMemo[T, In any](ctx context.Context, c *Client, workflow string, input In, memo map[string]any) (*Run[T], error) {
	encoded, err := json.Marshal(input)
	if err != nil {
		return nil, err
	}
	sum := sha256.Sum256(encoded)
	options := temporal.StartWorkflowOptions{
		ID:        c.queuePrefix() + strings.ToLower(workflow) + "-" + hex.EncodeToString(sum[:12]),
		TaskQueue: c.options.TaskQueue,
		Memo:      memo,
	}
	if c.options.Local != nil {
		options.TaskQueue = options.ID
	}
	return start[T](ctx, c, workflow, input, options)
}

func (c *Client) queuePrefix() string {
	if c.options.Local != nil {
		return c.options.TaskQueue + "-" + c.options.Local.Fingerprint() + "-"
	}
	return c.options.TaskQueue + "-"
}

func start[T, In any](ctx context.Context, c *Client, workflow string, input In, options temporal.StartWorkflowOptions) (*Run[T], error) {
	options.WorkflowExecutionErrorWhenAlreadyStarted = true
	options.WorkflowTaskTimeout = c.options.WorkflowTaskTimeout
	var run *Run[T]
	started, err := c.temporal.ExecuteWorkflow(ctx, options, workflow, input)
	if unfinished, ok := errors.AsType[*serviceerror.WorkflowExecutionAlreadyStarted](err); ok {
		run = newRun[T](c, options.ID, unfinished.RunId)
		run.Resumed = true
	} else if err != nil {
		return nil, fmt.Errorf("Temporal did not start the run: %w", err)
	} else {
		run = newRun[T](c, options.ID, started.GetRunID())
	}
	// Start the worker last. One that started earlier could finish an interrupted run unnoticed, and the new
	// run would then report that there was nothing to do.
	return run, c.serve(options.TaskQueue)
}

// withoutWorkers returns a client that starts no local worker, for a process that may be about to exit.
func (c *Client) withoutWorkers() *Client {
	return New(c.temporal, Options{TaskQueue: c.options.TaskQueue, WorkflowTaskTimeout: c.options.WorkflowTaskTimeout})
}

// serve starts a local worker, if there are any, on a queue that has just received a run.
func (c *Client) serve(taskQueue string) error {
	switch {
	case c.options.Local == nil:
		return nil
	case taskQueue == c.readQueue:
		return c.options.Local.Serve(taskQueue)
	}
	return c.options.Local.ServeOnDemand(taskQueue, true)
}
