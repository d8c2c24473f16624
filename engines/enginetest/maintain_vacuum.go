package enginetest

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/faults"
)

var vacuumTests = []test{
	{"vacuum deletes what a dry run lists, once the retention has passed", testVacuum},
	{"a short retention needs force", testShortRetention},
	{"vacuum keeps what an undo and a backup need", testVacuumKeepsUndo},
	{"vacuum leaves new files, hidden files and other tables", testVacuumLeavesOthers},
	{"vacuum deletes no live file under an odd path", testVacuumOddPaths},
}

// counter counts how often a point is passed.
type counter struct{ atomic.Int64 }

func (c *counter) count(wanted faults.Point) faults.Hook {
	return func(point faults.Point) error {
		if point == wanted {
			c.Add(1)
		}
		return nil
	}
}

var keepNothing = engines.Vacuum{Retain: "0s", Force: true}

func (f *fixture) vacuum(ctx context.Context, request engines.Vacuum, later time.Duration) engines.Cleanup {
	f.t.Helper()
	request.Table = f.name.String()
	cleanup, err := Vacuum(ctx, f.engine, request, later)
	require.NoError(f.t, err)
	return cleanup
}

func (f *fixture) folder() string { return f.store.(LakeStore).Folder(f.t, f.name) }

// files returns the sizes of all files in the table's folder.
func (f *fixture) files() map[string]int64 {
	f.t.Helper()
	sizes := map[string]int64{}
	require.NoError(f.t, fs.WalkDir(os.DirFS(f.folder()), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			sizes[path] = info.Size()
		}
		return err
	}))
	return sizes
}

func (f *fixture) dataFiles() []string {
	var paths []string
	for path := range f.files() {
		if strings.Contains(path, ".parquet") && !strings.HasPrefix(path, "_") {
			paths = append(paths, path)
		}
	}
	return paths
}

func testVacuum(t *testing.T, store Store) {
	f := newPartitionedOrders(t, store)
	f.optimize(t.Context(), engines.Optimize{})
	stored := f.files()
	require.Zero(t, f.vacuum(t.Context(), engines.Vacuum{}, 6*engines.Day).FilesDeleted)

	version := f.version()
	preview := f.vacuum(t.Context(), engines.Vacuum{DryRun: true}, 15*engines.Day)
	require.Equal(t, stored, f.files())
	require.Equal(t, version, f.version())
	var bytes int64
	for _, file := range preview.Files {
		require.Equal(t, stored[file.Path], file.Bytes, file.Path)
		bytes += file.Bytes
	}
	require.Equal(t, []int64{int64(len(preview.Files)), bytes}, []int64{preview.FilesDeleted, preview.BytesDeleted})

	// The reply to the first commit is lost. The retry must still delete and count every file.
	var replies counter
	done := f.vacuum(faults.With(t.Context(), func(point faults.Point) error {
		if point == faults.AfterCommit && replies.Add(1) == 1 {
			return ErrInjected
		}
		return nil
	}), engines.Vacuum{}, 15*engines.Day)
	require.Equal(t, []int64{preview.FilesDeleted, preview.BytesDeleted}, []int64{done.FilesDeleted, done.BytesDeleted})
	left := f.files()
	for path := range stored {
		_, stays := left[path]
		require.NotEqual(t, stays, slices.ContainsFunc(preview.Files, func(file engines.ListedFile) bool { return file.Path == path }), path)
	}
	require.Len(t, f.dataFiles(), 3)
	f.requireIDs("1 2 3 4 5 6")
	require.Zero(t, f.vacuum(t.Context(), engines.Vacuum{}, 15*engines.Day).FilesDeleted)
	f.append(Rows("7|a|4"))
	f.requireIDs("1 2 3 4 5 6 7")
}

func testShortRetention(t *testing.T, store Store) {
	f := newOrders(t, store)
	f.optimize(t.Context(), engines.Optimize{})
	_, err := Vacuum(t.Context(), f.engine, engines.Vacuum{Table: f.name.String(), Retain: "1h"}, engines.Day)
	RequireKind(t, engines.Refused, err, "--force", "days")
	require.Zero(t, f.vacuum(t.Context(), engines.Vacuum{Retain: "30d"}, 15*engines.Day).FilesDeleted)
	require.Len(t, f.dataFiles(), 3)

	f.vacuum(t.Context(), keepNothing, 0)
	require.Len(t, f.dataFiles(), 1)
	f.requireIDs("1 2 3 4 5 6")
}

func testVacuumKeepsUndo(t *testing.T, store Store) {
	f := newOrders(t, store)
	run := f.deduplicate(withBackup(latestOrder))
	f.append(Rows("7|d|1"))
	f.optimize(t.Context(), engines.Optimize{})
	f.vacuum(t.Context(), keepNothing, 4*engines.Day)
	f.undo(run, 3)
	f.requireIDs("1 2 3 4 5 6 7")

	require.NoError(t, os.RemoveAll(f.folder()))
	require.ElementsMatch(t, ordersRows, store.Rows(t, run.Backup.Table))
}

func testVacuumLeavesOthers(t *testing.T, store Store) {
	f := newOrders(t, store)
	others := []string{
		"_private/notes.parquet", ".hidden", "catalog.db",
		"inner/_delta_log/00000000000000000000.json", "inner/part-0.parquet",
		"data/deep/metadata/00000-a.metadata.json", "data/deep/data/part-0.parquet",
	}
	const uncommitted = "data/being-written.parquet"
	for _, path := range append(others, uncommitted) {
		path = filepath.Join(f.folder(), path)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
		require.NoError(t, os.WriteFile(path, []byte("{}"), 0o644))
	}
	f.vacuum(t.Context(), keepNothing, 2*engines.Day)
	require.Contains(t, f.files(), uncommitted)

	f.vacuum(t.Context(), keepNothing, 4*engines.Day)
	left := f.files()
	require.NotContains(t, left, uncommitted)
	for _, path := range others {
		require.Contains(t, left, path)
	}
	f.requireIDs("1 2 3 4 5 6")
}

func testVacuumOddPaths(t *testing.T, store Store) {
	layout, name := Columns("id int, part text"), newName()
	layout.PartitionBy, name.Name = "part", "a b+c=é%20 "+name.Name
	f := newNamedFixture(t, store, name, layout, Rows("1|a b", "2|100%", "3|a+b", "4|x=y", "5|é", "6|%41", "7|_a/b:c"))
	f.vacuum(t.Context(), keepNothing, 30*engines.Day)
	f.requireModelRows()
}
