package pqread

import (
	"cmp"
	"context"

	"github.com/onerow/onerow/engines/internal/columns"
	"github.com/onerow/onerow/engines/internal/parquet/pqfile"
)

const (
	maxRowsPerBatch = 4096
	bytesPerBatch   = 4 << 20
)

// Reader reads columns from one row group.
type Reader struct {
	source Source
	group  pqfile.RowGroup
	// Leaves are the physical columns that have been opened. They share the memory budget, which is divided by
	// leafCount.
	Leaves    []*leafReader
	leafCount int
	// bytes is the uncompressed size of the open column chunks.
	bytes   int64
	readers []columns.ReadFunc
	// batchLimiters each reduce the number of rows in a batch to what one column has memory for.
	batchLimiters []func(rows int) (int, error)
	// bytesOverBudget is how far the pages loaded for the current batch exceed their memory budgets.
	bytesOverBudget int64
	batch           columns.Batch
}

// Each visits a row group's rows in batches.
func (s Source) Each(ctx context.Context, group pqfile.RowGroup, wanted []columns.Column, visit func(columns.Batch) error) error {
	reader, err := s.NewReader(group, wanted)
	if err != nil {
		return err
	}
	defer reader.Close()
	for ctx.Err() == nil {
		batch, err := reader.Next()
		if err != nil || batch.Rows == 0 {
			return err
		}
		if err := visit(batch); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// EachInFile visits all of a file's rows in batches.
func (s Source) EachInFile(ctx context.Context, wanted []columns.Column, visit func(columns.Batch) error) error {
	for _, group := range s.RowGroups() {
		if err := s.Each(ctx, group, wanted, visit); err != nil {
			return err
		}
	}
	return nil
}

// NewReader opens the wanted columns of a row group. The Reader must be closed.
func (s Source) NewReader(group pqfile.RowGroup, wanted []columns.Column) (_ *Reader, err error) {
	defer s.AnnotateError(&err)
	if err := s.CheckIdentifiable(); err != nil {
		return nil, err
	}
	reader := &Reader{source: s, group: group, batch: columns.Batch{First: group.First, Vectors: make([]*columns.Vector, len(wanted))}}
	for _, path := range pathsOf(wanted) {
		if node, found, _ := s.Locate(path); found {
			reader.leafCount += node.NumLeaves()
		} else {
			reader.leafCount++
		}
	}
	for _, column := range wanted {
		read, err := columns.Derive(column, reader.open)
		if err != nil {
			reader.Close()
			return nil, err
		}
		reader.readers = append(reader.readers, read)
	}
	return reader, nil
}

// Next returns the next batch. A batch with no rows marks the end.
func (r *Reader) Next() (_ columns.Batch, err error) {
	defer r.source.AnnotateError(&err)
	r.batch.First, r.bytesOverBudget = r.batch.First+int64(r.batch.Rows), 0
	rowBytes := max(r.bytes/r.group.Rows, 0) + 8*int64(r.leafCount) + 1
	rows := int(min(max(bytesPerBatch/rowBytes, 1), maxRowsPerBatch, r.group.First+r.group.Rows-r.batch.First))
	for i := 0; i < len(r.batchLimiters) && rows > 0; i++ {
		if rows, err = r.batchLimiters[i](rows); err != nil {
			return columns.Batch{}, err
		}
	}
	r.batch.Rows = rows
	if rows == 0 {
		return r.batch, nil
	}
	var bytes int64
	for i, read := range r.readers {
		if r.batch.Vectors[i], err = read(rows); err != nil {
			return columns.Batch{}, err
		}
		bytes += int64(len(r.batch.Vectors[i].Data))
		if err := r.source.CheckRowSize(bytes / int64(rows)); err != nil {
			return columns.Batch{}, err
		}
	}
	return r.batch, nil
}

// Close frees the Reader's buffers.
func (r *Reader) Close() {
	for _, open := range r.Leaves {
		_ = open.chunk.Close() // It only releases memory.
	}
}

func (r *Reader) open(path columns.Path) (columns.ReadFunc, error) {
	field := path.Leaf()
	node, found, fallback := r.source.Locate(path)
	switch {
	case !found:
		return r.readFallback(node, field, fallback)
	case field.Kind > columns.UUID || len(node.Children) > 0 || node.RepLevel > 0:
		return r.readNested(node, field)
	}
	values, err := r.openLeaf(node.Column, field)
	if err != nil {
		return nil, err
	}
	r.batchLimiters = append(r.batchLimiters, func(rows int) (int, error) {
		rows, err := values.fit(rows)
		// A page only exceeds its budget if it holds a large value.
		r.bytesOverBudget += max(int64(len(values.Pages.Body))-values.Pages.MemoryBudget, 0)
		return rows, cmp.Or(err, r.source.CheckRowSize(r.bytesOverBudget/2))
	})
	return func(rows int) (*columns.Vector, error) {
		if err := values.read(rows); err != nil {
			return nil, err
		} else if len(values.defLevels) < rows {
			return nil, pqfile.ErrShortColumn
		}
		if values.values.Len() < rows {
			values.values.InsertNulls(field.Kind, values.defLevels, node.DefLevel)
		}
		return &values.values, nil
	}, nil
}

func (r *Reader) readNested(node *pqfile.Node, field columns.Field) (columns.ReadFunc, error) {
	parts, err := r.newAssembler(node, field, false)
	if err != nil {
		return nil, err
	}
	nested := &nestedColumn{assembler: parts, memoryBudget: int(r.source.Limits.ReaderBytes) / r.leafCount}
	r.batchLimiters = append(r.batchLimiters, nested.fit)
	return nested.read, nil
}

// readFallback reads a field that the file lacks. It returns the value for every row in which the parent struct
// is not NULL.
func (r *Reader) readFallback(parent *pqfile.Node, field columns.Field, value *columns.Value) (_ columns.ReadFunc, err error) {
	if value != nil && field.Kind.IsNested() {
		value = &columns.Value{Bytes: formatFallback(field, value)}
	}
	var levelCursor *cursor
	if value != nil && parent.DefLevel > 0 {
		levelCursor, err = r.openLevelCursor(parent)
	}
	var vector columns.Vector
	return func(rows int) (*columns.Vector, error) {
		if levelCursor == nil && vector.Len() == rows {
			return &vector, nil
		}
		vector.Reset()
		for range rows {
			next := value
			if levelCursor != nil {
				defLevel, _, err := levelCursor.peek()
				if err == nil {
					err = levelCursor.skipValue(0)
				}
				if err != nil {
					return nil, err
				} else if defLevel < parent.DefLevel {
					next = nil
				}
			}
			vector.Append(field.Kind, next)
		}
		return &vector, nil
	}, err
}

func (r *Reader) openLeaf(column int, field columns.Field) (*leafReader, error) {
	convert, err := ConversionFor(r.source.Parquet.MetaData().Schema.Column(column), field)
	if err != nil {
		return nil, err
	}
	return r.openChunk(column, field.Type, convert)
}

// openLevelCursor opens the first leaf column of a struct, whose definition levels show where the struct is
// NULL.
func (r *Reader) openLevelCursor(parent *pqfile.Node) (*cursor, error) {
	values, err := r.openChunk(parent.Column, columns.Type{}, noConversion)
	return &cursor{leafReader: values}, err
}

func (r *Reader) openChunk(column int, as columns.Type, convert Conversion) (*leafReader, error) {
	r.source.PrefetchChunks(r.group, column, 1)
	pages, err := r.source.OpenPages(r.group, column, r.leafCount)
	if err != nil {
		return nil, err
	}
	r.Leaves = append(r.Leaves, newLeafReader(pages, as, convert))
	r.bytes += r.source.Parquet.MetaData().RowGroups[r.group.Index].Columns[column].GetMetaData().GetTotalUncompressedSize()
	return r.Leaves[len(r.Leaves)-1], nil
}
