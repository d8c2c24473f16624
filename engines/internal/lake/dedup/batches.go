package dedup

import (
	"github.com/onerow/onerow/engines/internal/lake"
	"github.com/onerow/onerow/engines/internal/lake/keyscan"
)

// batches cuts files into runs of about the given number of rows, never between two that belong together.
func batches(files []*keyscan.FileScan, rows int64, together func(a, b *keyscan.FileScan) bool) [][]*keyscan.FileScan {
	var cut [][]*keyscan.FileScan
	start, held := 0, int64(0)
	for i, file := range files {
		held += file.Span
		if i == len(files)-1 || held >= rows && !together(file, files[i+1]) {
			cut, start, held = append(cut, files[start:i+1]), i+1, 0
		}
	}
	return cut
}

func byPartitionOf(files []*keyscan.FileScan) [][]*keyscan.FileScan {
	return lake.ByPartition(files, func(file *keyscan.FileScan) *lake.File { return file.File() })
}

func samePartition(a, b *keyscan.FileScan) bool { return a.File().Partition == b.File().Partition }

func never(_, _ *keyscan.FileScan) bool { return false }
