package lake

import "github.com/onerow/onerow/engines/internal/columns"

// These are the names of the checks that are run on a table's files.
const (
	FaultInFile       = "files"
	FaultInStatistics = "statistics"
	FaultInDeletes    = "deletes"
	FaultInFieldIDs   = "field ids"
)

// Fault is a problem in one of a table's data, delete or metadata files.
type Fault struct {
	Check, Path string
	// Problem describes the fault. It must not contain row values, so it must not contain bounds either.
	Problem string
}

// AuditedSnapshot is an optional interface of a Snapshot that can check its metadata the way other engines read
// it.
type AuditedSnapshot interface {
	// StatisticsProblem compares a field's recorded statistics in a file with the file's live rows. It returns ""
	// if the statistics are correct.
	StatisticsProblem(file *File, actual MeasuredField) string
	// MetadataFaults lists the faults that can be found from the metadata alone.
	MetadataFaults() []Fault
}

// MeasuredField holds the actual statistics of one field, computed from a file's live rows.
type MeasuredField struct {
	Field columns.Field
	columns.ColumnSummary
}

// ProblemWith describes how the recorded bounds would make a reader skip some of the rows. It returns "" if they
// would not.
func (m MeasuredField) ProblemWith(recorded columns.Bounds) string {
	switch {
	case recorded.NoNulls && m.Nulls > 0:
		return "has NULLs, and is recorded as having none"
	case recorded.AllNull && (m.HasBounds || m.NaNs > 0):
		return "has values, and is recorded as all NULL"
	case m.HasBounds && recorded.Min != nil && recorded.Min.Compare(m.Min) > 0:
		return "has values below its lower bound"
	case m.HasBounds && recorded.Max != nil && recorded.Max.Compare(m.Max) < 0:
		return "has values above its upper bound"
	}
	return ""
}
