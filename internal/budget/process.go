package budget

import (
	"os"
	"runtime/debug"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// overhead is the memory that the process needs on top of the budget. A lower soft limit would keep the
// garbage collector running all the time.
const overhead = 128 << 20

// ForProcess returns the engines' memory budget, and sets the Go runtime's soft memory limit to match.
func ForProcess(limit int64) *Memory {
	if limit == 0 {
		limit = availableMemory() / 2
	}
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(limit + max(limit/2, overhead))
	}
	return NewMemory(limit)
}

// CollectLessOften trades memory for speed where the budget is ample. With Go's default, collecting takes a quarter of
// the time of a run on many small files.
func (m *Memory) CollectLessOften() {
	if os.Getenv("GOGC") == "" && m.Limit() >= 4<<30 {
		debug.SetGCPercent(300)
	}
}

func availableMemory() int64 {
	available, err := memlimit.FromSystem()
	if err != nil {
		available = 2 << 30
	}
	if container, err := memlimit.FromCgroup(); err == nil && container > 0 {
		available = min(available, container)
	}
	return int64(available)
}
