// Package pqcopy makes new Parquet files from the rows of others: a copy of some rows of one file, or a
// merge of many. Values pass through as they are stored.
package pqcopy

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
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/onerow/onerow/engines/internal/columns"
	"github.com/onerow/onerow/engines/internal/parquet/pqfile"
	"github.com/onerow/onerow/engines/internal/parquet/pqread"
	"github.com/onerow/onerow/engines/internal/parquet/pqwrite"
)

// Copy says what to take from a file.
type Copy struct {
	// Rows holds the positions to copy.
	Rows *roaring.Bitmap
	// Inherited columns are written out, since a row's new position would imply another value.
	Inherited []columns.Inherited
	// Without holds the ids of columns to leave behind.
	Without []int
	// Label is added, in place of any column of its name.
	Label *columns.Label
	Notes map[string]string
	// Attachment is stored in the copy, for File.Attachment to return.
	Attachment []byte
}

func inheritedNode(i columns.Inherited) schema.Node {
	return schema.NewInt64Node(i.Name, parquet.Repetitions.Optional, int32(i.ID))
}

// sourceFile is a file that rows are copied from.
type sourceFile struct{ pqread.Source }

// withoutSchema returns the file as if the table had none of its columns.
func (s sourceFile) withoutSchema() sourceFile { return sourceFile{pqread.Source{File: s.File}} }

// CopyTo writes some of the file's rows as a new file, in which each of the table's fields has its id.
// Values pass through as they are stored, so no type is too new to copy and none is changed on the way.
func CopyTo(ctx context.Context, from pqread.Source, out io.Writer, what Copy) (err error) {
	s := sourceFile{from}
	defer s.Explain(&err)
	root, routes, err := s.planCopy(what)
	if err != nil {
		return err
	}
	release, err := s.Limits.ReserveForWriting(ctx, s.longestPossibleValue())
	if err != nil {
		return err
	}
	defer release()
	writer, err := pqwrite.NewWriter(out, root, s.writerProperties(root, routes)...)
	if err != nil {
		return err
	}
	writer.Notes, writer.Attachment = s.copyNotes(what, root), what.Attachment
	for _, group := range s.RowGroups() {
		chosen := newSelection(what.Rows, group)
		if chosen.count == 0 {
			continue
		}
		s.ExpectAll(group)
		if err := writer.WriteRowGroup(func(column int, to *pqwrite.ChunkWriter) error {
			return cmp.Or(s.moveAll(routes[column], chosen, to), ctx.Err())
		}); err != nil {
			return err
		}
	}
	if written := uint64(writer.Rows); written != what.Rows.GetCardinality() {
		return fmt.Errorf("copied %d rows instead of %d", written, what.Rows.GetCardinality())
	}
	return writer.Close()
}

// keptBy chooses among the columns that the table does not have, such as dropped ones.
func (s sourceFile) keptBy(what Copy) func(*pqfile.Node) bool {
	left := slices.Clone(what.Without)
	for _, inherited := range what.Inherited {
		left = append(left, inherited.ID)
	}
	// In a file that has ids, no reader would look up a column by the name mapping again.
	needsID := !s.Schema.ByName && slices.ContainsFunc(s.Schema.Fields, func(field columns.Field) bool { return len(field.Aliases) > 0 })
	return func(stored *pqfile.Node) bool {
		isLabel := what.Label != nil && stored == s.Root.WithName[what.Label.Name]
		return !slices.Contains(left, int(stored.FieldID())) && !isLabel && (stored.FieldID() >= 0 || !needsID)
	}
}

// planCopy returns the copy's schema, and a route for each of its physical columns.
func (s sourceFile) planCopy(what Copy) (*schema.GroupNode, []route, error) {
	shape := s.describe(s.keptBy(what))
	if shape.isVerbatim() {
		shape = s.withoutSchema().describe(s.withoutSchema().keptBy(what))
	}
	fields, err := shape.buildChildren()
	if err != nil {
		return nil, nil, err
	}
	routes, err := s.routes(shape, shape)
	if err != nil {
		return nil, nil, err
	}
	for _, inherited := range what.Inherited {
		way, err := s.inheritedRoute(inherited)
		if err != nil {
			return nil, nil, err
		}
		fields, routes = append(fields, inheritedNode(inherited)), append(routes, way)
	}
	if what.Label != nil {
		fields = append(fields, schema.MustPrimitive(schema.NewPrimitiveNodeLogical(
			what.Label.Name, parquet.Repetitions.Optional, schema.StringLogicalType{}, parquet.Types.ByteArray, -1, -1)))
		routes = append(routes, constantRoute(columns.Text, &columns.Value{Bytes: []byte(what.Label.Value)}))
	}
	root, err := schema.NewGroupNode(s.Root.Name(), parquet.Repetitions.Required, fields, -1)
	return root, routes, err
}

// longestPossibleValue is all that the footer tells: no value is longer than its column chunk.
func (f sourceFile) longestPossibleValue() (longest int64) {
	for _, group := range f.Parquet.MetaData().RowGroups {
		for _, chunk := range group.Columns {
			if stored := chunk.GetMetaData(); stored != nil && parquet.Type(stored.Type) == parquet.Types.ByteArray {
				longest = max(longest, stored.TotalUncompressedSize)
			}
		}
	}
	return min(longest, f.Limits.Row)
}

// writerProperties keeps the file's codec, and each column's dictionary where it had one.
func (f sourceFile) writerProperties(root *schema.GroupNode, routes []route) []parquet.WriterProperty {
	properties := []parquet.WriterProperty{parquet.WithRootName(root.Name())}
	groups, columns := f.RowGroups(), schema.NewSchema(root)
	for i, way := range routes {
		if len(groups) == 0 || way.column == noColumn {
			continue
		}
		if chunk := f.Parquet.MetaData().RowGroups[groups[0].Index].Columns[way.column].GetMetaData(); chunk != nil {
			codec := compress.Compression(chunk.Codec)
			if codec == compress.Codecs.Lz4 {
				codec = compress.Codecs.Snappy // Readers disagree on how this codec frames its data.
			}
			properties = append(properties, parquet.WithCompression(codec),
				parquet.WithDictionaryFor(columns.Column(i).Path(), chunk.IsSetDictionaryPageOffset()))
		}
	}
	for i, way := range routes {
		if way.inherited != nil && way.inherited.Step != 0 {
			properties = append(properties, parquet.WithDictionaryFor(columns.Column(i).Path(), false))
		}
	}
	return properties
}

// copyNotes keeps what other writers noted, since some of it, such as Spark's choice of calendar,
// says how the values are to be read. Arrow's note of the schema holds only while that is unchanged.
func (f sourceFile) copyNotes(what Copy, root *schema.GroupNode) map[string]string {
	notes := map[string]string{}
	reshaped := formOf(pqfile.NewNode(root, nil, new(int))) != formOf(f.Root)
	for _, note := range f.Parquet.MetaData().KeyValueMetadata() {
		if !strings.HasPrefix(note.Key, pqfile.NotePrefix) && !(reshaped && note.Key == "ARROW:schema") {
			notes[note.Key] = note.GetValue()
		}
	}
	maps.Copy(notes, what.Notes)
	return notes
}
