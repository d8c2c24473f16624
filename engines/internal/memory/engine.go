// Package memory is the worked example of an engines.Engine. It keeps its tables in memory, passes
// enginetest, and is not a part of the product.
//
// It holds no lock while it ranks. A commit instead checks that the rows it relies on are still there.
package memory

import (
	"context"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/faults"
)

// Capabilities are those of every connection to a Database.
var Capabilities = engines.Capabilities{KeepsRemovedRows: true}

// Engine keeps nothing between calls, since the next call of a run may go to another worker.
type Engine struct{ database *Database }

var _ engines.Engine = (*Engine)(nil)

// Open returns an engine for the database's tables.
func Open(database *Database) *Engine { return &Engine{database: database} }

// Close implements engines.Engine.
func (e *Engine) Close() error { return nil }

// ListTables implements engines.Engine.
func (e *Engine) ListTables(_ context.Context, after string, limit int) ([]engines.TableName, error) {
	return engines.Page(e.database.Names(), after, limit), nil
}

// Describe implements engines.Engine.
func (e *Engine) Describe(_ context.Context, name engines.TableName) (engines.Description, error) {
	table, err := e.database.Read(name)
	return table.describe(), err
}

func (t Table) describe() engines.Description {
	return engines.Description{
		Table: t.Name.String(), Engine: "memory", Capabilities: Capabilities,
		ID: t.id, Columns: t.Columns, Identifier: t.Identifier,
	}
}

// read returns the run's table, and refuses any other that has taken its name.
func (e *Engine) read(run engines.Run) (Table, error) {
	table, err := e.database.Read(run.Table)
	if err != nil {
		return Table{}, err
	}
	return table, table.describe().Is(run.TableID)
}

// update is a transaction on the run's table.
func (e *Engine) update(run engines.Run, change func(*Table) error) error {
	return e.database.Update(run.Table, func(table *Table) error {
		if err := table.describe().Is(run.TableID); err != nil {
			return err
		}
		return change(table)
	})
}

// commit applies a change to the rows. An earlier attempt may commit at any moment, so the change
// must look for the run's record itself.
func (e *Engine) commit(ctx context.Context, run engines.Run, attempt engines.Attempt, change func(*Table) error) error {
	// Save fails for an attempt that was cancelled or replaced.
	if err := attempt.Save(ctx, "committing"); err != nil {
		return err
	}
	if err := faults.At(ctx, faults.BeforeCommit); err != nil {
		return err
	}
	if err := e.update(run, change); err != nil {
		return err
	}
	return faults.At(ctx, faults.AfterCommit)
}
