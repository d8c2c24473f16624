package engines

import (
	"errors"
	"fmt"
)

// ErrorKind says what the caller should do about an error. An error without one may pass by
// itself, and is worth a few retries.
type ErrorKind string

const (
	// Invalid is a mistake in the action, the config or a name. Nothing was changed.
	Invalid ErrorKind = "Invalid"
	// Refused is a run that would not be safe. Nothing was changed.
	Refused ErrorKind = "Refused"
	// Failed is a fault that a retry will not mend.
	Failed ErrorKind = "Failed"
	// Outdated means that another writer changed rows that the scan relied on.
	Outdated ErrorKind = "Outdated"
	// Undecided means that a commit was sent and may still land.
	Undecided ErrorKind = "Undecided"
)

// Error is an error written for the user: it names the object, the cause and the way out.
// It reaches history and logs, so it holds no secret and no row value.
type Error struct {
	Kind    ErrorKind
	Message string
}

func (e *Error) Error() string { return e.Message }

// Errorf makes an Error of this kind.
func (k ErrorKind) Errorf(format string, args ...any) error {
	return &Error{Kind: k, Message: fmt.Sprintf(format, args...)}
}

// KindOf returns the kind of the Error in err's chain, or "".
func KindOf(err error) ErrorKind {
	if known, ok := errors.AsType[*Error](err); ok {
		return known.Kind
	}
	return ""
}
