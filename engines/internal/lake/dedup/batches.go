package dedup

import (
	"github.com/onerow/onerow/engines/internal/lake"
	"github.com/onerow/onerow/engines/internal/lake/keyscan"
)

// batches divides files into consecutive batches of about the given number of rows. It never separates two
// adjacent files for which together returns true.
func batches(files []*keyscan.FileScan, rows int64, together func(a, b *keyscan.FileScan) bool) [][]*keyscan.FileScan {
	var result [][]*keyscan.FileScan
	start, batchRows := 0, int64(0)
	for i, file := range files {
		batchRows += file.TotalRows
		if i == len(files)-1 || batchRows >= rows && !together(file, files[i+1]) {
			result, start, batchRows = append(result, files[start:i+1]), i+1, 0
		}
	}
	return result
}

func byPartitionOf(files []*keyscan.FileScan) [][]*keyscan.FileScan {
	return lake.ByPartition(files, func(file *keyscan.FileScan) *lake.File { return file.File() })
}

func samePartition(a, b *keyscan.FileScan) bool { return a.File().Partition == b.File().Partition }

func never(_, _ *keyscan.FileScan) bool { return false }
