package storage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"gocloud.dev/blob"
	"gocloud.dev/gcerrors"
)

// Bucket is one bucket or container of an object store. Its paths are URLs.
type Bucket struct {
	Blobs *blob.Bucket
	// Location is any URL in the bucket.
	Location string
}

// BucketOf cuts a URL after its bucket, as in s3://lake/.
func BucketOf(url string) string {
	scheme, rest, _ := strings.Cut(url, "://")
	bucket, _, _ := strings.Cut(rest, "/")
	return scheme + "://" + bucket + "/"
}

// key refuses another bucket's URL, which would otherwise name some file in this one.
// The scheme may differ, as s3a:// does from s3://.
func (b Bucket) key(path string) (string, error) {
	_, own, _ := strings.Cut(BucketOf(b.Location), "://")
	_, rest, _ := strings.Cut(path, "://")
	key, isInside := strings.CutPrefix(rest, own)
	if !isInside {
		return "", fmt.Errorf("%s is outside the table's bucket, %s", path, own)
	}
	return key, nil
}

// Open implements Store.
func (b Bucket) Open(ctx context.Context, path string) (File, error) {
	key, err := b.key(path)
	if err != nil {
		return nil, err
	}
	attributes, err := b.Blobs.Attributes(ctx, key)
	if gcerrors.Code(err) == gcerrors.NotFound {
		err = fs.ErrNotExist
	}
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return &blobFile{size: attributes.Size, readRange: func(offset, length int64) (io.ReadCloser, error) {
		return b.Blobs.NewRangeReader(ctx, key, offset, length, nil)
	}}, nil
}

type blobFile struct {
	size      int64
	readRange func(offset, length int64) (io.ReadCloser, error)
}

func (f *blobFile) Size() int64  { return f.size }
func (f *blobFile) Close() error { return nil }

func (f *blobFile) ReadAt(into []byte, offset int64) (int, error) {
	length := min(int64(len(into)), f.size-offset)
	if length <= 0 {
		return 0, io.EOF
	}
	body, err := f.readRange(offset, length)
	if err != nil {
		return 0, err
	}
	defer body.Close()
	read, err := io.ReadFull(body, into[:length])
	if err == nil && read < len(into) {
		err = io.EOF
	}
	return read, err
}

// Write implements Store.
func (b Bucket) Write(ctx context.Context, path string, fill func(io.Writer) error) error {
	return b.write(ctx, path, false, fill)
}

// WriteNew implements Store with a conditional request.
func (b Bucket) WriteNew(ctx context.Context, path string, data []byte) error {
	err := b.write(ctx, path, true, fillWith(data))
	if gcerrors.Code(err) == gcerrors.FailedPrecondition {
		return &fs.PathError{Op: "create", Path: path, Err: fs.ErrExist}
	}
	return err
}

func (b Bucket) write(ctx context.Context, path string, ifAbsent bool, fill func(io.Writer) error) error {
	key, err := b.key(path)
	if err != nil {
		return err
	}
	ctx, abort := context.WithCancel(ctx)
	defer abort()
	upload, err := b.Blobs.NewWriter(ctx, key, &blob.WriterOptions{ContentType: "application/octet-stream", IfNotExist: ifAbsent})
	if err != nil {
		return err
	}
	if err := fill(upload); err != nil {
		abort()
		_ = upload.Close() // It reports only the abort.
		return err
	}
	return upload.Close()
}

// Remove implements Store.
func (b Bucket) Remove(ctx context.Context, path string) error {
	key, err := b.key(path)
	if err == nil {
		err = b.Blobs.Delete(ctx, key)
	}
	if gcerrors.Code(err) == gcerrors.NotFound {
		return nil
	}
	return err
}

// List implements Store.
func (b Bucket) List(ctx context.Context, prefix string) (objects []Object, err error) {
	err = b.each(ctx, prefix, "", func(path string, entry *blob.ListObject) {
		if !strings.HasSuffix(path, "/") {
			objects = append(objects, Object{Path: path, Size: entry.Size, Modified: entry.ModTime})
		}
	})
	// An Azure account with real folders lists each as an empty file, which cannot be deleted.
	folders := map[string]bool{}
	for _, object := range objects {
		for path := object.Path; len(path) > len(prefix); {
			path = path[:max(strings.LastIndex(path, "/"), 0)]
			folders[path] = true
		}
	}
	return slices.DeleteFunc(objects, func(object Object) bool { return object.Size == 0 && folders[object.Path] }), err
}

// Folders implements Store.
func (b Bucket) Folders(ctx context.Context, prefix string) (folders []string, err error) {
	err = b.each(ctx, prefix, "/", func(path string, entry *blob.ListObject) {
		if entry.IsDir {
			folders = append(folders, strings.TrimSuffix(path, "/"))
		}
	})
	return folders, err
}

func (b Bucket) each(ctx context.Context, prefix, delimiter string, visit func(path string, entry *blob.ListObject)) error {
	key, err := b.key(prefix)
	if err != nil {
		return err
	}
	for listing := b.Blobs.List(&blob.ListOptions{Prefix: key, Delimiter: delimiter}); ; {
		next, err := listing.Next(ctx)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		visit(prefix+next.Key[len(key):], next)
	}
}
