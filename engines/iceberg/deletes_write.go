package iceberg

import (
	"context"
	"encoding/binary"
	"io"
	"slices"
	"strings"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/schema"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table/dv"

	"github.com/onerow/onerow/engines/internal/lake"
	"github.com/onerow/onerow/engines/internal/parquet/pqfile"
	"github.com/onerow/onerow/engines/internal/parquet/pqwrite"
	"github.com/onerow/onerow/engines/internal/storage"
)

func (t *loadedTable) WriteDeletes(ctx context.Context, pathPrefix string, deletions []lake.Deletion) ([]lake.Deletes, error) {
	if t.metadata.Version() >= 3 {
		return t.writeVectors(ctx, pathPrefix+"-deletes.puffin", deletions)
	}
	path := pathPrefix + "-deletes.parquet"
	sorted := slices.SortedFunc(slices.Values(deletions), func(a, b lake.Deletion) int { return strings.Compare(a.File.Path, b.File.Path) })
	size, err := storage.Create(ctx, t.info.Store, path, func(out io.Writer) error { return writePositions(out, sorted) })
	if err != nil {
		return nil, err
	}
	written := make([]lake.Deletes, len(deletions))
	for i, deletion := range deletions {
		written[i] = lake.Deletes{Path: path, Size: size, Rows: int64(deletion.Losers.GetCardinality())}
	}
	return written, nil
}

// writeVectors writes deletion vectors. They include the rows that were already deleted, because a vector replaces
// all earlier position deletes.
func (t *loadedTable) writeVectors(ctx context.Context, path string, deletions []lake.Deletion) ([]lake.Deletes, error) {
	// Only the vectors' offsets and sizes are taken from this writer, so it needs no partition spec.
	writer := dv.NewDVWriter(fileIO{ctx, t.info.Store}, func(int32) *iceberg.PartitionSpec { return iceberg.UnpartitionedSpec })
	for _, deletion := range deletions {
		vector := dv.NewRoaringPositionBitmap()
		for position := range roaring.Values(roaring.Or(deletion.AlreadyDeleted, deletion.Losers)) {
			vector.Set(uint64(position))
		}
		writer.Load(deletion.File.Path, vector, 0, nil)
	}
	stored, err := writer.Flush(ctx, path)
	var written []lake.Deletes
	for _, vector := range stored {
		written = append(written, lake.Deletes{
			Path: path, Size: vector.FileSizeBytes(), Rows: vector.Count(),
			Offset: *vector.ContentOffset(), Length: *vector.ContentSizeInBytes(),
		})
	}
	return written, err
}

const positionsPerBatch = 8192

func writePositions(out io.Writer, deletions []lake.Deletion) error {
	root := schema.MustGroup(schema.NewGroupNode("table", parquet.Repetitions.Required, schema.FieldList{
		schema.Must(schema.NewPrimitiveNodeLogical("file_path", parquet.Repetitions.Required,
			schema.StringLogicalType{}, parquet.Types.ByteArray, -1, pathField)),
		schema.NewInt64Node("pos", parquet.Repetitions.Required, positionField),
	}, -1))
	writer, err := pqwrite.NewWriter(out, root, parquet.WithCompression(compress.Codecs.Zstd), parquet.WithDictionaryFor("pos", false))
	if err != nil {
		return err
	}
	err = writer.WriteRowGroup(func(column int, to *pqwrite.ChunkWriter) error {
		if column == 0 {
			return writePathColumn(to, deletions)
		}
		return writePositionColumn(to, deletions)
	})
	if err != nil {
		return err
	}
	return writer.Close()
}

func writePathColumn(to *pqwrite.ChunkWriter, deletions []lake.Deletion) error {
	for _, deletion := range deletions {
		path := pqfile.AppendPlain(nil, []parquet.ByteArray{[]byte(deletion.File.Path)})
		if err := to.WriteRepeated(path, int(deletion.Losers.GetCardinality())); err != nil {
			return err
		}
	}
	return nil
}

func writePositionColumn(to *pqwrite.ChunkWriter, deletions []lake.Deletion) error {
	positions, levels := make([]uint32, positionsPerBatch), make([]int16, positionsPerBatch)
	var plain []byte
	for _, deletion := range deletions {
		next := deletion.Losers.ManyIterator()
		for count := next.NextMany(positions); count > 0; count = next.NextMany(positions) {
			plain = plain[:0]
			for _, position := range positions[:count] {
				plain = binary.LittleEndian.AppendUint64(plain, uint64(position))
			}
			if err := to.Write(pqfile.PlainBatch{Values: plain, DefLevels: levels[:count]}); err != nil {
				return err
			}
		}
	}
	return nil
}
