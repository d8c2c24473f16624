package storage

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/network"
	"github.com/onerow/onerow/internal/budget"
)

// A file of more than partSize bytes is sent in parts of that size, partsAtOnce at a time.
const (
	partSize    = 8 << 20
	partsAtOnce = 2
)

// bucket is one bucket or container of an object store. Its paths are URLs.
type bucket struct {
	url    string
	cloud  *cloud
	access *access
	memory *budget.Memory
}

// BucketOf cuts a URL after its bucket, as in s3://lake/.
func BucketOf(url string) string {
	scheme, rest, _ := strings.Cut(url, "://")
	bucket, _, _ := strings.Cut(rest, "/")
	return scheme + "://" + bucket + "/"
}

// key refuses another bucket's URL, which would otherwise name some file in this one.
// The scheme may differ, as s3a:// does from s3://.
func (b *bucket) key(path string) (string, error) {
	_, own, _ := strings.Cut(b.url, "://")
	_, rest, _ := strings.Cut(path, "://")
	key, isInside := strings.CutPrefix(rest, own)
	if !isInside {
		return "", engines.Refused.Errorf("%s is outside the table's bucket, %s, and onerow needs all of a table's files in one.", path, b.url)
	}
	return key, nil
}

// WriteNew implements Store with a conditional request.
func (b *bucket) WriteNew(ctx context.Context, path string, data []byte) error {
	key, err := b.key(path)
	if err != nil {
		return err
	}
	// A try without a clear answer may have made the file, or may still.
	var inDoubt bool
	err = b.request(ctx, func(c client) error {
		err := c.put(ctx, key, data, true)
		status := rejectionIn(err).status
		inDoubt = inDoubt || status >= 500 || status == 0 && !network.NeverSent(err)
		return err
	})
	isTaken := rejectionIn(err).isTaken()
	if isTaken && inDoubt {
		var stored []byte
		if stored, err = Read(ctx, b, path); err == nil && bytes.Equal(stored, data) {
			return nil
		}
		isTaken = err == nil
	}
	if isTaken {
		return &fs.PathError{Op: "create", Path: path, Err: fs.ErrExist}
	}
	if err = b.explain(ctx, "write", path, err); err != nil && inDoubt {
		return errors.New(err.Error()) // An error with a kind would promise that there is no file.
	}
	return err
}

// Write implements Store.
func (b *bucket) Write(ctx context.Context, path string, fill func(io.Writer) error) error {
	key, err := b.key(path)
	if err != nil {
		return err
	}
	out := &objectWriter{ctx: ctx, bucket: b, path: path, key: key}
	defer out.abort()
	if err := fill(out); err != nil {
		return err
	}
	return out.finish()
}

var errAborted = errors.New("the upload was given up")

// objectWriter holds a small file back for one request, and streams a large one.
type objectWriter struct {
	ctx       context.Context
	bucket    *bucket
	path, key string
	held      []byte
	// stream is set once the file has proved large. ended then gets the upload's outcome, and is closed.
	stream *io.PipeWriter
	ended  chan error
}

func (w *objectWriter) Write(data []byte) (int, error) {
	if w.stream == nil && len(w.held)+len(data) <= partSize {
		w.held = append(w.held, data...)
		return len(data), nil
	}
	if w.stream == nil {
		w.startUpload()
	}
	return w.stream.Write(data)
}

func (w *objectWriter) startUpload() {
	rest, stream := io.Pipe()
	whole := io.MultiReader(bytes.NewReader(w.held), rest)
	w.held, w.stream, w.ended = nil, stream, make(chan error, 1)
	go func() {
		defer close(w.ended)
		current, _, err := w.bucket.access.current(w.ctx)
		if err == nil {
			err = current.upload(w.ctx, w.key, whole)
		}
		mayHaveExpired := rejectionIn(err).isDenied() && w.bucket.access.renew != nil
		if err = w.bucket.explain(w.ctx, "write", w.path, err); mayHaveExpired {
			err = errors.New(err.Error()) // Without a kind the step is tried again, with new credentials.
		}
		rest.CloseWithError(err)
		w.ended <- err
	}()
}

func (w *objectWriter) finish() error {
	if w.stream != nil {
		return errors.Join(w.stream.Close(), <-w.ended)
	}
	err := w.bucket.request(w.ctx, func(c client) error { return c.put(w.ctx, w.key, w.held, false) })
	return w.bucket.explain(w.ctx, "write", w.path, err)
}

// abort passes on an error of its own, since an uploader takes io.ErrUnexpectedEOF for the file's end.
func (w *objectWriter) abort() {
	if w.stream != nil {
		w.stream.CloseWithError(errAborted)
		<-w.ended
	}
}

// Remove implements Store.
func (b *bucket) Remove(ctx context.Context, path string) error {
	key, err := b.key(path)
	if err == nil {
		err = b.request(ctx, func(c client) error { return c.remove(ctx, key) })
	}
	return ignoreMissing(b.explain(ctx, "delete", path, err))
}

// List implements Store.
func (b *bucket) List(ctx context.Context, prefix string) ([]Object, error) {
	all, err := b.list(ctx, prefix, "")
	// Some tools stand an empty file in for a folder, which on Azure cannot be deleted.
	folders := map[string]bool{}
	for _, object := range all.files {
		for path := object.Path; len(path) > len(prefix); {
			path = path[:max(strings.LastIndex(path, "/"), 0)]
			folders[path] = true
		}
	}
	return slices.DeleteFunc(all.files, func(object Object) bool {
		return strings.HasSuffix(object.Path, "/") || object.Size == 0 && folders[object.Path]
	}), err
}

// Folders implements Store.
func (b *bucket) Folders(ctx context.Context, prefix string) ([]string, error) {
	all, err := b.list(ctx, prefix, "/")
	return all.folders, err
}

// list joins the pages, and spells their paths as the prefix is spelt.
func (b *bucket) list(ctx context.Context, prefix, delimiter string) (all page, _ error) {
	key, err := b.key(prefix)
	if err != nil {
		return all, err
	}
	start := strings.TrimSuffix(prefix, key)
	for token := ""; ; {
		var next page
		err := b.request(ctx, func(c client) (err error) {
			next, err = c.list(ctx, key, delimiter, token)
			return err
		})
		if rejectionIn(err).isMissing() && token == "" {
			return page{}, nil // A store with real folders may say so of one that is not there.
		} else if err != nil {
			return page{}, b.explain(ctx, "list", prefix, err)
		}
		for _, file := range next.files {
			all.files = append(all.files, Object{Path: start + file.Path, Size: file.Size, Modified: file.Modified})
		}
		for _, folder := range next.folders {
			all.folders = append(all.folders, start+strings.TrimSuffix(folder, "/"))
		}
		switch next.next {
		case "":
			return all, nil
		case token:
			return page{}, fmt.Errorf("cannot list %s: the store sends the same page again", prefix)
		}
		token = next.next
	}
}
