package deltalog

import (
	"net/url"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/onerow/onerow/engines/internal/storage"
)

var schemePattern = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]*:/`)

// Resolve converts the URI in an action to the file's path in the store. All equivalent URIs give the same path,
// which matches the one in a listing.
func (l Log) Resolve(uri string) string { return l.resolveIn(l.Location, uri) }

func (l Log) resolveIn(folder, uri string) string {
	name, err := url.PathUnescape(uri)
	if err != nil {
		name = uri // Some writers do not escape at all.
	}
	own, _ := splitRoot(l.Location)
	switch {
	case strings.HasPrefix(uri, "file:/"):
		name = filepath.ToSlash(storage.LocalPath(name))
	case strings.HasPrefix(uri, "/"):
		name = own + name
	case !schemePattern.MatchString(uri):
		name = storage.Join(folder, name)
	}
	root, inside := splitRoot(name)
	if bucketName(root) == bucketName(own) {
		root = own // Hadoop writes s3a:// for s3://.
	}
	return root + path.Clean(inside)
}

// splitRoot splits a URL after its bucket. A local path has no root.
func splitRoot(location string) (root, inside string) {
	if schemePattern.MatchString(location) && !storage.IsLocal(location) {
		root = strings.TrimSuffix(storage.BucketOf(location), "/")
	}
	return root, location[len(root):]
}

func bucketName(root string) string { return root[strings.LastIndex(root, "/")+1:] }

// Relative returns the escaped relative path that an action uses for a file in the table's folder.
func (l Log) Relative(file string) string {
	return (&url.URL{Path: l.inside(file)}).EscapedPath()
}

func (l Log) inside(file string) string { return strings.TrimPrefix(file, l.Location+"/") }
