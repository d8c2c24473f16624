package columns

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"
)

// NotePrefix starts the keys of our own footer notes, which no copy inherits.
const NotePrefix = "onerow."

// Copy says what to take from a file.
type Copy struct {
	// Rows holds the positions to copy.
	Rows *roaring.Bitmap
	// Inherited columns are written out, since a row's new position would imply another value.
	Inherited []Inherited
	// Without holds the ids of columns to leave behind.
	Without []int
	// Label is added, in place of any column of its name.
	Label *Label
	Notes map[string]string
	// Attachment is stored in the copy, for File.Attachment to return.
	Attachment []byte
}

// Label is a text column with the same value in every row.
type Label struct{ Name, Value string }

// Inherited is an integer column that reads as First + Step × position where a file has no value.
type Inherited struct {
	ID          int
	Name        string
	First, Step int64
}

func (i Inherited) node() schema.Node {
	return schema.NewInt64Node(i.Name, parquet.Repetitions.Optional, int32(i.ID))
}

// CopyTo writes some of the file's rows as a new file with the same physical schema. Values pass
// through as they are stored, so no type is too new to copy and none is changed on the way.
func (f *File) CopyTo(ctx context.Context, out io.Writer, what Copy) (err error) {
	defer f.explain(&err)
	root, kept, err := f.copySchema(what)
	if err != nil {
		return err
	}
	writer, err := NewWriter(out, root, f.writerProperties()...)
	if err != nil {
		return err
	}
	writer.Notes, writer.Attachment = f.copyNotes(what), what.Attachment
	for _, group := range f.RowGroups() {
		wanted := newSelection(what.Rows, group)
		if wanted.count == 0 {
			continue
		}
		if err := f.copyRowGroup(ctx, writer, group, kept, what, wanted); err != nil {
			return err
		}
	}
	if err := writer.Close(); err != nil {
		return err
	}
	if written := uint64(writer.rows); written != what.Rows.GetCardinality() {
		return fmt.Errorf("copied %d rows instead of %d", written, what.Rows.GetCardinality())
	}
	return nil
}

// copySchema returns the copy's schema, and the physical columns that pass straight into it.
func (f *File) copySchema(what Copy) (_ *schema.GroupNode, kept []int, err error) {
	left := slices.Clone(what.Without)
	for _, inherited := range what.Inherited {
		left = append(left, inherited.ID)
	}
	stays := func(field schema.Node) bool {
		return !slices.Contains(left, int(field.FieldID())) && (what.Label == nil || field.Name() != what.Label.Name)
	}
	var fields schema.FieldList
	stored := f.parquet.MetaData().Schema
	for _, field := range f.root.children {
		if stays(field.Node) {
			fields = append(fields, field.Node)
		}
	}
	for column := range stored.NumColumns() {
		if stays(stored.ColumnRoot(column)) {
			kept = append(kept, column)
		}
	}
	for _, inherited := range what.Inherited {
		fields = append(fields, inherited.node())
	}
	if what.Label != nil {
		fields = append(fields, schema.MustPrimitive(schema.NewPrimitiveNodeLogical(
			what.Label.Name, parquet.Repetitions.Optional, schema.StringLogicalType{}, parquet.Types.ByteArray, -1, -1)))
	}
	root, err := schema.NewGroupNode(f.root.Name(), parquet.Repetitions.Required, fields, -1)
	return root, kept, err
}

// writerProperties keeps each column's codec, and its dictionary where it had one.
func (f *File) writerProperties() []parquet.WriterProperty {
	properties := []parquet.WriterProperty{parquet.WithDictionaryDefault(false), parquet.WithRootName(f.root.Name())}
	if groups := f.RowGroups(); len(groups) > 0 {
		first := f.parquet.MetaData().RowGroup(groups[0].index)
		for column := range first.NumColumns() {
			if chunk, err := first.ColumnChunk(column); err == nil {
				properties = append(properties, parquet.WithCompression(chunk.Compression()),
					parquet.WithDictionaryPath(chunk.PathInSchema(), chunk.HasDictionaryPage()))
			}
		}
	}
	return properties
}

// copyNotes keeps what other writers noted, since some of it, such as Spark's choice of calendar,
// says how the values are to be read.
func (f *File) copyNotes(what Copy) map[string]string {
	notes := map[string]string{}
	reshaped := len(what.Inherited)+len(what.Without) > 0 || what.Label != nil
	for _, note := range f.parquet.MetaData().KeyValueMetadata() {
		if !strings.HasPrefix(note.Key, NotePrefix) && !(reshaped && note.Key == "ARROW:schema") {
			notes[note.Key] = note.GetValue()
		}
	}
	maps.Copy(notes, what.Notes)
	return notes
}

// selection is the rows to copy from one row group.
type selection struct {
	wanted []bool
	count  int
}

func newSelection(rows *roaring.Bitmap, group RowGroup) selection {
	var chosen selection
	positions := rows.Iterator()
	for positions.AdvanceIfNeeded(uint32(group.First)); positions.HasNext(); chosen.count++ {
		row := int64(positions.Next()) - group.First
		if row >= group.Rows {
			break
		}
		chosen.wanted = resize(chosen.wanted, int(group.Rows))
		chosen.wanted[row] = true
	}
	return chosen
}

func (f *File) copyRowGroup(ctx context.Context, writer *Writer, group RowGroup, kept []int, what Copy, rows selection) error {
	f.expectAll(group)
	from := f.parquet.RowGroup(group.index)
	return writer.WriteRowGroup(func(i int, to *ChunkWriter) error {
		switch {
		case i < len(kept):
			return copyChunk(ctx, from, kept[i], to, rows.wanted)
		case i < len(kept)+len(what.Inherited):
			return f.writeInherited(ctx, group, what.Inherited[i-len(kept)], to, rows.wanted)
		default:
			return what.Label.write(to, rows.count)
		}
	})
}

func copyChunk(ctx context.Context, from *file.RowGroupReader, column int, to sink, wanted []bool) error {
	chunk, err := from.Column(column)
	if err != nil {
		return err
	}
	defer chunk.Close()
	switch typed := chunk.(type) {
	case *file.BooleanColumnChunkReader:
		return copyValues(ctx, typed, to, wanted)
	case *file.Int32ColumnChunkReader:
		return copyValues(ctx, typed, to, wanted)
	case *file.Int64ColumnChunkReader:
		return copyValues(ctx, typed, to, wanted)
	case *file.Int96ColumnChunkReader:
		return copyValues(ctx, typed, to, wanted)
	case *file.Float32ColumnChunkReader:
		return copyValues(ctx, typed, to, wanted)
	case *file.Float64ColumnChunkReader:
		return copyValues(ctx, typed, to, wanted)
	case *file.ByteArrayColumnChunkReader:
		return copyValues(ctx, typed, to, wanted)
	case *file.FixedLenByteArrayColumnChunkReader:
		return copyValues(ctx, typed, to, wanted)
	}
	return fmt.Errorf("unknown physical type %s", chunk.Type())
}

type (
	// batchReader copies what it returns. A writer may hold on to a value, which must then
	// not point into a page.
	batchReader[T any] interface {
		file.ColumnChunkReader
		ReadBatch(size int64, values []T, defined, repeated []int16) (levels int64, read int, err error)
	}
	// sink is a batchWriter for its physical type.
	sink               interface{ Type() parquet.Type }
	batchWriter[T any] interface {
		WriteBatch(values []T, defined, repeated []int16) (int64, error)
	}
)

func put[T parquet.ColumnTypes](to sink, values []T, defined, repeated []int16) error {
	if chunk, isChunk := to.(*ChunkWriter); isChunk {
		return writeBatch(chunk, values, defined, repeated)
	}
	_, err := to.(batchWriter[T]).WriteBatch(values, defined, repeated)
	return err
}

func copyValues[T parquet.ColumnTypes](ctx context.Context, from batchReader[T], to sink, wanted []bool) error {
	const size = 1024
	values, defined, repeated := make([]T, size), make([]int16, size), make([]int16, size)
	full := from.Descriptor().MaxDefinitionLevel()
	row := -1
	for from.HasNext() && ctx.Err() == nil {
		levels, read, err := from.ReadBatch(size, values, defined, repeated)
		if err != nil {
			return err
		}
		var nextValue, keptValues, keptLevels int
		for level := range int(levels) {
			if repeated[level] == 0 {
				row++
			}
			hasValue := defined[level] == full
			if wanted[row] {
				defined[keptLevels], repeated[keptLevels] = defined[level], repeated[level]
				keptLevels++
				if hasValue {
					values[keptValues] = values[nextValue]
					keptValues++
				}
			}
			nextValue += int(boolAsInt(hasValue))
		}
		if levels == 0 || nextValue != read {
			return errShortColumn
		}
		if err := put(to, values[:keptValues], defined[:keptLevels], repeated[:keptLevels]); err != nil {
			return err
		}
	}
	if err := cmp.Or(from.Err(), ctx.Err()); err != nil || row+1 == len(wanted) {
		return err
	}
	return errShortColumn
}

func (f *File) writeInherited(ctx context.Context, group RowGroup, column Inherited, to sink, wanted []bool) error {
	field := Field{ID: column.ID, Name: column.Name, Aliases: []string{column.Name}, Type: Type{Kind: Int}}
	source := Source{File: f, Schema: Schema{Fields: []Field{field}}}
	var values []int64
	var defined []int16
	return source.Each(ctx, group, []Column{{Path: Path{field}}}, func(batch Batch) error {
		values, defined = values[:0], defined[:0]
		for row, value := range batch.Vectors[0].Ints {
			position := batch.First + int64(row)
			if batch.Vectors[0].IsNull(row) {
				value = column.First + column.Step*position
			}
			if wanted[position-group.First] {
				values, defined = append(values, value), append(defined, 1)
			}
		}
		return put(to, values, defined, nil)
	})
}

func (l *Label) write(to *ChunkWriter, rows int) error {
	const size = 1024
	values, defined := slices.Repeat([]parquet.ByteArray{[]byte(l.Value)}, size), slices.Repeat([]int16{1}, size)
	for ; rows > 0; rows -= size {
		if err := writeBatch(to, values[:min(rows, size)], defined[:min(rows, size)], nil); err != nil {
			return err
		}
	}
	return nil
}
