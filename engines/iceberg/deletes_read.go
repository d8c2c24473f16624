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
	data, dead := s.data[file.ID()], roaring.New()
	if data.vector != nil {
		// A vector takes the place of all position delete files.
		if err := s.readVector(ctx, data.vector.DataFile(), file.Rows, dead); err != nil {
			return nil, fmt.Errorf("%s: %w", data.vector.DataFile().FilePath(), err)
		}
	} else if err := s.applyPositions(ctx, data, dead); err != nil {
		return nil, err
	}
	for _, deletes := range data.equality {
		if err := s.applyEquality(ctx, deletes, file, dead); err != nil {
			return nil, err
		}
	}
	dead.RemoveRange(uint64(file.Rows), 1<<32)
	return dead, nil
}

func (s *snapshot) readVector(ctx context.Context, stored iceberg.DataFile, rows int64, dead *roaring.Bitmap) error {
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
			dead.Add(uint32(position))
		}
	}
	return nil
}

func (s *snapshot) limitedStore() storage.Store {
	return pqfile.WithResources(s.table.info.Store, s.table.connection.resources)
}

// readWhole visits the batches of a file that is not ranked, and so needs no more than this.
func readWhole(
	ctx context.Context, store storage.Store, path string, as pqread.Source, wanted []columns.Column, visit func(columns.Batch) error,
) (err error) {
	if as.File, err = pqfile.Open(ctx, store, path); err != nil {
		return err
	}
	defer as.Close()
	return as.EachInFile(ctx, wanted, visit)
}

// deleteFilesAtOnce is more than the cores, since most delete files are tiny and the time goes in waiting for the store.
const deleteFilesAtOnce = 8
