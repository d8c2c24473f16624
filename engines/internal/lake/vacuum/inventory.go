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

// inventory is the files that lie where a table keeps its own.
type inventory struct {
	location string
	files    []*storage.Object
	// byIdentity and byName find a file by any spelling of its path, and by its last name alone.
	byIdentity map[string]*storage.Object
	byName     map[string][]*storage.Object
	// others are the folders of other tables under the location.
	others []string
	// sharer is a file which shows that another table has the very same location.
	sharer string
}

// tableSign matches the metadata that makes a folder a table, and captures the folder.
var tableSign = regexp.MustCompile(`^(.*/|)(?:_delta_log/.*|\.hoodie/.*|metadata/[^/]*\.metadata\.json(?:\.gz)?)$`)

func takeInventory(ctx context.Context, info lake.Info) (*inventory, error) {
	taken := &inventory{location: storage.Join(info.Location), byIdentity: map[string]*storage.Object{}, byName: map[string][]*storage.Object{}}
	for i, folder := range []string{taken.location, storage.Join(info.DataFolder), storage.Join(info.MetadataFolder)} {
		if i > 0 && strings.HasPrefix(folder, taken.location) {
			continue
		}
		listed, err := info.Store.List(ctx, folder)
		if err != nil {
			return nil, err
		}
		for at := range listed {
			taken.add(&listed[at])
		}
	}
	return taken, nil
}

func (v *inventory) add(file *storage.Object) {
	if v.byIdentity[identity(file.Path)] != nil {
		return
	}
	name := storage.Base(file.Path)
	v.files, v.byIdentity[identity(file.Path)], v.byName[name] = append(v.files, file), file, append(v.byName[name], file)
	if inside, isInside := strings.CutPrefix(file.Path, v.location); isInside {
		if sign := tableSign.FindStringSubmatch(inside); sign != nil && sign[1] != "" && !slices.Contains(v.others, sign[1]) {
			v.others = append(v.others, sign[1])
		}
	}
}

// identity is the same for file:/a, file:///a and /a, and for s3:// and s3a://.
func identity(path string) string {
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

// find returns why the table has or had each file, and errs towards keeping. A needed path that matches
// no file may be spelt through a link, or with escapes that its writer resolved, so every file of
// its name then counts.
func (v *inventory) find(paths map[string]lake.Need) map[*storage.Object]lake.Need {
	found := make(map[*storage.Object]lake.Need, len(paths))
	for path, need := range paths {
		if file := v.byIdentity[identity(path)]; file != nil {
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

func (v *inventory) isAnothers(file *storage.Object) bool {
	return slices.ContainsFunc(v.others, func(folder string) bool { return strings.HasPrefix(file.Path, v.location+folder) })
}

// notOrphans matches what lies among a table's files without any commit naming it: Hadoop's
// pointer to the newest metadata, and a catalog's database.
var notOrphans = regexp.MustCompile(`(^|/)version-hint\.text$|\.(db|sqlite3?)(-wal|-shm|-journal)?$`)

// mayBeOrphan reports whether a file that the table never had is nobody's. Folders outside the
// location may be shared, and names that start with "_" or "." are hidden by convention.
func (v *inventory) mayBeOrphan(file *storage.Object) bool {
	inside, isInside := strings.CutPrefix(file.Path, v.location)
	isHidden := func(name string) bool {
		return strings.IndexAny(name, "_.") == 0 && !strings.Contains(name, "=") && name != "_change_data" && !strings.HasPrefix(name, lake.ScratchPrefix)
	}
	return isInside && v.sharer == "" && !notOrphans.MatchString(inside) && !slices.ContainsFunc(strings.Split(inside, "/"), isHidden)
}

// findSharer looks for another table's metadata in this one's own folder.
func (v *inventory) findSharer(ctx context.Context, table lake.Table, need map[*storage.Object]lake.Need) error {
	for _, file := range v.files {
		inside, isInside := strings.CutPrefix(file.Path, v.location)
		sign := tableSign.FindStringSubmatch(inside)
		if v.sharer != "" || !isInside || sign == nil || sign[1] != "" || need[file] > lake.Released {
			continue
		}
		isOwn, err := table.OwnsMetadata(ctx, file.Path, inside)
		if err != nil {
			return err
		}
		if !isOwn {
			v.sharer = inside
		}
	}
	return nil
}
