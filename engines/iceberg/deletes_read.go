package iceberg

import (
	"context"
	"fmt"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table/dv"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/columns"
	"github.com/onerow/onerow/engines/internal/lake"
	"github.com/onerow/onerow/engines/internal/parquet/pqfile"
	"github.com/onerow/onerow/engines/internal/parquet/pqread"
	"github.com/onerow/onerow/engines/internal/storage"
	"github.com/onerow/onerow/internal/faults"
)

func (s *snapshot) Deleted(ctx context.Context, file *lake.File) (*roaring.Bitmap, error) {
	data, deleted := s.data[file.ID()], roaring.New()
	if data.vector != nil {
		// A deletion vector supersedes all position delete files for its data file.
		if err := s.readVector(ctx, data.vector.DataFile(), file.Rows, deleted); err != nil {
			return nil, fmt.Errorf("%s: %w", data.vector.DataFile().FilePath(), err)
		}
	} else if err := s.applyPositions(ctx, data, deleted); err != nil {
		return nil, err
	}
	for _, deletes := range data.equality {
		if err := s.applyEquality(ctx, deletes, file, deleted); err != nil {
			return nil, err
		}
	}
	deleted.RemoveRange(uint64(file.Rows), 1<<32)
	return deleted, nil
}

func (s *snapshot) readVector(ctx context.Context, stored iceberg.DataFile, rows int64, deleted *roaring.Bitmap) error {
	if stored.ContentOffset() == nil || stored.ContentSizeInBytes() == nil {
		return engines.Refused.Errorf("The manifest does not say where in the file the deletion vector is.")
	}
	if err := faults.At(ctx, faults.OpeningFile); err != nil {
		return err
	}
	file, err := s.table.info.Store.Open(ctx, stored.FilePath())
	if err != nil {
		return err
	}
	defer file.Close()
	encoded, err := storage.ReadRange(file, *stored.ContentOffset(), *stored.ContentSizeInBytes())
	if err != nil {
		return err
	}
	vector, err := dv.DeserializeDV(encoded, stored.Count())
	if err != nil {
		return err
	}
	for position := range vector.Positions() {
		if position < uint64(rows) {
			deleted.Add(uint32(position))
		}
	}
	return nil
}

func (s *snapshot) limitedStore() storage.Store {
	return pqfile.WithResources(s.table.info.Store, s.table.connection.resources)
}

// readAllBatches visits every batch of a file. These reads only resolve deletes and rank no rows, so a plain
// sequential read is enough.
func readAllBatches(
	ctx context.Context, store storage.Store, path string, as pqread.Source, wanted []columns.Column, visit func(columns.Batch) error,
) (err error) {
	if as.File, err = pqfile.Open(ctx, store, path); err != nil {
		return err
	}
	defer as.Close()
	return as.EachInFile(ctx, wanted, visit)
}

// deleteReadConcurrency can exceed the number of cores, because most delete files are tiny and the time is spent
// waiting for the store.
const deleteReadConcurrency = 8
