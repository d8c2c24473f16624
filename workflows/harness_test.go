package workflows_test

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/worker"

	"github.com/onerow/onerow/activities"
	"github.com/onerow/onerow/client"
	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/datatype"
	"github.com/onerow/onerow/internal/budget"
	"github.com/onerow/onerow/workflows"
	"github.com/onerow/onerow/workflows/workflowtest"
)

// These tests run on a real Temporal server, with an engine that follows a script: they are about
// the answers that a real store gives too rarely to be waited for. Those in cmd/onerow use real stores.

var (
	orders   = engines.TableName{Connection: "dwh", Namespace: []string{"sales"}, Name: "orders"}
	byID     = engines.Action{Table: orders.String(), Keys: engines.Names{"id"}}
	backedUp = engines.Action{Table: orders.String(), Keys: engines.Names{"id"}, Backup: true}
	stats    = engines.Stats{Rows: 1042, RowsToRemove: 42, DuplicateKeys: 17, MaxCopies: 5}
	removal  = engines.Removal{Stats: stats, PreviousSnapshot: "4632019173921515424", Snapshot: "7", Reversible: true, KeptFor: 14 * engines.Day}
)

// script is an engine whose every step succeeds, unless a test says otherwise.
type script struct {
	tableID    string
	found      engines.ScanResult
	backupRows int64
	tables     []engines.TableName
	// on replaces what a step does before it succeeds. Its last argument counts the calls, from 1.
	on      map[string]func(ctx context.Context, attempt engines.Attempt, call int) error
	resolve func(checkpoint string) *engines.Removal

	mutex sync.Mutex
	calls []string
	parts map[engines.Part]int
	// snapshot is what a follow sees, and looks counts how often it has looked.
	snapshot string
	looks    int
	health   engines.Health
	posted   []string
	// refused is a table that cannot be scanned.
	refused string
}

func (s *script) step(ctx context.Context, name string, attempt engines.Attempt) error {
	s.mutex.Lock()
	s.calls = append(s.calls, name)
	s.mutex.Unlock()
	if do := s.on[name]; do != nil {
		return do(ctx, attempt, s.count(name))
	}
	return nil
}

func (s *script) called() []string {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return slices.Clone(s.calls)
}

func (s *script) count(name string) int {
	return len(slices.DeleteFunc(s.called(), func(other string) bool { return other != name }))
}

func (s *script) List() []activities.Connection {
	return []activities.Connection{{Name: "dwh", Engine: "iceberg", Capabilities: engines.Capabilities{DataFiles: true}}}
}

func (s *script) Engine(context.Context, string) (engines.Engine, error) { return s, nil }

func (s *script) Checker(context.Context, string) (engines.Checker, error) { return s, nil }

func (s *script) CheckAccess(ctx context.Context, _ *engines.TableName) ([]engines.Check, error) {
	return []engines.Check{{Name: "catalog", OK: true}}, s.step(ctx, "examine", nil)
}

func (s *script) Close() error { return nil }

func (s *script) ListTables(_ context.Context, after string, limit int) ([]engines.TableName, error) {
	return engines.Page(slices.Clone(s.tables), after, limit), nil
}

func (s *script) Describe(ctx context.Context, table engines.TableName) (engines.Description, error) {
	s.mutex.Lock()
	id := s.tableID
	s.mutex.Unlock()
	columns := []datatype.Column{{Name: "id", Type: "long", Kind: datatype.Integer}}
	return engines.Description{Table: table.String(), Engine: "iceberg", ID: id, Columns: columns,
		Capabilities: engines.Capabilities{DataFiles: true}}, s.step(ctx, "describe", nil)
}

func (s *script) post(ctx context.Context, _ string, document []byte) error {
	s.mutex.Lock()
	s.posted = append(s.posted, string(document))
	s.mutex.Unlock()
	return s.step(ctx, "post", nil)
}

func (s *script) HashRows(ctx context.Context, _ engines.Run, attempt engines.Attempt, visit func([][]uint64)) error {
	visit([][]uint64{{1, 2, 3}})
	return s.step(ctx, "hash", attempt)
}

func (s *script) Scan(ctx context.Context, job engines.Job, attempt engines.Attempt) (engines.ScanResult, error) {
	if job.Table.Name == s.refused {
		return engines.ScanResult{}, engines.Refused.Errorf("It is <!channel>.")
	}
	return s.found, s.step(ctx, "scan", attempt)
}

func (s *script) RunPart(ctx context.Context, _ engines.Job, part engines.Part, attempt engines.Attempt) error {
	s.mutex.Lock()
	s.parts[part]++
	s.mutex.Unlock()
	return s.step(ctx, part.Stage, attempt)
}

func (s *script) Gather(ctx context.Context, _ engines.Job, _ engines.Distribution, attempt engines.Attempt) (engines.ScanResult, error) {
	return s.found, s.step(ctx, "gather", attempt)
}

func (s *script) Backup(ctx context.Context, job engines.Job, _ engines.ScanResult, attempt engines.Attempt) (engines.Backup, error) {
	backup := engines.Backup{Table: job.Table.Sibling("orders_backup_" + job.RunID), Rows: stats.Rows}
	s.tables = append(s.tables, backup.Table)
	return backup, s.step(ctx, "backup", attempt)
}

func (s *script) WriteReport(ctx context.Context, _ engines.Job, _ engines.ScanResult, _ string, attempt engines.Attempt) (int64, error) {
	return stats.RowsToRemove + stats.DuplicateKeys, s.step(ctx, "report", attempt)
}

func (s *script) CountBackup(ctx context.Context, _ engines.Backup) (int64, error) {
	return s.backupRows, s.step(ctx, "count", nil)
}

func (s *script) Delete(ctx context.Context, _ engines.Job, _ engines.ScanResult, attempt engines.Attempt) (engines.Removal, error) {
	return removal, s.step(ctx, "delete", attempt)
}

func (s *script) Resolve(ctx context.Context, _ engines.Run, attempt engines.Attempt) (*engines.Removal, error) {
	if err := s.step(ctx, "resolve", attempt); err != nil || s.resolve == nil {
		return nil, err
	}
	return s.resolve(attempt.Checkpoint()), nil
}

func (s *script) Undo(ctx context.Context, _ engines.UndoJob, attempt engines.Attempt) (engines.Restoration, error) {
	return engines.Restoration{RowsRestored: stats.RowsToRemove}, s.step(ctx, "undo", attempt)
}

// stage is a scripted engine, its workers and a client.
type stage struct {
	*script
	*client.Client

	t      *testing.T
	server *workflowtest.Server
	queue  string
}

func newStage(t *testing.T) *stage {
	t.Helper()
	t.Parallel()
	s := &stage{t: t, server: workflowtest.Shared(t), queue: workflowtest.NewTaskQueue()}
	s.Client = client.New(s.server.Client, client.Options{TaskQueue: s.queue})
	s.script = &script{
		tableID:    "id-" + s.queue,
		found:      engines.ScanResult{Stats: stats, Keys: []string{"id"}, Warnings: []engines.Warning{}},
		backupRows: stats.Rows,
		health:     engines.Health{Files: 700},
		on:         map[string]func(context.Context, engines.Attempt, int) error{},
		parts:      map[engines.Part]int{},
	}
	for _, queue := range []string{s.queue, workflows.PartsQueue(s.queue)} {
		started := worker.New(s.server.Client, queue, worker.Options{DeadlockDetectionTimeout: time.Minute, BuildID: "test"})
		workflows.Register(started, time.Minute)
		started.RegisterActivity(&activities.Activities{Connections: s.script, Reports: activities.Reports{Folder: "/reports"}, Memory: budget.NewMemory(1 << 30), Post: s.post})
		started.RegisterActivity(&activities.Streams{Run: s.runStream})
		require.NoError(t, started.Start())
		t.Cleanup(started.Stop)
	}
	return s
}

func (s *stage) start(action engines.Action, options client.StartOptions) *client.Run[workflows.Result] {
	s.t.Helper()
	run, err := s.StartDeduplicate(s.t.Context(), action, options)
	require.NoError(s.t, err)
	return run
}

// fail makes a step fail on its first calls.
func (s *stage) fail(step string, calls int, err error) {
	s.on[step] = func(_ context.Context, _ engines.Attempt, call int) error {
		if call <= calls {
			return err
		}
		return nil
	}
}

// hang makes a step's first call save the checkpoint, if there is one, and then wait to be cancelled.
func (s *stage) hang(step, checkpoint string) (reached <-chan struct{}) {
	hanging := make(chan struct{})
	s.on[step] = func(ctx context.Context, attempt engines.Attempt, call int) error {
		if call > 1 {
			return nil
		}
		if checkpoint != "" {
			if err := attempt.Save(ctx, checkpoint); err != nil {
				return err
			}
		}
		close(hanging)
		<-ctx.Done()
		return ctx.Err()
	}
	return hanging
}

// landsWith makes Resolve find a commit if it is given this checkpoint.
func (s *stage) landsWith(checkpoint string) {
	s.resolve = func(given string) *engines.Removal {
		if given == checkpoint {
			return &removal
		}
		return nil
	}
}

func requireKind(t *testing.T, kind engines.ErrorKind, err error, parts ...string) {
	t.Helper()
	require.Equal(t, kind, engines.KindOf(err), "%v", err)
	for _, part := range parts {
		require.ErrorContains(t, err, part)
	}
}
