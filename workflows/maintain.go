package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/onerow/onerow/activities"
	"github.com/onerow/onerow/engines"
)

// The outcomes of Optimize and of Vacuum.
const (
	Optimized         Outcome = "optimized"
	NothingToOptimize Outcome = "nothing_to_optimize"
	Vacuumed          Outcome = "vacuumed"
	NothingToVacuum   Outcome = "nothing_to_vacuum"
	Previewed         Outcome = "previewed"
)

// maintenance is one run of an optimize or a vacuum.
type maintenance struct {
	run

	target engines.Run
}

// prepareMaintenance publishes the run's note and pins the table's physical ID. If the request failed
// validation, it returns validationErr instead of reading the table.
func prepareMaintenance(ctx workflow.Context, table string, validationErr error) (*maintenance, error) {
	base, err := newRun(ctx)
	if err != nil {
		return nil, err
	}
	r := &maintenance{run: base, target: base.identity()}
	r.note.Table = table
	r.publish(ctx)
	if validationErr != nil {
		return nil, validationErr
	}
	if r.target.Table, err = engines.ParseTableName(table); err != nil {
		return nil, err
	}
	described, err := call[engines.Description](ctx, fewAttempts, steps.DescribeTable, r.target.Table)
	r.target.TableID = described.ID
	return r, err
}

func (r *maintenance) step() activities.Step {
	return activities.Step{Job: engines.Job{Run: r.target}, Checkpoint: r.checkpoint}
}

// finish logs the summary and removes the run's scratch files. If that fails, it returns a warning.
func (r *maintenance) finish(ctx workflow.Context, summary string) []engines.Warning {
	ctx, _ = workflow.NewDisconnectedContext(ctx)
	if _, err := call[struct{}](ctx, fewAttempts, steps.Summarize, r.step(), summary); err != nil {
		return []engines.Warning{{Code: WarnCleanupFailed, Message: "The run's scratch files may be left over: " + sentence(err)}}
	}
	return []engines.Warning{}
}

// HealthRequest names up to activities.MaxHealthPage tables.
type HealthRequest struct {
	Tables []string `json:"tables"`
}

// CheckHealth returns the state of some tables' files.
func CheckHealth(ctx workflow.Context, request HealthRequest) (_ []activities.TableHealth, err error) {
	if len(request.Tables) > activities.MaxHealthPage {
		return nil, readFailure(ctx, engines.Invalid.Errorf("Ask about at most %d tables at a time.", activities.MaxHealthPage))
	}
	names := make([]engines.TableName, len(request.Tables))
	for i, table := range request.Tables {
		if names[i], err = engines.ParseTableName(table); err != nil {
			return nil, readFailure(ctx, err)
		}
	}
	checked, err := call[[]activities.TableHealth](ctx, fewAttempts, steps.CheckHealth, names)
	return checked, readFailure(ctx, err)
}
