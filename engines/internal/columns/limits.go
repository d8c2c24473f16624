package columns

import (
	"runtime"

	"github.com/dustin/go-humanize"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/storage"
)

// limits says how much memory reading a file may take.
type limits struct {
	// reader is for the pages of all the columns that one goroutine has open. Larger pages go
	// through a file in scratchDir.
	reader     int64
	scratchDir string
	// row and page are the most that we read of what cannot be cut smaller.
	row, page int64
	// memory is nil where there is no limit.
	memory *engines.Memory
}

var defaultLimits = limits{reader: 32 << 20, row: 1 << 30, page: 1 << 30}

// ReaderMemory is the share of the memory limit that the pages of all goroutines stay within.
func ReaderMemory(memory *engines.Memory) int64 { return memory.Limit() / 4 }

type limitedStore struct {
	storage.Store
	limits limits
}

// WithResources returns a store whose Parquet files are read within the worker's memory limit.
func WithResources(store storage.Store, resources engines.Resources) storage.Store {
	memory := resources.Memory.Limit()
	return limitedStore{store, limits{
		reader:     max(ReaderMemory(resources.Memory)/int64(runtime.GOMAXPROCS(0)), 4<<20),
		scratchDir: resources.ScratchDir,
		row:        max(memory/16, 16<<20),
		page:       max(memory/2, 64<<20),
		memory:     resources.Memory,
	}}
}

func limitsOf(store storage.Store) limits {
	if limited, isLimited := store.(limitedStore); isLimited {
		return limited.limits
	}
	return defaultLimits
}

func (f *File) checkRowSize(bytes int64) error {
	if bytes <= f.limits.row {
		return nil
	}
	return engines.Refused.Errorf("%s has a row of more than %s, and a row may take a sixteenth of --memory-limit. Raise that limit.",
		f.path, humanize.IBytes(uint64(f.limits.row)))
}

func (f *File) checkPageSize(bytes int64) error {
	if bytes <= f.limits.page {
		return nil
	}
	return engines.Refused.Errorf("%s has a page that takes %s to decode, and a page may take half of --memory-limit. "+
		"Raise that limit, or rewrite the file with smaller pages.", f.path, humanize.IBytes(uint64(bytes)))
}
