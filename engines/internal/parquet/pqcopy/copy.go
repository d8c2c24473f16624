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

// CopyOptions says what to take from a file.
type CopyOptions struct {
	// Rows holds the positions to copy.
	Rows *roaring.Bitmap
	// Inherited columns are written explicitly, because a row's new position would imply a different value.
	Inherited []columns.Inherited
	// Omit lists inherited columns to leave out, so that the rows are new ones.
	Omit []columns.Inherited
	// Label is a constant column to add. It replaces any column of the same name.
	Label *columns.Label
	// KeyValueMetadata are added to the copy's key-value metadata.
	KeyValueMetadata map[string]string
	// Attachment is stored in the copy, for pqfile.File.Attachment to return.
	Attachment []byte
	// ZstdLevel is as in pqwrite.Writer.
	ZstdLevel int
}

func inheritedNode(i columns.Inherited) schema.Node {
	return schema.NewInt64Node(i.Name, parquet.Repetitions.Optional, int32(i.ID))
}

// sourceFile is a file that rows are copied from.
type sourceFile struct{ pqread.Source }

// withoutSchema returns the file as if the table had none of its columns.
func (s sourceFile) withoutSchema() sourceFile { return sourceFile{pqread.Source{File: s.File}} }

// CopyTo writes some of the file's rows as a new file, in which each of the table's fields has its field id.
// Values are copied in their physical types, so they are never changed, and unknown logical types can be copied
// too.
func CopyTo(ctx context.Context, from pqread.Source, out io.Writer, what CopyOptions) (err error) {
	s := sourceFile{from}
	defer s.AnnotateError(&err)
	root, mappings, err := s.planCopy(what)
	if err != nil {
		return err
	}
	release, err := s.Limits.ReserveForWriting(ctx, s.longestPossibleValue())
	if err != nil {
		return err
	}
	defer release()
	writer, err := pqwrite.NewWriter(out, root, s.writerProperties(root, mappings)...)
	if err != nil {
		return err
	}
	writer.KeyValueMetadata, writer.Attachment, writer.ZstdLevel = s.copyMetadata(what, root), what.Attachment, what.ZstdLevel
	for _, group := range s.RowGroups() {
		selected := newSelection(what.Rows, group)
		if selected.count == 0 {
			continue
		}
		s.PrefetchRowGroup(group)
		if err := writer.WriteRowGroup(func(column int, to *pqwrite.ChunkWriter) error {
			return cmp.Or(s.copyChunkByPages(mappings[column], selected, to, writer.Codec()), ctx.Err())
		}); err != nil {
			return err
		}
	}
	if written := uint64(writer.Rows); written != what.Rows.GetCardinality() {
		return fmt.Errorf("copied %d rows instead of %d", written, what.Rows.GetCardinality())
	}
	return writer.Close()
}

// extraColumnFilter returns a function that says whether to copy a column that is not in the table's schema,
// such as a dropped one.
func (s sourceFile) extraColumnFilter(what CopyOptions) func(*pqfile.Node) bool {
	var left []*pqfile.Node
	for _, inherited := range slices.Concat(what.Omit, what.Inherited) {
		left = append(left, s.findInherited(inherited))
	}
	// The copy will have field ids, so no reader would apply the name mapping to it. A column without an id
	// would be unreachable.
	needsID := !s.Schema.ByName && slices.ContainsFunc(s.Schema.Fields, func(field columns.Field) bool { return len(field.Aliases) > 0 })
	return func(stored *pqfile.Node) bool {
		isLabel := what.Label != nil && stored == s.Root.ChildByName[what.Label.Name]
		return !slices.Contains(left, stored) && !isLabel && (stored.FieldID() >= 0 || !needsID)
	}
}

// planCopy returns the copy's schema, and a mapping for each of its physical columns.
func (s sourceFile) planCopy(what CopyOptions) (*schema.GroupNode, []columnMapping, error) {
	shape := s.describe(s.extraColumnFilter(what))
	if shape.isVerbatim() {
		shape = s.withoutSchema().describe(s.withoutSchema().extraColumnFilter(what))
	}
	fields, err := shape.buildChildren()
	if err != nil {
		return nil, nil, err
	}
	mappings, err := s.mappings(shape, shape)
	if err != nil {
		return nil, nil, err
	}
	for _, inherited := range what.Inherited {
		mapping, err := s.inheritedMapping(inherited)
		if err != nil {
			return nil, nil, err
		}
		fields, mappings = append(fields, inheritedNode(inherited)), append(mappings, mapping)
	}
	if what.Label != nil {
		fields = append(fields, schema.MustPrimitive(schema.NewPrimitiveNodeLogical(
			what.Label.Name, parquet.Repetitions.Optional, schema.StringLogicalType{}, parquet.Types.ByteArray, -1, -1)))
		mappings = append(mappings, constantMapping(columns.Text, &columns.Value{Bytes: []byte(what.Label.Value)}))
	}
	root, err := schema.NewGroupNode(s.Root.Name(), parquet.Repetitions.Required, fields, -1)
	return root, mappings, err
}

// longestPossibleValue returns an upper bound on a value's length. The footer only shows that no value is longer
// than its column chunk.
func (s sourceFile) longestPossibleValue() (longest int64) {
	for _, group := range s.Parquet.MetaData().RowGroups {
		for _, chunk := range group.Columns {
			if stored := chunk.GetMetaData(); stored != nil && parquet.Type(stored.Type) == parquet.Types.ByteArray {
				longest = max(longest, stored.TotalUncompressedSize)
			}
		}
	}
	return min(longest, s.Limits.MaxRowBytes)
}

// writerProperties keeps the file's codec, and each column's dictionary where it had one.
func (s sourceFile) writerProperties(root *schema.GroupNode, mappings []columnMapping) []parquet.WriterProperty {
	properties := []parquet.WriterProperty{parquet.WithRootName(root.Name())}
	groups, columns := s.RowGroups(), schema.NewSchema(root)
	for i, mapping := range mappings {
		if len(groups) == 0 || mapping.column == noColumn {
			continue
		}
		if chunk := s.Parquet.MetaData().RowGroups[groups[0].Index].Columns[mapping.column].GetMetaData(); chunk != nil {
			codec := compress.Compression(chunk.Codec)
			if codec == compress.Codecs.Lz4 {
				codec = compress.Codecs.Snappy // Readers disagree on how this codec frames its data.
			}
			properties = append(properties, parquet.WithCompression(codec),
				parquet.WithDictionaryFor(columns.Column(i).Path(), chunk.IsSetDictionaryPageOffset()))
		}
	}
	for i, mapping := range mappings {
		if mapping.inherited != nil && mapping.inherited.Step != 0 {
			properties = append(properties, parquet.WithDictionaryFor(columns.Column(i).Path(), false))
		}
	}
	return properties
}

// copyMetadata returns the copy's key-value metadata. It keeps other writers' entries, because some of them,
// such as Spark's choice of calendar, affect how values are read. It drops ARROW:schema if the schema has
// changed.
func (s sourceFile) copyMetadata(what CopyOptions, root *schema.GroupNode) map[string]string {
	keyValues := map[string]string{}
	reshaped := typeSignature(pqfile.NewNode(root, nil, new(int))) != typeSignature(s.Root)
	for _, entry := range s.Parquet.MetaData().KeyValueMetadata() {
		if !strings.HasPrefix(entry.Key, pqfile.MetadataKeyPrefix) && !(reshaped && entry.Key == "ARROW:schema") {
			keyValues[entry.Key] = entry.GetValue()
		}
	}
	maps.Copy(keyValues, what.KeyValueMetadata)
	return keyValues
}
