package metrics

import (
	"encoding/json"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/onerow/onerow/activities"
	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/workflows"
)

// runMetrics counts each run on the worker that ends it.
type runMetrics struct {
	interceptor.WorkerInterceptorBase

	runs, rowsScanned, rowsRemoved, keysDeleted, rowsRestored, filesRewritten, bytesDeleted *prometheus.CounterVec

	duration                                            *prometheus.HistogramVec
	lastSuccess, lastFailure, duplicateRows, tableBytes *prometheus.GaugeVec
}

func newRunMetrics(registry *prometheus.Registry) runMetrics {
	with := promauto.With(registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return with.NewCounterVec(prometheus.CounterOpts{Name: "onerow_" + name + "_total", Help: help}, labels)
	}
	gauge := func(name, help string, labels ...string) *prometheus.GaugeVec {
		return with.NewGaugeVec(prometheus.GaugeOpts{Name: "onerow_" + name, Help: help}, labels)
	}
	return runMetrics{
		runs:           counter("runs", "Runs that ended.", "workflow", "status", "table"),
		rowsScanned:    counter("rows_scanned", "Rows that scans and deduplications covered.", "table"),
		rowsRemoved:    counter("rows_removed", "Duplicate rows removed.", "table"),
		keysDeleted:    counter("keys_deleted", "Keys that lost all of their rows to a delete marker.", "table"),
		rowsRestored:   counter("rows_restored", "Rows that an undo put back.", "table"),
		filesRewritten: counter("files_rewritten", "Files that an optimize replaced.", "table"),
		bytesDeleted:   counter("bytes_deleted", "Bytes that a vacuum deleted.", "table"),
		tableBytes:     gauge("table_bytes", "Size of a table's data files after its last optimize.", "table"),
		lastSuccess:    gauge("last_success_timestamp_seconds", "When a run on a table last completed.", "workflow", "table"),
		lastFailure:    gauge("last_failure_timestamp_seconds", "When a run on a table last failed, was refused, or did not reach it.", "workflow", "table"),
		duplicateRows:  gauge("duplicate_rows", "Rows that the last scan of a table would remove, or that the last deduplication left.", "table"),
		duration: with.NewHistogramVec(prometheus.HistogramOpts{Name: "onerow_run_duration_seconds", Help: "Time from a run's start to its end.",
			Buckets: prometheus.ExponentialBuckets(0.25, 4, 10)}, []string{"workflow"}),
	}
}

var countedWorkflows = []string{"Deduplicate", "Scan", "Undo", "Optimize", "Vacuum", "Pipeline"}

func (m *runMetrics) InterceptWorkflow(_ workflow.Context, next interceptor.WorkflowInboundInterceptor) interceptor.WorkflowInboundInterceptor {
	return &countedRun{WorkflowInboundInterceptorBase: interceptor.WorkflowInboundInterceptorBase{Next: next}, runMetrics: m}
}

type countedRun struct {
	interceptor.WorkflowInboundInterceptorBase
	*runMetrics
}

func (r *countedRun) ExecuteWorkflow(ctx workflow.Context, in *interceptor.ExecuteWorkflowInput) (any, error) {
	name, began := workflow.GetInfo(ctx).WorkflowType.Name, workflow.Now(ctx)
	result, err := r.Next.ExecuteWorkflow(ctx, in)
	if workflow.IsReplaying(ctx) || !slices.Contains(countedWorkflows, name) {
		return result, err
	}
	table := tableOf(in)
	r.runs.WithLabelValues(name, statusOf(err), table).Inc()
	r.duration.WithLabelValues(name).Observe(workflow.Now(ctx).Sub(began).Seconds())
	if err != nil {
		workflow.GetLogger(ctx).Warn("Run stopped", "status", statusOf(err), "error", activities.Cause(err).Error())
	}
	switch pipeline, _ := result.(workflows.PipelineResult); {
	case name == "Pipeline":
		r.countTables(append(pipeline.Tables, workflows.StoppedResult(err).Tables...))
	case err != nil && table != "":
		r.lastFailure.WithLabelValues(name, table).SetToCurrentTime()
	case err == nil:
		if table := r.count(result); table != "" {
			r.lastSuccess.WithLabelValues(name, table).SetToCurrentTime()
		}
	}
	return result, err
}

// tableOf returns the table that a run was asked to work on, which need not exist, or "".
func tableOf(in *interceptor.ExecuteWorkflowInput) string {
	var request struct{ Table string }
	if len(in.Args) > 0 {
		argument, _ := in.Args[0].(json.RawMessage)
		_ = json.Unmarshal(argument, &request) // The workflow has reported a malformed one.
	}
	return request.Table
}

// countTables also notes the tables that a pipeline never reached, which have no run of their own.
func (m *runMetrics) countTables(lines []workflows.TableResult) {
	for _, line := range lines {
		if line.Status.IsProblem() || line.Status == workflows.StepNotRun {
			m.lastFailure.WithLabelValues("Pipeline", line.Table).SetToCurrentTime()
		} else {
			m.lastSuccess.WithLabelValues("Pipeline", line.Table).SetToCurrentTime()
		}
	}
}

func statusOf(err error) string {
	switch kind := engines.KindOf(activities.Cause(err)); {
	case err == nil:
		return "completed"
	case temporal.IsCanceledError(err):
		return "cancelled"
	case kind == engines.Refused:
		return "refused"
	}
	return "failed"
}

// count returns the table of a run that has one.
func (m *runMetrics) count(result any) (table string) {
	add := func(counter *prometheus.CounterVec, of string, amount int64) {
		table = of
		counter.WithLabelValues(of).Add(float64(max(amount, 0)))
	}
	switch result := result.(type) {
	case workflows.Result:
		add(m.rowsScanned, result.Table, result.RowsBefore)
		add(m.rowsRemoved, result.Table, result.RowsRemoved)
		add(m.keysDeleted, result.Table, result.KeysDeleted)
		m.duplicateRows.WithLabelValues(result.Table).Set(float64(result.KeysLeft)) // Each has at least one.
	case workflows.ScanResult:
		add(m.rowsScanned, result.Table, result.Rows)
		m.duplicateRows.WithLabelValues(result.Table).Set(float64(result.RowsToRemove))
	case workflows.UndoResult:
		add(m.rowsRestored, result.Table, result.RowsRestored)
	case workflows.OptimizeResult:
		add(m.filesRewritten, result.Table, result.FilesRewritten)
		m.tableBytes.WithLabelValues(result.Table).Set(float64(result.BytesAfter))
	case workflows.VacuumResult:
		if !result.DryRun {
			add(m.bytesDeleted, result.Table, result.BytesDeleted)
		}
	}
	return table
}
