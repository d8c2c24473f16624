package metrics

import (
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

	duration                *prometheus.HistogramVec
	lastSuccess, tableBytes *prometheus.GaugeVec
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
		runs:           counter("runs", "Runs that ended.", "workflow", "status"),
		rowsScanned:    counter("rows_scanned", "Rows that scans and deduplications covered.", "table"),
		rowsRemoved:    counter("rows_removed", "Duplicate rows removed.", "table"),
		keysDeleted:    counter("keys_deleted", "Keys that lost all of their rows to a delete marker.", "table"),
		rowsRestored:   counter("rows_restored", "Rows that an undo put back.", "table"),
		filesRewritten: counter("files_rewritten", "Files that an optimize replaced.", "table"),
		bytesDeleted:   counter("bytes_deleted", "Bytes that a vacuum deleted.", "table"),
		tableBytes:     gauge("table_bytes", "Size of a table's data files after its last optimize.", "table"),
		lastSuccess:    gauge("last_success_timestamp_seconds", "When a run on a table last completed.", "workflow", "table"),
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
	r.runs.WithLabelValues(name, statusOf(err)).Inc()
	r.duration.WithLabelValues(name).Observe(workflow.Now(ctx).Sub(began).Seconds())
	if err != nil {
		workflow.GetLogger(ctx).Warn("Run stopped", "status", statusOf(err), "error", activities.Cause(err).Error())
	} else if table := r.count(result); table != "" {
		r.lastSuccess.WithLabelValues(name, table).SetToCurrentTime()
	}
	return result, err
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

// count returns the table of a run that has one. Only a table that exists becomes a label.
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
	case workflows.ScanResult:
		add(m.rowsScanned, result.Table, result.Rows)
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
