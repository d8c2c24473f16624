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

// A file of more than partSize bytes is sent in parts of that size, partConcurrency at a time.
const (
	partSize        = 8 << 20
	partConcurrency = 2
)

// bucket is one bucket or container of an object store. Its paths are URLs.
type bucket struct {
	url      string
	cloud    *cloud
	provider *clientProvider
	memory   *budget.Memory
}

// BucketOf cuts a URL after its bucket, as in s3://lake/.
func BucketOf(url string) string {
	scheme, rest, _ := strings.Cut(url, "://")
	bucket, _, _ := strings.Cut(rest, "/")
	return scheme + "://" + bucket + "/"
}

// key returns the object key for a URL. It refuses another bucket's URL, which would otherwise address the wrong
// file in this one. The scheme may differ, as s3a:// does from s3://.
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
	// An attempt that got no clear answer may have created the file, or may still do so.
	var inDoubt bool
	err = b.request(ctx, func(c client) error {
		err := c.put(ctx, key, data, true)
		status := asResponseError(err).status
		inDoubt = inDoubt || status >= 500 || status == 0 && !network.NeverSent(err)
		return err
	})
	alreadyExists := asResponseError(err).isAlreadyExists()
	if alreadyExists && inDoubt {
		var stored []byte
		if stored, err = Read(ctx, b, path); err == nil && bytes.Equal(stored, data) {
			return nil
		}
		alreadyExists = err == nil
	}
	if alreadyExists {
		return &fs.PathError{Op: "create", Path: path, Err: fs.ErrExist}
	}
	if err = b.describeError(ctx, "write", path, err); err != nil && inDoubt {
		return errors.New(err.Error()) // Drop the error kind, which would tell the caller that no file was created.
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

// Remove implements Store.
func (b *bucket) Remove(ctx context.Context, path string) error {
	key, err := b.key(path)
	if err == nil {
		err = b.request(ctx, func(c client) error { return c.remove(ctx, key) })
	}
	return ignoreMissing(b.describeError(ctx, "delete", path, err))
}

// List implements Store.
func (b *bucket) List(ctx context.Context, prefix string) ([]Object, error) {
	all, err := b.list(ctx, prefix, "")
	// Leave out the empty objects that some tools create as folder markers. On Azure they cannot be deleted.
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

// list fetches every page of a listing. The returned paths use the same scheme and bucket name as the prefix.
func (b *bucket) list(ctx context.Context, prefix, delimiter string) (all listPage, _ error) {
	key, err := b.key(prefix)
	if err != nil {
		return all, err
	}
	start := strings.TrimSuffix(prefix, key)
	for token := ""; ; {
		var next listPage
		err := b.request(ctx, func(c client) (err error) {
			next, err = c.list(ctx, key, delimiter, token)
			return err
		})
		if asResponseError(err).isMissing() && token == "" {
			return listPage{}, nil // A store with real directories may return "not found" for a missing one.
		} else if err != nil {
			return listPage{}, b.describeError(ctx, "list", prefix, err)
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
			return listPage{}, fmt.Errorf("cannot list %s: the store sends the same page again", prefix)
		}
		token = next.next
	}
}
