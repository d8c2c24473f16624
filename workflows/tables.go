package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/onerow/onerow/activities"
	"github.com/onerow/onerow/engines"
)

// ListConnections names the workers' connections, so that a front end needs no config.
func ListConnections(ctx workflow.Context, _ struct{}) ([]activities.Connection, error) {
	connections, err := call[[]activities.Connection](ctx, fewAttempts, steps.ListConnections)
	return connections, readFailure(ctx, err)
}

// TablesRequest asks for one page of a connection's tables.
type TablesRequest struct {
	Connection string `json:"connection"`
	// After is the Next of the page before.
	After string `json:"after,omitempty"`
}

// TablesPage is one page of tables, in name order.
type TablesPage struct {
	Tables []string `json:"tables"`
	// Next is empty on the last page.
	Next string `json:"next,omitempty"`
}

// ListTables returns one page of a connection's tables.
func ListTables(ctx workflow.Context, request TablesRequest) (TablesPage, error) {
	tables, err := call[[]engines.TableName](ctx, fewAttempts, steps.ListTables, request.Connection, request.After, activities.MaxPage)
	page := TablesPage{Tables: make([]string, len(tables))}
	for i, table := range tables {
		page.Tables[i] = table.String()
	}
	if len(tables) == activities.MaxPage {
		page.Next = tables[len(tables)-1].Path()
	}
	return page, readFailure(ctx, err)
}

// TableRequest names a table.
type TableRequest struct {
	Table string `json:"table"`
}

// DescribeTable returns a table's columns and identifier fields.
func DescribeTable(ctx workflow.Context, request TableRequest) (engines.Description, error) {
	name, err := engines.ParseTableName(request.Table)
	if err != nil {
		return engines.Description{}, readFailure(ctx, err)
	}
	table, err := call[engines.Description](ctx, fewAttempts, steps.DescribeTable, name)
	return table, readFailure(ctx, err)
}

// MatchTables returns the tables that a pattern matches.
func MatchTables(ctx workflow.Context, request TableRequest) ([]activities.Matches, error) {
	if _, err := engines.ParseTableName(request.Table); err != nil {
		return nil, readFailure(ctx, err)
	}
	matches, err := call[[]activities.Matches](ctx, fewAttempts, steps.ExpandPattern, request.Table)
	return matches, readFailure(ctx, err)
}

// Profile proposes a table's key. It writes nothing.
func Profile(ctx workflow.Context, request TableRequest) (profile engines.Profile, err error) {
	run := engines.Run{RunID: activities.RunID(workflow.GetInfo(ctx).OriginalRunID)}
	if run.Table, err = engines.ParseTableName(request.Table); err == nil {
		profile, err = call[engines.Profile](ctx, fewAttempts, steps.Profile, run)
	}
	return profile, readFailure(ctx, err)
}
