package deltalog

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/parquet/pqfile"
	"github.com/onerow/onerow/engines/internal/storage"
)

const checkpointBatch = 4096

func (l Log) readCheckpoint(ctx context.Context, from checkpoint, visit func(Action)) error {
	var sidecars []string
	for _, part := range from.parts {
		err := l.readActions(ctx, part, func(action Action) {
			if action.Sidecar != nil {
				sidecars = append(sidecars, l.resolveIn(l.path("_sidecars"), action.Sidecar.Path))
			}
			visit(action)
		})
		if err != nil {
			return err
		}
	}
	for _, sidecar := range sidecars {
		if err := l.readActions(ctx, sidecar, visit); err != nil {
			return err
		}
	}
	return nil
}

// readActions fetches the file whole, since a checkpoint has dozens of small columns.
func (l Log) readActions(ctx context.Context, path string, visit func(Action)) error {
	data, err := storage.Read(ctx, l.Store, path)
	if err != nil {
		return err
	}
	if strings.HasSuffix(path, ".json") {
		actions, err := decodeLines(path, data)
		for _, action := range actions {
			visit(action)
		}
		return err
	}
	if err := pqfile.VerifyChecksums(path, data); err != nil {
		return err
	}
	if err = decodeRows(ctx, data, visit); err != nil && ctx.Err() == nil {
		return engines.Damaged(path, err)
	}
	return err
}

func decodeRows(ctx context.Context, data []byte, visit func(Action)) (err error) {
	defer recoverAs(&err)
	stored, err := file.NewParquetReader(bytes.NewReader(data))
	if err != nil {
		return err
	}
	reader, err := pqarrow.NewFileReader(stored, pqarrow.ArrowReadProperties{BatchSize: checkpointBatch}, memory.DefaultAllocator)
	if err != nil {
		return err
	}
	batches, err := reader.GetRecordReader(ctx, wantedColumns(stored.MetaData().Schema), nil)
	if err != nil {
		return err
	}
	defer batches.Release()
	var read int64
	for batches.Next() {
		rows := array.RecordToStructArray(batches.RecordBatch())
		for row := range rows.Len() {
			var action Action
			decode(reflect.ValueOf(&action).Elem(), rows, row)
			if action.Add != nil && action.Add.Stats == "" {
				action.Add.Stats = statsFromStruct(fieldOf(fieldOf(rows, "add").(*array.Struct), typedStats), row)
			}
			visit(action)
		}
		read += int64(rows.Len())
		rows.Release()
	}
	if read != stored.NumRows() {
		return cmp.Or(batches.Err(), io.ErrUnexpectedEOF)
	}
	return nil
}

// wantedColumns skips unknown actions and partitionValues_parsed, whose columns may be of any type.
func wantedColumns(stored *schema.Schema) (wanted []int) {
	for i := range stored.NumColumns() {
		path := stored.Column(i).ColumnPath()
		known := slices.ContainsFunc(checkpointFields(reflect.TypeFor[Action]()), func(m checkpointField) bool { return m.name == path[0] })
		if known && !slices.Contains(path[:min(len(path), 2)], typedPartitionValues) {
			wanted = append(wanted, i)
		}
	}
	return wanted
}

// recoverAs converts a panic into an error, because arrow-go panics on some corrupt files. It must be deferred.
func recoverAs(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("%v", cause)
	}
}
