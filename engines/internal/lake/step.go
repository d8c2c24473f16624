package lake

import (
	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/parquet/pqfile"
)

// Step is one attempt at one step of a run, on the table as it was just loaded.
type Step struct {
	Run       engines.Run
	Attempt   engines.Attempt
	Resources engines.Resources
	Table     Table
	// Info is the table's Info, with a store that reads and writes files within the worker's memory limit.
	Info    Info
	Scratch Scratch
}

// NewStep begins a step on a table.
func NewStep(table Table, run engines.Run, attempt engines.Attempt, resources engines.Resources) *Step {
	info := WithResources(table.Info(), resources)
	return &Step{Run: run, Attempt: attempt, Resources: resources, Table: table, Info: info, Scratch: ScratchFor(info, run.ID())}
}

// WithResources returns the info with a store that reads and writes files within the worker's limits.
func WithResources(info Info, resources engines.Resources) Info {
	info.Store = pqfile.WithResources(info.Store, resources)
	return info
}

// Describe returns the definition of a table that the user knows by the given name.
func Describe(name engines.TableName, info Info) engines.Description {
	return engines.Description{
		Table: name.String(), Engine: info.Format, Capabilities: info.Capabilities, ID: info.ID,
		Columns: info.Schema.Describe(), Identifier: info.Identifier, Partitioning: info.Partitioning,
	}
}
