package engines

import (
	"cmp"

	"github.com/onerow/onerow/internal/budget"
)

// Resources is the memory and disk that a worker provides to its engines.
type Resources struct {
	Memory *budget.Memory
	// ScratchDir is a private folder for what does not fit in memory.
	ScratchDir string
	// StateDir records which snapshots were already scanned, for incremental runs. Without it, every run scans
	// the whole table.
	StateDir string
	// IndexLimit is the disk space for indexes of keys in StateDir, in bytes. Zero means DefaultIndexLimit.
	IndexLimit int64
	// SplitRows is the number of rows to read above which a run is distributed over the workers. Zero means
	// never.
	SplitRows int64
}

// DefaultIndexLimit is enough for about 200 million UUIDs.
const DefaultIndexLimit = 10 << 30

// IndexBytes returns IndexLimit, or its default.
func (r Resources) IndexBytes() int64 { return cmp.Or(r.IndexLimit, DefaultIndexLimit) }
