package activities

import (
	"slices"

	"github.com/onerow/onerow/engines"
)

// WarnReadOnly is the code of a scan's warning that the table's connection is read-only.
const WarnReadOnly = "read_only"

func (a *Activities) readOnly(connection string) bool {
	return slices.ContainsFunc(a.Connections.List(), func(other Connection) bool { return other.Name == connection && other.ReadOnly })
}

// checkWritable refuses a writing step on a read-only connection. A step with a checkpoint is allowed: it has
// already sent a commit, and has to run to find out whether that succeeded.
func (a *Activities) checkWritable(table engines.TableName, checkpoint string) error {
	if checkpoint != "" || !a.readOnly(table.Connection) {
		return nil
	}
	return Failure(ReadOnlyRefusal(table))
}

// ReadOnlyRefusal is the error for a change to a table whose connection is marked read_only.
func ReadOnlyRefusal(table engines.TableName) error {
	return engines.Refused.Errorf("%s: %s", table, readOnlyWarning(table).Message)
}

func readOnlyWarning(table engines.TableName) engines.Warning {
	return engines.Warning{Code: WarnReadOnly, Refuses: true,
		Message: "Connection " + table.Connection + " is read_only. Use another, or take that out of the config."}
}

// guardScan runs a scan step. On a read-only connection it allows only a preview, because any other scan
// writes scratch files beside the table.
func (a *Activities) guardScan(job engines.Job, step func() (engines.ScanResult, error)) (engines.ScanResult, error) {
	if !a.readOnly(job.Table.Connection) {
		return step()
	} else if !job.Preview {
		return engines.ScanResult{}, ReadOnlyRefusal(job.Table)
	}
	found, err := step()
	found.Warnings = append(found.Warnings, readOnlyWarning(job.Table))
	return found, err
}
