package compact

import (
	"context"
	"math/bits"
	"time"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/lake"
)

// Health describes a table's files from its metadata, and says which command would help.
func Health(ctx context.Context, table lake.Table) (engines.Health, error) {
	info := table.Info()
	snapshot, err := table.Snapshot(ctx, info.Current)
	if err != nil {
		return engines.Health{}, err
	}
	health := engines.Health{Files: int64(len(snapshot.Files())), DeletedRows: snapshot.DeletedRows(), FileSizes: []int64{}}
	for _, file := range snapshot.Files() {
		health.Rows, health.Bytes = health.Rows+file.Rows, health.Bytes+file.Size
		class := bits.Len64(uint64(file.Size >> 20))
		health.FileSizes = append(health.FileSizes, make([]int64, max(0, class+1-len(health.FileSizes)))...)
		health.FileSizes[class]++
	}
	health.Rows = max(health.Rows-health.DeletedRows, 0)

	wanted, worthCompacting := tableLayout(info), false
	for _, partition := range byPartition(snapshot.Files()) {
		chosen := wanted.filesToCompact(partition)
		worthCompacting = worthCompacting || len(chosen) > 0
		for _, file := range chosen {
			if len(chosen) > 1 && wanted.isSmall(file) {
				health.SmallFiles++
			}
		}
	}
	health.VacuumDue = len(info.VacuumGuards) == 0 && table.HasHistoryBefore(time.Now().Add(-info.FileRetention))
	if worthCompacting && len(info.OptimizeGuards) == 0 {
		health.Advice = "optimize"
	} else if health.VacuumDue {
		health.Advice = "vacuum"
	}
	return health, nil
}
