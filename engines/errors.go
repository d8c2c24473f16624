package engines

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"
)

// ErrorKind says what the caller should do about an error. An error without a kind is treated as transient and
// is retried, unless Classify gives it one.
type ErrorKind string

const (
	// Invalid is a validation error in the action, the config or a name. Nothing was changed.
	Invalid ErrorKind = "Invalid"
	// Refused is a run that would not be safe. Nothing was changed.
	Refused ErrorKind = "Refused"
	// Failed is a fault that a retry will not fix.
	Failed ErrorKind = "Failed"
	// Outdated means that another writer changed rows that the scan relied on.
	Outdated ErrorKind = "Outdated"
	// Undecided means that a commit was sent and its outcome is unknown: it may still succeed.
	Undecided ErrorKind = "Undecided"
)

// Error codes. A run that a guard refuses has the code of that guard's Warning instead.
const (
	// CodeDamagedFile is a file of the table whose contents are not what was written.
	CodeDamagedFile = "damaged_file"
	// CodeMissingFile is a file that the table needs and that is not there.
	CodeMissingFile = "missing_file"
	// CodeAccessDenied is a file or folder that onerow may not read or write.
	CodeAccessDenied = "access_denied"
	// CodeDiskFull is a disk or a quota with no room left.
	CodeDiskFull = "disk_full"
)

// Error is an error written for the user: it names the object, the cause and the fix. It is stored in
// Temporal's history and in logs, so it must not contain secrets or row values.
type Error struct {
	Kind ErrorKind
	// Code names the cause for programs, where it is more exact than the kind.
	Code    string
	Message string
	// Unchanged is set on a run's error when the run is known to have left its table as it was.
	Unchanged bool

	// formatted holds the causes that were given with %w.
	formatted error
}

func (e *Error) Error() string { return e.Message }

// Unwrap returns the wrapped causes. They are lost when Temporal serializes the error.
func (e *Error) Unwrap() error { return e.formatted }

// Errorf makes an Error of this kind, which wraps the causes given with %w.
func (k ErrorKind) Errorf(format string, args ...any) error { return k.Codef("", format, args...) }

// Codef is Errorf for an error that has a code.
func (k ErrorKind) Codef(code, format string, args ...any) error {
	formatted := fmt.Errorf(format, args...)
	return &Error{Kind: k, Code: code, Message: formatted.Error(), formatted: formatted}
}

// Damaged returns the error for a table's file that was read completely and is corrupt. The cause must not
// quote the file's contents.
func Damaged(path string, cause error) error {
	return Failed.Codef(CodeDamagedFile, "%s is damaged: %w. Restore the file from a backup.", path, cause)
}

// Missing is the error for a file that the table still references and that is not there.
// It wraps fs.ErrNotExist.
func Missing(path string) error {
	return &Error{Kind: Failed, Code: CodeMissingFile, formatted: fs.ErrNotExist,
		Message: path + " is missing, and the table still references it. Restore the file from a backup."}
}

// KindOf returns the kind of the outermost Error in err's chain, or "".
func KindOf(err error) ErrorKind {
	if known, ok := errors.AsType[*Error](err); ok {
		return known.Kind
	}
	return ""
}

// CodeOf returns the code of the outermost Error in err's chain that has one, or "".
func CodeOf(err error) string {
	for {
		known, ok := errors.AsType[*Error](err)
		if !ok {
			return ""
		} else if known.Code != "" {
			return known.Code
		}
		err = known.formatted
	}
}

// LeftUnchanged reports whether the error promises that nothing was changed.
func LeftUnchanged(err error) bool {
	known, ok := errors.AsType[*Error](err)
	return ok && (known.Unchanged || known.Kind == Invalid || known.Kind == Refused)
}

// Classify marks file system errors that no retry will fix as Failed. Every step's error passes through it, so
// an engine only has to wrap the cause. A missing file is not marked, because only a FailureExplainer can tell
// whether another writer removed it legitimately.
func Classify(err error) error {
	if KindOf(err) != "" {
		return err
	}
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return Failed.Codef(CodeDiskFull, "%w. Free some space there, and run again.", err)
	}
	// A socket can be denied too, as by a firewall that is being reloaded.
	_, isOnPath := errors.AsType[*fs.PathError](err)
	_, isOnLink := errors.AsType[*os.LinkError](err)
	switch {
	case !isOnPath && !isOnLink:
		return err
	case errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.EROFS):
		return Failed.Codef(CodeAccessDenied, "%w. Give the user that runs onerow the right to read and write there.", err)
	case errors.Is(err, syscall.EISDIR), errors.Is(err, syscall.ENOTDIR), errors.Is(err, syscall.ELOOP),
		errors.Is(err, syscall.ENAMETOOLONG), errors.Is(err, syscall.EFBIG):
		return Failed.Errorf("%w. Check what is at that path.", err)
	}
	return err
}

// IsRetryable reports whether retrying the step could give a different outcome.
func IsRetryable(err error) bool {
	kind := KindOf(Classify(err))
	return kind == "" || kind == Undecided
}
