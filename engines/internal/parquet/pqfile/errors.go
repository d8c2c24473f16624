package pqfile

import (
	"errors"
	"fmt"
	"io"

	"github.com/onerow/onerow/engines"
)

// ErrShortColumn reports a damaged column chunk that ends before its row group does.
var ErrShortColumn error = damageError{errors.New("a column has fewer values than its row group has rows")}

// damageError means that a file's bytes are corrupt, so a retry will not help.
type damageError struct{ error }

func (e damageError) Unwrap() error { return e.error }

// MarkDamaged marks an error as caused by corrupt bytes in the file that is being read.
func MarkDamaged(cause error) error { return damageError{cause} }

// ioError means that the bytes could not be read. The file itself may be fine.
type ioError struct{ error }

func (e ioError) Unwrap() error { return e.error }

// ioErrorReader wraps read errors in ioError, so that they can be told from corruption after they have passed
// through a decoder.
type ioErrorReader struct{ io.ReaderAt }

func (r ioErrorReader) ReadAt(into []byte, offset int64) (int, error) {
	read, err := r.ReaderAt.ReadAt(into, offset)
	if err != nil && err != io.EOF { // A wrapped EOF is a broken connection, not the file's end.
		err = ioError{err}
	}
	return read, err
}

// ClassifyReadError marks an error from decoding a file as damage, unless it is an I/O error or already has a
// kind. It returns nil for nil.
func ClassifyReadError(err error) error {
	if _, isIO := errors.AsType[ioError](err); err == nil || isIO || engines.KindOf(err) != "" {
		return err
	}
	return damageError{err}
}

// RecoverDamage is for a goroutine that decodes on behalf of one that has deferred AnnotateError. It must be called
// with defer.
func RecoverDamage(err *error) { classifyPanic(recover(), err) }

func classifyPanic(cause any, err *error) {
	if panicked, isError := cause.(error); isError {
		*err = ClassifyReadError(panicked)
	} else if cause != nil {
		*err = ClassifyReadError(fmt.Errorf("%v", cause))
	}
}

// AnnotateError adds the file's path to an error. It also turns a panic into an error, because arrow-go panics
// on some kinds of damage. It must be called with defer.
func (f *File) AnnotateError(err *error) {
	classifyPanic(recover(), err)
	if damage, isDamage := errors.AsType[damageError](*err); isDamage {
		*err = engines.Damaged(f.Path, damage.error)
	} else if *err != nil && engines.KindOf(*err) == "" {
		*err = fmt.Errorf("%s: %w", f.Path, *err)
	}
}
