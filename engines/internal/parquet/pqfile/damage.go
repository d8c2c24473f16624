package pqfile

import (
	"errors"
	"fmt"
	"io"

	"github.com/onerow/onerow/engines"
)

var ErrShortColumn error = damageError{errors.New("a column has fewer values than its row group has rows")}

// damageError is a fault in a file's bytes, which reading them again will not fix.
type damageError struct{ error }

func (e damageError) Unwrap() error { return e.error }

// Damage marks an error as a fault in the bytes of the file that is being read.
func Damage(cause error) error { return damageError{cause} }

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

// ReadError classifies an error that came from decoding a file.
func ReadError(err error) error {
	if _, isIO := errors.AsType[ioError](err); err == nil || isIO || engines.KindOf(err) != "" {
		return err
	}
	return damageError{err}
}

// Explain names the file in an error. It turns a panic into one too, since that is how
// arrow-go reports some kinds of damage. It must be deferred.
func (f *File) Explain(err *error) {
	if cause := recover(); cause != nil {
		panicked, isError := cause.(error)
		if !isError {
			panicked = fmt.Errorf("%v", cause)
		}
		*err = ReadError(panicked)
	}
	if damage, isDamage := errors.AsType[damageError](*err); isDamage {
		*err = engines.Damaged(f.Path, damage.error)
	} else if *err != nil && engines.KindOf(*err) == "" {
		*err = fmt.Errorf("%s: %w", f.Path, *err)
	}
}
