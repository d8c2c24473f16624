package deltalog

import (
	"bytes"
	"cmp"
	"context"
	"iter"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"github.com/onerow/onerow/engines/internal/parquet/pqcopy"
	"github.com/onerow/onerow/engines/internal/storage"
	"github.com/onerow/onerow/internal/faults"
)

// writeCheckpoint writes a classic checkpoint, which every table allows and every reader supports.
func (s *State) writeCheckpoint(ctx context.Context) error {
	if err := faults.At(ctx, faults.WritingFile); err != nil {
		return err
	}
	var encoded bytes.Buffer
	rows, err := s.encodeCheckpoint(ctx, &encoded)
	if err != nil {
		return err
	}
	path := strings.TrimSuffix(s.Log.commitPath(s.Version), "json") + "checkpoint.parquet"
	checksummed, err := pqcopy.WithChecksums(ctx, path, encoded.Bytes())
	if err != nil {
		return err
	}
	if err := s.Log.Store.WriteNew(ctx, path, checksummed); err != nil {
		return err
	}
	// Hadoop keeps a .crc file beside each local file. A stale one would make the new _last_checkpoint look
	// corrupt.
	if storage.IsLocal(path) {
		if err := s.Log.Store.Remove(ctx, s.Log.path("._last_checkpoint.crc")); err != nil {
			return err
		}
	}
	return storage.CreateFrom(ctx, s.Log.Store, s.Log.path(lastCheckpointName), asJSON(map[string]int64{
		"version": s.Version, "size": rows, "sizeInBytes": int64(len(checksummed)), "numOfAddFiles": int64(len(s.files)),
	}))
}

func (s *State) encodeCheckpoint(ctx context.Context, out *bytes.Buffer) (rows int64, err error) {
	defer recoverAs(&err)
	schema, err := s.Schema()
	if err != nil {
		return 0, err
	}
	shape := s.checkpointSchema(schema)
	writer, err := pqarrow.NewFileWriter(shape, out,
		parquet.NewWriterProperties(parquet.WithCompression(compress.Codecs.Snappy), parquet.WithMaxRowGroupLength(32*checkpointBatch)),
		pqarrow.DefaultWriterProps())
	if err != nil {
		return 0, err
	}
	row, addColumn := arrow.StructOf(shape.Fields()...), shape.FieldIndices("add")[0]
	builder := array.NewStructBuilder(memory.DefaultAllocator, row)
	flush := func() error {
		return cmp.Or(ctx.Err(), writer.WriteBuffered(array.RecordFromStructArray(builder.NewStructArray(), shape)))
	}
	for action := range s.actions() {
		if builder.Len() == checkpointBatch {
			if err := flush(); err != nil {
				return 0, err
			}
		}
		encode(builder, row, reflect.ValueOf(action))
		if action.Add != nil {
			schema.encodeTyped(builder.FieldBuilder(addColumn).(*array.StructBuilder), row.Field(addColumn).Type.(*arrow.StructType), action.Add)
		}
		rows++
	}
	if err := flush(); err != nil {
		return 0, err
	}
	return rows, writer.Close()
}

// checkpointSchema returns the checkpoint's schema, with statistics as JSON, as a struct or both, as the table's
// properties ask.
func (s *State) checkpointSchema(schema *Schema) *arrow.Schema {
	add := arrowType(reflect.TypeFor[Add]()).(*arrow.StructType).Fields()
	const asJSON, asStruct = "delta.checkpoint.writeStatsAsJson", "delta.checkpoint.writeStatsAsStruct"
	if s.isOff(asJSON) {
		add = slices.DeleteFunc(add, func(field arrow.Field) bool { return field.Name == "stats" })
	}
	// Spark writes the struct by default, so a table that turns off only the JSON counts on it.
	if s.isOn(asStruct) || s.isOff(asJSON) && !s.isOff(asStruct) {
		add = append(add, schema.typedFields()...)
	}
	fields := arrowType(reflect.TypeFor[Action]()).(*arrow.StructType).Fields()
	fields[slices.IndexFunc(fields, func(field arrow.Field) bool { return field.Name == "add" })].Type = arrow.StructOf(add...)
	return arrow.NewSchema(fields, nil)
}

// actions yields all that a checkpoint holds.
func (s *State) actions() iter.Seq[Action] {
	kept := []Action{{Protocol: &s.Protocol}, {Metadata: &s.Metadata}}
	for _, txn := range s.txns {
		// Drop onerow's txn actions once their commits are cleaned up. They are useless then, and each run adds
		// one.
		if !strings.HasPrefix(txn.AppID, keyPrefix) || txn.Version >= s.listed.oldest {
			kept = append(kept, Action{Txn: txn})
		}
	}
	for _, domain := range s.domains {
		kept = append(kept, Action{DomainMetadata: domain})
	}
	retention, unknown := s.FileRetention()
	expired := time.Now().Add(-retention).UnixMilli()
	for _, tombstone := range s.tombstones {
		if unknown != nil || tombstone.DeletionTimestamp > expired {
			// delta-rs cannot make its next checkpoint from one in which a tombstone has a NULL partition value.
			remove := *tombstone
			remove.DataChange, remove.ExtendedFileMetadata, remove.PartitionValues = false, false, nil
			kept = append(kept, Action{Remove: &remove})
		}
	}
	return func(yield func(Action) bool) {
		for _, action := range kept {
			if !yield(action) {
				return
			}
		}
		for _, file := range s.files {
			add := file.Add
			add.DataChange = false
			if !yield(Action{Add: &add}) {
				return
			}
		}
	}
}
