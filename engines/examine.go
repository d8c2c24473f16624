package engines

import "context"

// Examiner is an engine that can check its connection, and the rights that a run needs.
type Examiner interface {
	// Examine checks the connection, and the table if there is one. What is wrong is a Finding
	// that failed; the error is for an examination that was cut short. It changes no table,
	// but may write and delete a probe file unless the context is from WithReadOnly.
	Examine(ctx context.Context, table *TableName) ([]Finding, error)
}

// FileExaminer is an engine that can check a table's metadata against its files.
type FileExaminer interface {
	// ExamineFiles reads every file of the table's current state, and changes nothing. What is
	// wrong is a Finding that failed.
	ExamineFiles(ctx context.Context, table TableName, attempt Attempt) ([]Finding, error)
}

// Finding is the outcome of one check.
type Finding struct {
	// Check is a word or two, such as "catalog" or "write".
	Check string `json:"check"`
	OK    bool   `json:"ok"`
	// Message says what was seen and, where the check failed, how to mend it.
	Message string `json:"message"`
}

type readOnlyKey struct{}

// WithReadOnly tells Examine to write nothing, and to ask for no right beyond reading.
func WithReadOnly(ctx context.Context) context.Context {
	return context.WithValue(ctx, readOnlyKey{}, true)
}

// IsReadOnly reports whether the context is from WithReadOnly.
func IsReadOnly(ctx context.Context) bool { return ctx.Value(readOnlyKey{}) != nil }
