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
	// ReaderBytes is the budget for the pages of all the columns that one goroutine has open. Pages that do not
	// fit are spilled to a file in ScratchDir.
	ReaderBytes int64
	ScratchDir  string
	// A single row or page cannot be split, so one that is larger than these limits is refused.
	MaxRowBytes, MaxPageBytes int64
	// memory is nil where there is no limit.
	memory *budget.Memory
}

var defaultLimits = Limits{ReaderBytes: 32 << 20, MaxRowBytes: 1 << 30, MaxPageBytes: 1 << 30}

// ReaderMemory returns the part of the memory limit that is set aside for the pages of all goroutines together.
func ReaderMemory(memory *budget.Memory) int64 { return memory.Limit() / 4 }

type limitedStore struct {
	storage.Store
	limits Limits
}

// WithResources returns a store whose Parquet files are read within the worker's memory limit.
func WithResources(store storage.Store, resources engines.Resources) storage.Store {
	memory := resources.Memory.Limit()
	return limitedStore{store, Limits{
		ReaderBytes:  max(ReaderMemory(resources.Memory)/int64(runtime.GOMAXPROCS(0)), 4<<20),
		ScratchDir:   resources.ScratchDir,
		MaxRowBytes:  max(memory/16, 16<<20),
		MaxPageBytes: max(memory/2, 64<<20),
		memory:       resources.Memory,
	}}
}

func limitsOf(store storage.Store) Limits {
	if limited, isLimited := store.(limitedStore); isLimited {
		return limited.limits
	}
	return defaultLimits
}

// CheckRowSize returns an error if a row of this size exceeds Limits.MaxRowBytes.
func (f *File) CheckRowSize(bytes int64) error {
	if bytes <= f.Limits.MaxRowBytes {
		return nil
	}
	return engines.Refused.Errorf("%s has a row of more than %s, and a row may take a sixteenth of --memory-limit. Raise that limit.",
		f.Path, humanize.IBytes(uint64(f.Limits.MaxRowBytes)))
}

func (f *File) checkPageSize(bytes int64) error {
	if bytes <= f.Limits.MaxPageBytes {
		return nil
	}
	return engines.Refused.Errorf("%s has a page that takes %s to decode, and a page may take half of --memory-limit. "+
		"Raise that limit, or rewrite the file with smaller pages.", f.Path, humanize.IBytes(uint64(bytes)))
}

// ReserveForWriting waits until there is enough memory to write a column whose longest value has the given
// length. A value is copied several times on the way: into the page that is read, the encoder, the new page and
// the compressor.
func (l Limits) ReserveForWriting(ctx context.Context, longest int64) (release func(), err error) {
	const buffers, copiesOfValue = 24 << 20, 6
	if l.memory == nil {
		return func() {}, nil
	}
	return l.memory.Reserve(ctx, buffers+copiesOfValue*longest)
}
