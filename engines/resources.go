package engines

import "github.com/onerow/onerow/internal/budget"

// Resources is what a worker lends to its engines.
type Resources struct {
	Memory *budget.Memory
	// ScratchDir is a private folder for what does not fit in memory.
	ScratchDir string
	// StateDir remembers which snapshots were ranked. Without it every run scans in full.
	StateDir string
	// SplitRows is one worker's share of a table: a run with more rows to read is spread over
	// the workers. Zero means never.
	SplitRows int64
}
