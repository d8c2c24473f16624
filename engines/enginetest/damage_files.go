package enginetest

import (
	"bytes"
	"cmp"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/stretchr/testify/require"
)

// Damage is a kind of file corruption.
type Damage string

// The kinds of damage.
const (
	Removed   Damage = "removed"
	Emptied   Damage = "emptied"
	Truncated Damage = "truncated"
	// CutAtBoundary takes off the last line of JSON or the last block of Avro, so that the rest still parses.
	CutAtBoundary Damage = "cut at a boundary"
	// Flipped inverts one bit anywhere in the file. FlippedInPage inverts one in a Parquet data page.
	Flipped       Damage = "flipped"
	FlippedInPage Damage = "flipped in a page"
)

var damages = []Damage{Removed, Emptied, Truncated, CutAtBoundary, Flipped, FlippedInPage}

// apply returns the file's contents after the damage. applies is false if the damage is not possible for this
// type of file.
func (f DamagedFile) apply(t *testing.T, data []byte, root string, random *rand.Rand) (damaged []byte, applies bool) {
	switch f.Damage {
	case Truncated:
		return data[:1+random.IntN(len(data)-1)], true
	case CutAtBoundary:
		const syncMarkerSize = 16
		boundary := []byte("\n")
		if strings.HasSuffix(f.Path, ".avro") {
			boundary = data[len(data)-syncMarkerSize:]
		} else if !strings.HasSuffix(f.Path, ".json") {
			return nil, false
		}
		at := bytes.LastIndex(data[:len(data)-1], boundary)
		return data[:max(at+len(boundary), 0)], at > 0
	case Flipped:
		for {
			// A table whose location has changed would be written to outside the test's folder.
			damaged, location := flip(data, random.IntN(len(data)), random), []byte("file://"+root+"/")
			if bytes.Count(damaged, location) == bytes.Count(data, location) {
				return damaged, true
			}
		}
	case FlippedInPage:
		if !strings.HasSuffix(f.Path, ".parquet") {
			return nil, false
		}
		return flip(data, endOfAPage(t, data, random), random), true
	default:
		return nil, true
	}
}

func flip(data []byte, at int, random *rand.Rand) []byte {
	damaged := slices.Clone(data)
	damaged[at] ^= 1 << random.IntN(8)
	return damaged
}

// endOfAPage returns the offset of the last byte of one of a Parquet file's columns.
func endOfAPage(t *testing.T, data []byte, random *rand.Rand) int {
	reader, err := file.NewParquetReader(bytes.NewReader(data))
	require.NoError(t, err)
	group := reader.MetaData().RowGroup(0)
	chunk, err := group.ColumnChunk(random.IntN(group.NumColumns()))
	require.NoError(t, err)
	return int(cmp.Or(chunk.DictionaryPageOffset(), chunk.DataPageOffset()) + chunk.TotalCompressedSize() - 1)
}

// savedFolder holds every file under a folder, by its path.
type savedFolder map[string]savedFile

type savedFile struct {
	data     []byte
	modified time.Time
}

func saveFolder(t *testing.T, root string) savedFolder {
	saved := savedFolder{}
	require.NoError(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		data, err := os.ReadFile(path)
		saved[path] = savedFile{data, info.ModTime()}
		return err
	}))
	return saved
}

func (f savedFile) write(t *testing.T, path string) {
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, f.data, 0o600))
	require.NoError(t, os.Chtimes(path, f.modified, f.modified))
}

// restore puts the folder back as it was.
func (s savedFolder) restore(t *testing.T, root string) {
	now := saveFolder(t, root)
	for path := range now {
		if _, isOld := s[path]; !isOld {
			require.NoError(t, os.Remove(path))
		}
	}
	for path, saved := range s {
		if !bytes.Equal(saved.data, now[path].data) {
			saved.write(t, path)
		}
	}
}

// deleted lists the saved files that are no longer there.
func (s savedFolder) deleted() []string {
	return slices.DeleteFunc(slices.Collect(maps.Keys(s)), func(path string) bool {
		_, err := os.Stat(path)
		return err == nil
	})
}

// oldestFirst lists the saved files under a folder.
func (s savedFolder) oldestFirst(folder string) []string {
	paths := slices.DeleteFunc(slices.Sorted(maps.Keys(s)), func(path string) bool { return !strings.HasPrefix(path, folder+"/") })
	slices.SortStableFunc(paths, func(a, b string) int { return s[a].modified.Compare(s[b].modified) })
	return paths
}
