package vacuum

import (
	"context"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/onerow/onerow/engines/internal/lake"
	"github.com/onerow/onerow/engines/internal/storage"
)

// inventory lists the files that are stored in a table's folders.
type inventory struct {
	location string
	files    []*storage.Object
	// byNormalizedPath finds a file however its path is written, and byName finds files by base name.
	byNormalizedPath map[string]*storage.Object
	byName           map[string][]*storage.Object
	// nestedTables are the folders of other tables under the location.
	nestedTables []string
	// foreignMetadata is a metadata file that shows that another table has exactly the same location, or "".
	foreignMetadata string
	// ownMetadata holds the metadata files that are known to be this table's, although it does not reference them.
	ownMetadata map[*storage.Object]bool
}

// tableMetadataPattern matches the metadata files that mark a folder as a table, and captures the folder.
var tableMetadataPattern = regexp.MustCompile(`^(.*/|)(?:_delta_log/.*|\.hoodie/.*|metadata/[^/]*\.metadata\.json(?:\.gz)?)$`)

func listFiles(ctx context.Context, info lake.Info) (*inventory, error) {
	result := &inventory{location: storage.Join(info.Location), byNormalizedPath: map[string]*storage.Object{}, byName: map[string][]*storage.Object{}}
	result.ownMetadata = map[*storage.Object]bool{}
	for i, folder := range []string{result.location, storage.Join(info.DataFolder), storage.Join(info.MetadataFolder)} {
		if i > 0 && strings.HasPrefix(folder, result.location) {
			continue
		}
		listed, err := info.Store.List(ctx, folder)
		if err != nil {
			return nil, err
		}
		for at := range listed {
			result.add(&listed[at])
		}
	}
	return result, nil
}

func (v *inventory) add(file *storage.Object) {
	if v.byNormalizedPath[normalizePath(file.Path)] != nil {
		return
	}
	name := storage.Base(file.Path)
	v.files, v.byNormalizedPath[normalizePath(file.Path)], v.byName[name] = append(v.files, file), file, append(v.byName[name], file)
	if inside, isInside := strings.CutPrefix(file.Path, v.location); isInside {
		if match := tableMetadataPattern.FindStringSubmatch(inside); match != nil && match[1] != "" && !slices.Contains(v.nestedTables, match[1]) {
			v.nestedTables = append(v.nestedTables, match[1])
		}
	}
}

// normalizePath returns the same string for file:/a, file:///a and /a, and for s3:// and s3a:// paths.
func normalizePath(path string) string {
	if !storage.IsLocal(path) {
		_, rest, _ := strings.Cut(path, "://")
		return rest
	}
	absolute, err := filepath.Abs(storage.LocalPath(path))
	if err != nil {
		return path
	}
	return absolute
}

// find maps the paths that the table references to the listed files, and errs on the side of keeping files. A
// needed path that matches no file may go through a symbolic link, or contain escapes that its writer resolved.
// Every file with the same base name is then treated as needed.
func (v *inventory) find(paths map[string]lake.Need) map[*storage.Object]lake.Need {
	found := make(map[*storage.Object]lake.Need, len(paths))
	for path, need := range paths {
		if file := v.byNormalizedPath[normalizePath(path)]; file != nil {
			found[file] = max(found[file], need)
		} else if need > lake.Released {
			name := storage.Base(path)
			unescaped, _ := url.PathUnescape(name)
			for _, file := range slices.Concat(v.byName[name], v.byName[unescaped], v.byName[url.PathEscape(name)]) {
				found[file] = max(found[file], need)
			}
		}
	}
	return found
}

func (v *inventory) isInNestedTable(file *storage.Object) bool {
	return slices.ContainsFunc(v.nestedTables, func(folder string) bool { return strings.HasPrefix(file.Path, v.location+folder) })
}

// notOrphans matches files that belong in a table's folder although no commit references them: Hadoop's pointer to
// the newest metadata, and a catalog's database.
var notOrphans = regexp.MustCompile(`(^|/)version-hint\.text$|\.(db|sqlite3?)(-wal|-shm|-journal)?$`)

// mayBeOrphan reports whether a file that the table never referenced can be treated as an orphan. Files outside
// the location cannot, because those folders may be shared. Nor can names that start with "_" or ".", which are
// hidden by convention.
func (v *inventory) mayBeOrphan(file *storage.Object) bool {
	inside, isInside := strings.CutPrefix(file.Path, v.location)
	isHidden := func(name string) bool {
		return strings.IndexAny(name, "_.") == 0 && !strings.Contains(name, "=") && name != "_change_data" && !strings.HasPrefix(name, lake.ScratchPrefix)
	}
	return isInside && v.foreignMetadata == "" && !notOrphans.MatchString(inside) && !slices.ContainsFunc(strings.Split(inside, "/"), isHidden)
}

// findForeignMetadata looks for another table's metadata in this table's own folder.
func (v *inventory) findForeignMetadata(ctx context.Context, table lake.Table, need map[*storage.Object]lake.Need) error {
	for _, file := range v.files {
		inside, isInside := strings.CutPrefix(file.Path, v.location)
		match := tableMetadataPattern.FindStringSubmatch(inside)
		if v.foreignMetadata != "" || !isInside || match == nil || match[1] != "" || need[file] > lake.Released || v.ownMetadata[file] {
			continue
		}
		isOwn, err := table.OwnsMetadata(ctx, file.Path, inside)
		if err != nil {
			return err
		}
		v.ownMetadata[file] = isOwn
		if !isOwn {
			v.foreignMetadata = inside
		}
	}
	return nil
}
