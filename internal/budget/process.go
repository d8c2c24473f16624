package budget

import (
	"os"
	"runtime/debug"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// overhead is what the process needs whatever the allowance. A soft limit below that would keep
// the collector running all the time.
const overhead = 128 << 20

// ForProcess makes the engines' allowance, and has the collector keep the process near it.
func ForProcess(limit int64) *Memory {
	if limit == 0 {
		limit = availableMemory() / 2
	}
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(limit + max(limit/2, overhead))
	}
	return NewMemory(limit)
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
