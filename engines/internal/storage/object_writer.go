package storage

import (
	"bytes"
	"context"
	"errors"
	"io"
)

var errAborted = errors.New("the upload was given up")

// objectWriter buffers a small file and sends it in one request. It streams a large file as a multipart upload.
type objectWriter struct {
	ctx       context.Context
	bucket    *bucket
	path, key string
	buffer    []byte
	// stream is set once the file exceeds partSize. done then receives the upload's result, and is closed.
	stream *io.PipeWriter
	done   chan error
}

func (w *objectWriter) Write(data []byte) (int, error) {
	if w.stream == nil && len(w.buffer)+len(data) <= partSize {
		w.buffer = append(w.buffer, data...)
		return len(data), nil
	}
	if w.stream == nil {
		w.startUpload()
	}
	return w.stream.Write(data)
}

func (w *objectWriter) startUpload() {
	rest, stream := io.Pipe()
	whole := io.MultiReader(bytes.NewReader(w.buffer), rest)
	w.buffer, w.stream, w.done = nil, stream, make(chan error, 1)
	go func() {
		defer close(w.done)
		current, _, err := w.bucket.provider.current(w.ctx)
		if err == nil {
			err = current.upload(w.ctx, w.key, whole)
		}
		mayHaveExpired := asResponseError(err).isDenied() && w.bucket.provider.renew != nil
		err = w.bucket.describeError(w.ctx, "write", w.path, err)
		if mayHaveExpired {
			err = errors.New(err.Error()) // Drop the error kind, so that the step is retried with new credentials.
		}
		rest.CloseWithError(err)
		w.done <- err
	}()
}

func (w *objectWriter) finish() error {
	if w.stream != nil {
		return errors.Join(w.stream.Close(), <-w.done)
	}
	err := w.bucket.request(w.ctx, func(c client) error { return c.put(w.ctx, w.key, w.buffer, false) })
	return w.bucket.describeError(w.ctx, "write", w.path, err)
}

// abort cancels an unfinished upload. It uses errAborted, because an uploader would treat io.ErrUnexpectedEOF as
// the end of the file.
func (w *objectWriter) abort() {
	if w.stream != nil {
		w.stream.CloseWithError(errAborted)
		<-w.done
	}
}
