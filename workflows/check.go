package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/onerow/onerow/engines"
)

// ExamineRequest names a connection, or a table.
type ExamineRequest struct {
	Connection string `json:"connection,omitempty"`
	Table      string `json:"table,omitempty"`
}

// Examine checks, from a worker, that a connection answers and has the rights that a run on the
// table needs. It changes no table.
func Examine(ctx workflow.Context, request ExamineRequest) ([]engines.Check, error) {
	var table *engines.TableName
	if request.Table != "" {
		name, err := engines.ParseTableName(request.Table)
		if err != nil {
			return nil, readFailure(ctx, err)
		}
		request.Connection, table = name.Connection, &name
	}
	checks, err := call[[]engines.Check](ctx, fewAttempts, steps.Examine, request.Connection, table)
	return checks, readFailure(ctx, err)
}

// ExamineFilesRequest names a table.
type ExamineFilesRequest struct {
	Table string `json:"table"`
}

// ExamineFiles reads all of a lakehouse table's files, and checks its statistics and deletes against
// them. It changes nothing, and finds nothing to check in any other table.
func ExamineFiles(ctx workflow.Context, request ExamineFilesRequest) ([]engines.Check, error) {
	name, err := engines.ParseTableName(request.Table)
	if err != nil {
		return nil, readFailure(ctx, err)
	}
	checks, err := call[[]engines.Check](ctx, manyAttempts, steps.ExamineFiles, name)
	return checks, readFailure(ctx, err)
}
