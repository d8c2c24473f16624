package storage

import (
	"errors"
	"io/fs"

	"github.com/onerow/onerow/engines"
)

// MissingError reports a file that does not exist. It has no error kind, so it is retried: another writer may
// have removed the file legitimately, and the retry then reads a newer state of the table.
type MissingError struct{ Path string }

func (e *MissingError) Error() string { return e.Path + " does not exist" }
func (e *MissingError) Unwrap() error { return fs.ErrNotExist }

// MissingPath returns the path of the MissingError in err's chain, or "".
func MissingPath(err error) string {
	if missing, ok := errors.AsType[*MissingError](err); ok {
		return missing.Path
	}
	return ""
}

// ConfirmMissing distinguishes a lost file from one that another writer has just cleaned up. If err is a
// MissingError, it calls readAgain, which must start over from the table's latest state. A file that is missing
// twice is reported as lost. Otherwise err is returned unchanged.
func ConfirmMissing(err error, readAgain func() error) error {
	if engines.KindOf(err) != "" {
		return err
	}
	// Files are read in parallel, so where several are lost, each read may report another one.
	const maxReads = 20
	seen := map[string]bool{}
	for path := MissingPath(err); path != "" && len(seen) < maxReads; path = MissingPath(readAgain()) {
		if seen[path] {
			return engines.Missing(path)
		}
		seen[path] = true
	}
	return err
}
