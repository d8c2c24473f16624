package laketest

import (
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/enginetest"
	"github.com/onerow/onerow/engines/internal/columns"
	"github.com/onerow/onerow/engines/internal/lake"
	"github.com/onerow/onerow/engines/internal/storage"
)

// metadata is a table's definition and its log. Nothing in it is changed in place, so a copy stays as it was loaded.
type metadata struct {
	name       engines.TableName
	id, folder string
	layout     enginetest.Layout
	// backupOfRun is the id of the run that made this table as its backup.
	backupOfRun string
	// revision counts the commits, including those that add no state.
	revision int
	// states has no gaps, since only the oldest are ever expired.
	states []state
}

// state is the table after one commit.
type state struct {
	number    int64
	committed time.Time
	files     []dataFile
	// changesRows is false for appends and compactions.
	changesRows bool
	// restores is the number of the state that a rollback went back to.
	restores *int64

	// These are set on onerow's own commits.
	key, record string
	keep        time.Duration
	added       []string
}

// dataFile is a file's entry in a state. Its Deletes is the path of a bitmap of all its dead rows.
type dataFile struct {
	lake.File
	// partition is the value of the layout's PartitionBy column, or "" if there is none.
	partition string
	deadRows  int64
	bounds    map[int]columns.Bounds
}

// stateID is "" for the empty state that a table begins with, as lake.Info.Current asks.
func stateID(number int64) string {
	if number == 0 {
		return ""
	}
	return strconv.FormatInt(number, 10)
}

func (m metadata) current() state { return m.states[len(m.states)-1] }

func (m metadata) nextNumber() int64 { return m.current().number + 1 }

func (m metadata) dataFolder() string { return storage.Join(m.folder, "data") }

// indexOf returns -1 for a state that has expired.
func (m metadata) indexOf(id string) int {
	return slices.IndexFunc(m.states, func(each state) bool { return stateID(each.number) == id })
}

// with returns the metadata after one more commit.
func (m metadata) with(next state) metadata {
	next.number, next.committed = m.nextNumber(), time.Now()
	m.states = append(slices.Clone(m.states), next)
	return m
}

// paths lists the state's data files and their deletes.
func (s state) paths() (paths []string) {
	for _, file := range s.files {
		paths = append(paths, file.Path)
		if file.Deletes != "" {
			paths = append(paths, file.Deletes)
		}
	}
	return paths
}

// readDeletes returns the positions in a file of deletes, and none for the path "".
func readDeletes(path string) (*roaring.Bitmap, error) {
	dead := roaring.New()
	if path == "" {
		return dead, nil
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return dead, dead.UnmarshalBinary(data)
}
