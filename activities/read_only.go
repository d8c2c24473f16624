package activities

import (
	"slices"

	"github.com/onerow/onerow/engines"
)

// WarnReadOnly is the code of a scan's warning that its connection lets no run change the table.
const WarnReadOnly = "read_only"

func (a *Activities) readOnly(connection string) bool {
	return slices.ContainsFunc(a.Connections.List(), func(other Connection) bool { return other.Name == connection && other.ReadOnly })
}

// mayChange guards each step that writes. With a checkpoint a commit has been sent, and only the
// step can find out whether it landed.
func (a *Activities) mayChange(table engines.TableName, checkpoint string) error {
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

// scanning guards a step of a scan, which unless it is a preview writes scratch files beside the table.
func (a *Activities) scanning(job engines.Job, step func() (engines.ScanResult, error)) (engines.ScanResult, error) {
	if !a.readOnly(job.Table.Connection) {
		return step()
	} else if !job.Preview {
		return engines.ScanResult{}, ReadOnlyRefusal(job.Table)
	}
	found, err := step()
	found.Warnings = append(found.Warnings, readOnlyWarning(job.Table))
	return found, err
}
