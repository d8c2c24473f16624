package keyscan

import (
	"context"
	"math/bits"

	"github.com/zeebo/xxh3"

	"github.com/onerow/onerow/engines/internal/columns"
	"github.com/onerow/onerow/engines/internal/lake"
	"github.com/onerow/onerow/internal/parallel"
)

// HashRows is engines.RowHasher for the table's current snapshot.
func HashRows(ctx context.Context, step *lake.Step, visit func([][]uint64)) error {
	snapshot, err := step.Table.Snapshot(ctx, step.Info.Current)
	if err != nil {
		return err
	}
	var files []*FileScan
	for _, file := range snapshot.Files() {
		files = append(files, NewFileScan(file))
	}
	progress := lake.NewProgressMeter(step.Attempt, "reading rows", CountRows(files), "rows")
	scanner, readable := &Scanner{Step: step}, step.Info.Schema.Readable()
	return parallel.OnCores(ctx, splitFiles(files), func(ctx context.Context, split *fileSplit) error {
		deleted, err := snapshot.Deleted(ctx, split.file.file)
		if err != nil {
			return err
		}
		source, err := lake.OpenFile(ctx, step.Info, split.file.file)
		if err != nil {
			return err
		}
		defer source.Close()
		var live keyEncoder
		hashes := make([][]uint64, len(step.Info.Schema.Fields))
		groups, _ := scanner.groupsOf(source, split, deleted)
		for i := 0; err == nil && i < len(groups); i++ {
			err = source.Each(ctx, groups[i], readable, func(batch columns.Batch) error {
				live.selectAllBut(batch, deleted)
				hashBatch(hashes, step.Info.Schema, batch.Vectors, live.selected)
				visit(hashes)
				progress.Add(int64(batch.Rows))
				return nil
			})
		}
		return err
	})
}

// hashBatch takes a vector for each readable field.
func hashBatch(into [][]uint64, schema columns.Schema, vectors []*columns.Vector, rows []int32) {
	for i, field := range schema.Fields {
		into[i] = columns.Resize(into[i], len(rows))
		if clear(into[i]); field.ContainsKind(columns.Opaque) {
			continue
		}
		vector := vectors[0]
		vectors = vectors[1:]
		for at, row := range rows {
			switch {
			case vector.IsNull(int(row)):
			case field.Kind.IsInt():
				high, low := bits.Mul64(uint64(vector.Ints[row])^0x2545f4914f6cdd1d, 0x9e3779b97f4a7c15)
				into[i][at] = (high ^ low) * 0xd6e8feb86659fd93
			case len(vector.Bytes(int(row))) > 0:
				into[i][at] = xxh3.Hash(vector.Bytes(int(row)))
			}
		}
	}
}
