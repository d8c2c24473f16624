package storage

import (
	"errors"
	"io/fs"

	"github.com/onerow/onerow/engines"
)

// MissingError is a file that was not there to be read. It has no kind, since another writer may
// have been right to remove it, and a retry then reads a newer state of the table.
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

// ConfirmMissing tells a file that is lost from one that another writer has just cleaned up.
// If err is a MissingError it calls readAgain, which must start over from the table's newest
// state. The file is lost if that fails for lack of it too. Otherwise err is returned as it is.
func ConfirmMissing(err error, readAgain func() error) error {
	path := MissingPath(err)
	if path != "" && engines.KindOf(err) == "" && MissingPath(readAgain()) == path {
		return engines.Missing(path)
	}
	return err
}
