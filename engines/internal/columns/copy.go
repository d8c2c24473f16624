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
	"github.com/apache/arrow-go/v18/parquet/compress"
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

// CopyTo writes some of the file's rows as a new file, in which each of the table's fields has its id.
// Values pass through as they are stored, so no type is too new to copy and none is changed on the way.
func (s Source) CopyTo(ctx context.Context, out io.Writer, what Copy) (err error) {
	defer s.explain(&err)
	root, routes, err := s.planCopy(what)
	if err != nil {
		return err
	}
	release, err := s.limits.reserveForWriting(ctx, s.longestPossibleValue())
	if err != nil {
		return err
	}
	defer release()
	writer, err := NewWriter(out, root, s.writerProperties(root, routes)...)
	if err != nil {
		return err
	}
	writer.Notes, writer.Attachment = s.copyNotes(what, root), what.Attachment
	for _, group := range s.RowGroups() {
		chosen := newSelection(what.Rows, group)
		if chosen.count == 0 {
			continue
		}
		s.expectAll(group)
		if err := writer.WriteRowGroup(func(column int, to *ChunkWriter) error {
			return cmp.Or(s.moveAll(routes[column], chosen, to), ctx.Err())
		}); err != nil {
			return err
		}
	}
	if written := uint64(writer.rows); written != what.Rows.GetCardinality() {
		return fmt.Errorf("copied %d rows instead of %d", written, what.Rows.GetCardinality())
	}
	return writer.Close()
}

// keptBy chooses among the columns that the table does not have, such as dropped ones.
func (s Source) keptBy(what Copy) func(*node) bool {
	left := slices.Clone(what.Without)
	for _, inherited := range what.Inherited {
		left = append(left, inherited.ID)
	}
	// In a file that has ids, no reader would look up a column by the name mapping again.
	needsID := !s.Schema.ByName && slices.ContainsFunc(s.Schema.Fields, func(field Field) bool { return len(field.Aliases) > 0 })
	return func(stored *node) bool {
		isLabel := what.Label != nil && stored == s.root.withName[what.Label.Name]
		return !slices.Contains(left, int(stored.FieldID())) && !isLabel && (stored.FieldID() >= 0 || !needsID)
	}
}

// planCopy returns the copy's schema, and a route for each of its physical columns.
func (s Source) planCopy(what Copy) (*schema.GroupNode, []route, error) {
	shape := s.describe(s.keptBy(what))
	if shape.isVerbatim() {
		shape = Source{File: s.File}.describe(Source{File: s.File}.keptBy(what))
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
		fields, routes = append(fields, inherited.node()), append(routes, way)
	}
	if what.Label != nil {
		fields = append(fields, schema.MustPrimitive(schema.NewPrimitiveNodeLogical(
			what.Label.Name, parquet.Repetitions.Optional, schema.StringLogicalType{}, parquet.Types.ByteArray, -1, -1)))
		routes = append(routes, constantRoute(Text, &Value{Bytes: []byte(what.Label.Value)}))
	}
	root, err := schema.NewGroupNode(s.root.Name(), parquet.Repetitions.Required, fields, -1)
	return root, routes, err
}

// longestPossibleValue is all that the footer tells: no value is longer than its column chunk.
func (f *File) longestPossibleValue() (longest int64) {
	for _, group := range f.parquet.MetaData().RowGroups {
		for _, chunk := range group.Columns {
			if stored := chunk.GetMetaData(); stored != nil && parquet.Type(stored.Type) == parquet.Types.ByteArray {
				longest = max(longest, stored.TotalUncompressedSize)
			}
		}
	}
	return min(longest, f.limits.row)
}

// writerProperties keeps the file's codec, and each column's dictionary where it had one.
func (f *File) writerProperties(root *schema.GroupNode, routes []route) []parquet.WriterProperty {
	properties := []parquet.WriterProperty{parquet.WithRootName(root.Name())}
	groups, columns := f.RowGroups(), schema.NewSchema(root)
	for i, way := range routes {
		if len(groups) == 0 || way.column == noColumn {
			continue
		}
		if chunk := f.parquet.MetaData().RowGroups[groups[0].index].Columns[way.column].GetMetaData(); chunk != nil {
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
func (f *File) copyNotes(what Copy, root *schema.GroupNode) map[string]string {
	notes := map[string]string{}
	reshaped := formOf(newNode(root, nil, new(int))) != formOf(f.root)
	for _, note := range f.parquet.MetaData().KeyValueMetadata() {
		if !strings.HasPrefix(note.Key, NotePrefix) && !(reshaped && note.Key == "ARROW:schema") {
			notes[note.Key] = note.GetValue()
		}
	}
	maps.Copy(notes, what.Notes)
	return notes
}
