package columns

import (
	"errors"
	"fmt"
	"io"

	"github.com/onerow/onerow/engines"
)

var errShortColumn error = damageError{errors.New("a column has fewer values than its row group has rows")}

// damageError is a fault in a file's bytes, which reading them again will not fix.
type damageError struct{ error }

func (e damageError) Unwrap() error { return e.error }

// ioError is a failure to get at the bytes, which says nothing about them.
type ioError struct{ error }

func (e ioError) Unwrap() error { return e.error }

// markedReader marks its failures, so that they are known after passing through a decoder.
type markedReader struct{ io.ReaderAt }

func (r markedReader) ReadAt(into []byte, offset int64) (int, error) {
	read, err := r.ReaderAt.ReadAt(into, offset)
	if err != nil && err != io.EOF { //nolint:errorlint // A wrapped EOF is a broken connection, not the file's end.
		err = ioError{err}
	}
	return read, err
}

// readError classifies an error that came from decoding a file.
func readError(err error) error {
	if _, isIO := errors.AsType[ioError](err); err == nil || isIO || engines.KindOf(err) != "" {
		return err
	}
	return damageError{err}
}

// explain names the file in an error. It turns a panic into one too, since that is how
// arrow-go reports some kinds of damage. It must be deferred.
func (f *File) explain(err *error) {
	if cause := recover(); cause != nil {
		panicked, isError := cause.(error)
		if !isError {
			panicked = fmt.Errorf("%v", cause)
		}
		*err = readError(panicked)
	}
	if damage, isDamage := errors.AsType[damageError](*err); isDamage {
		*err = engines.Damaged(f.path, damage.error)
	} else if *err != nil && engines.KindOf(*err) == "" {
		*err = fmt.Errorf("%s: %w", f.path, *err)
	}
}
