package pqfile

import (
	"context"
	"runtime"

	"github.com/dustin/go-humanize"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/storage"
	"github.com/onerow/onerow/internal/budget"
)

// Limits says how much memory reading a file may take.
type Limits struct {
	// Reader is for the pages of all the columns that one goroutine has open. Larger pages go
	// through a file in ScratchDir.
	Reader     int64
	ScratchDir string
	// Row and page are the most that we read of what cannot be cut smaller.
	Row, Page int64
	// memory is nil where there is no limit.
	memory *budget.Memory
}

var defaultLimits = Limits{Reader: 32 << 20, Row: 1 << 30, Page: 1 << 30}

// ReaderMemory is the share of the memory limit that the pages of all goroutines stay within.
func ReaderMemory(memory *budget.Memory) int64 { return memory.Limit() / 4 }

type limitedStore struct {
	storage.Store
	limits Limits
}

// WithResources returns a store whose Parquet files are read within the worker's memory limit.
func WithResources(store storage.Store, resources engines.Resources) storage.Store {
	memory := resources.Memory.Limit()
	return limitedStore{store, Limits{
		Reader:     max(ReaderMemory(resources.Memory)/int64(runtime.GOMAXPROCS(0)), 4<<20),
		ScratchDir: resources.ScratchDir,
		Row:        max(memory/16, 16<<20),
		Page:       max(memory/2, 64<<20),
		memory:     resources.Memory,
	}}
}

func limitsOf(store storage.Store) Limits {
	if limited, isLimited := store.(limitedStore); isLimited {
		return limited.limits
	}
	return defaultLimits
}

func (f *File) CheckRowSize(bytes int64) error {
	if bytes <= f.Limits.Row {
		return nil
	}
	return engines.Refused.Errorf("%s has a row of more than %s, and a row may take a sixteenth of --memory-limit. Raise that limit.",
		f.Path, humanize.IBytes(uint64(f.Limits.Row)))
}

func (f *File) checkPageSize(bytes int64) error {
	if bytes <= f.Limits.Page {
		return nil
	}
	return engines.Refused.Errorf("%s has a page that takes %s to decode, and a page may take half of --memory-limit. "+
		"Raise that limit, or rewrite the file with smaller pages.", f.Path, humanize.IBytes(uint64(bytes)))
}

// ReserveForWriting waits for the memory that it takes to write a column with values of up to the given
// length. A value passes through a page that is read, an encoder, a page that is built, and a compressor.
func (l Limits) ReserveForWriting(ctx context.Context, longest int64) (release func(), err error) {
	const buffers, copiesOfValue = 24 << 20, 6
	if l.memory == nil {
		return func() {}, nil
	}
	return l.memory.Reserve(ctx, buffers+copiesOfValue*longest)
}
