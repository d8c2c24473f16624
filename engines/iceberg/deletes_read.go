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
	"github.com/onerow/onerow/engines/internal/storage"
	"github.com/onerow/onerow/internal/faults"
)

var positionDeleteSchema = columns.Schema{ByName: true, Fields: []columns.Field{
	{ID: pathField, Name: "file_path", Aliases: []string{"file_path"}, Type: columns.Type{Kind: columns.Text, Name: "string"}},
	{ID: positionField, Name: "pos", Aliases: []string{"pos"}, Type: columns.Type{Kind: columns.Int, Name: "long"}},
}}

func (s *snapshot) Deleted(ctx context.Context, file *lake.File) (*roaring.Bitmap, error) {
	data, dead := s.data[file.ID()], roaring.New()
	if data.vector != nil {
		// A vector takes the place of all position delete files.
		if err := s.readVector(ctx, data.vector.DataFile(), file.Rows, dead); err != nil {
			return nil, fmt.Errorf("%s: %w", data.vector.DataFile().FilePath(), err)
		}
	} else {
		for _, deletes := range data.positions {
			if err := deletes.addTo(ctx, s.table.info.Store, file.Path, dead); err != nil {
				return nil, err
			}
		}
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

// readWhole visits the batches of a file that is not ranked, and so needs no more than this.
func readWhole(ctx context.Context, store storage.Store, path string, as columns.Source, wanted []columns.Column, visit func(columns.Batch)) (err error) {
	if as.File, err = columns.Open(ctx, store, path); err != nil {
		return err
	}
	defer as.Close()
	return as.EachInFile(ctx, wanted, func(batch columns.Batch) error {
		visit(batch)
		return nil
	})
}

// addTo reads the file once, however many data files ask.
func (d *positionDeletes) addTo(ctx context.Context, store storage.Store, path string, dead *roaring.Bitmap) error {
	d.loading.Lock()
	defer d.loading.Unlock()
	if d.byPath == nil {
		byPath := map[string]*roaring.Bitmap{}
		wanted := []columns.Column{{Path: positionDeleteSchema.FindID(pathField)}, {Path: positionDeleteSchema.FindID(positionField)}}
		var lastPath string
		var positions *roaring.Bitmap
		err := readWhole(ctx, store, d.DataFile().FilePath(), columns.Source{Schema: positionDeleteSchema}, wanted, func(batch columns.Batch) {
			for row, position := range batch.Vectors[1].Ints {
				if named := batch.Vectors[0].Bytes(row); positions == nil || string(named) != lastPath {
					if lastPath = string(named); byPath[lastPath] == nil {
						byPath[lastPath] = roaring.New()
					}
					positions = byPath[lastPath]
				}
				if position == int64(uint32(position)) {
					positions.Add(uint32(position))
				}
			}
		})
		if err != nil {
			return err
		}
		d.byPath = byPath
	}
	if positions := d.byPath[path]; positions != nil {
		dead.Or(positions)
	}
	return nil
}

func (s *snapshot) applyEquality(ctx context.Context, deletes *equalityDeletes, file *lake.File, dead *roaring.Bitmap) error {
	var wanted []columns.Column
	for _, id := range deletes.fields {
		path := s.table.findField(id)
		if path == nil {
			return engines.Refused.Errorf("%s has equality deletes on field %d, which none of its schemas has.", s.table.name, id)
		}
		wanted = append(wanted, columns.Column{Path: path})
	}
	if len(wanted) == 0 {
		return engines.Refused.Errorf("%s has equality deletes that name no field.", s.table.name)
	}
	deletedAt, err := deletes.load(ctx, s.table.info, wanted)
	if err != nil {
		return err
	}
	written := s.data[file.ID()].SequenceNum()
	var key []byte
	source := columns.Source{Schema: s.table.info.Schema, Partition: file.Partition.Values}
	return readWhole(ctx, s.table.info.Store, file.Path, source, wanted, func(batch columns.Batch) {
		for row := range batch.Rows {
			if key = columns.AppendFullKey(key[:0], batch.Vectors, row); deletedAt[string(key)] > written {
				dead.Add(uint32(batch.First + int64(row)))
			}
		}
	})
}

func (d *equalityDeletes) load(ctx context.Context, info lake.Info, wanted []columns.Column) (map[string]int64, error) {
	d.loading.Lock()
	defer d.loading.Unlock()
	if d.deletedAt != nil {
		return d.deletedAt, nil
	}
	deletedAt := map[string]int64{}
	var key []byte
	for _, file := range d.files {
		source := columns.Source{Schema: info.Schema, Partition: d.partition.Values}
		err := readWhole(ctx, info.Store, file.DataFile().FilePath(), source, wanted, func(batch columns.Batch) {
			for row := range batch.Rows {
				key = columns.AppendFullKey(key[:0], batch.Vectors, row)
				deletedAt[string(key)] = file.SequenceNum()
			}
		})
		if err != nil {
			return nil, err
		}
	}
	d.deletedAt = deletedAt
	return deletedAt, nil
}
