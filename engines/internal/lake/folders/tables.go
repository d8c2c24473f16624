package folders

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"

	"github.com/onerow/onerow/engines/internal/lake"
	"github.com/onerow/onerow/engines/internal/storage"
	"github.com/onerow/onerow/internal/parallel"
)

// maxListDepth is how many levels below the root Tables searches. A deeper table can still be loaded by name.
const maxListDepth = 5

// Tables returns the paths, below the root, of the folders that have a subfolder of this name.
func (r *Root) Tables(ctx context.Context, marker string) (tables [][]string, err error) {
	folders, err := r.Store.Folders(ctx, r.Location+"/")
	for level := 1; err == nil && len(folders) > 0 && level <= maxListDepth; level++ {
		isTable, below := make([]bool, len(folders)), make([][]string, len(folders))
		err = parallel.ForIO(ctx, parallel.Indexes(len(folders)), func(ctx context.Context, i int) (err error) {
			if isTable[i], below[i], err = r.inspect(ctx, folders[i], marker); errors.Is(err, fs.ErrPermission) {
				return nil // Such as lost+found.
			}
			return err
		})
		for i, folder := range folders {
			if isTable[i] {
				tables = append(tables, strings.Split(strings.TrimPrefix(folder, r.Location+"/"), "/"))
			}
		}
		folders = slices.Concat(below...)
	}
	return tables, err
}

// inspect reports whether a folder is a table, and otherwise returns its subfolders. It does not descend into a table, or
// into what looks like a Hive-style partition of plain Parquet files.
func (r *Root) inspect(ctx context.Context, folder, marker string) (isTable bool, below []string, err error) {
	name, marked := storage.Base(folder), storage.Join(folder, marker)
	if strings.HasPrefix(name, ".") {
		return false, nil, nil
	}
	found, err := r.Store.Folders(ctx, marked)
	isTable = slices.Contains(found, marked)
	if err != nil || isTable || strings.Contains(name, "=") {
		return isTable, nil, err
	}
	below, err = r.Store.Folders(ctx, folder+"/")
	return false, below, err
}

// Folder returns a table's folder. It rejects a name that would escape the root.
func (r *Root) Folder(segments []string) (string, error) {
	for _, segment := range segments {
		if strings.Trim(segment, ".") == "" || strings.ContainsAny(segment, "/\\\x00") {
			return "", lake.ErrNoTable
		}
	}
	return storage.Join(r.Location, segments...), nil
}
