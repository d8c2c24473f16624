package engines

import "context"

// Checker is an engine that can check its connection, and the rights that a run needs.
type Checker interface {
	// CheckAccess checks the connection, and the table if one is given. Problems are returned as failed
	// Checks; an error means that the checks could not be completed. It changes no table, but may write and
	// delete a probe file unless the context is from WithReadOnly.
	CheckAccess(ctx context.Context, table *TableName) ([]Check, error)
}

// FileChecker is an engine that can check a table's metadata against its files.
type FileChecker interface {
	// CheckFiles reads every file of the table's current state, and changes nothing. Problems are returned as
	// failed Checks.
	CheckFiles(ctx context.Context, table TableName, attempt Attempt) ([]Check, error)
}

// Check is the outcome of one check.
type Check struct {
	// Name is a word or two, such as "catalog" or "write".
	Name string `json:"check"`
	OK   bool   `json:"ok"`
	// Message says what was found and, if the check failed, how to fix it.
	Message string `json:"message"`
}

type readOnlyKey struct{}

// WithReadOnly tells CheckAccess to write nothing, and to check only read permissions.
func WithReadOnly(ctx context.Context) context.Context {
	return context.WithValue(ctx, readOnlyKey{}, true)
}

// IsReadOnly reports whether the context is from WithReadOnly.
func IsReadOnly(ctx context.Context) bool { return ctx.Value(readOnlyKey{}) != nil }
