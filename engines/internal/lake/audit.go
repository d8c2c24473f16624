package lake

import (
	"context"

	"github.com/onerow/onerow/engines/internal/columns"
)

// CommitChecker is a Table that can tell, without changing, whether a commit would be allowed.
type CommitChecker interface {
	// CheckCommit says what it has seen to work.
	CheckCommit(ctx context.Context) (string, error)
}

// The checks of a table's files.
const (
	FaultInFile       = "files"
	FaultInStatistics = "statistics"
	FaultInDeletes    = "deletes"
	FaultInFieldIDs   = "field ids"
)

// Fault is something wrong in one of a table's files, of any sort.
type Fault struct {
	Check, Path string
	// Problem is a phrase without row values, and so without bounds.
	Problem string
}

// AuditedSnapshot is a Snapshot that shows its metadata as other engines read it.
type AuditedSnapshot interface {
	// StatisticsProblem compares what is recorded of a field in a file with its live rows. It returns "" if that holds.
	StatisticsProblem(file *File, actual Measured) string
	// MetadataFaults lists what is wrong whatever the rows are.
	MetadataFaults() []Fault
}

// Measured is a field in a file's live rows.
type Measured struct {
	Field columns.Field
	columns.ColumnSummary
}

// ProblemWith returns the way in which recorded bounds would hide some of the rows, or "".
func (m Measured) ProblemWith(recorded columns.Bounds) string {
	switch {
	case recorded.NoNulls && m.Nulls > 0:
		return "has NULLs, and is recorded as having none"
	case recorded.AllNull && (m.Bounded || m.NaNs > 0):
		return "has values, and is recorded as all NULL"
	case m.Bounded && recorded.Min != nil && recorded.Min.Compare(m.Min) > 0:
		return "has values below its lower bound"
	case m.Bounded && recorded.Max != nil && recorded.Max.Compare(m.Max) < 0:
		return "has values above its upper bound"
	}
	return ""
}

// SchemaChecker is a Table that can change so that its own earlier rows no longer belong in it.
type SchemaChecker interface {
	// CheckSchemaCompatible says why rows of an earlier state cannot be added now, or "".
	CheckSchemaCompatible(earlier Snapshot) string
}
