package pqread

import (
	"cmp"
	"context"

	"github.com/onerow/onerow/engines/internal/columns"
	"github.com/onerow/onerow/engines/internal/parquet/pqfile"
)

const (
	mostRowsPerBatch = 4096
	bytesPerBatch    = 4 << 20
)

// Reader reads columns from one row group.
type Reader struct {
	source Source
	group  pqfile.RowGroup
	// Leaves are those that are open, out of leafCount.
	Leaves    []*leaf
	leafCount int
	// bytes is the decoded size of their chunks.
	bytes   int64
	readers []columns.ReadFunc
	// fits lower the number of rows in a batch to what a column has memory for.
	fits []func(rows int) (int, error)
	// excess is by how much the pages that were loaded for a batch exceed their allowances.
	excess int64
	batch  columns.Batch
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

// NewReader starts on a row group. The Reader must be closed.
func (s Source) NewReader(group pqfile.RowGroup, wanted []columns.Column) (_ *Reader, err error) {
	defer s.Explain(&err)
	if err := s.CheckIdentifiable(); err != nil {
		return nil, err
	}
	reader := &Reader{source: s, group: group, batch: columns.Batch{First: group.First, Vectors: make([]*columns.Vector, len(wanted))}}
	for _, column := range wanted {
		if at, found, _ := s.Locate(column.Path); found {
			reader.leafCount += at.Leaves()
		} else {
			reader.leafCount++
		}
	}
	for _, column := range wanted {
		read, err := reader.open(column.Path)
		if err != nil {
			reader.Close()
			return nil, err
		}
		reader.readers = append(reader.readers, columns.Derive(column, read))
	}
	return reader, nil
}

// Next returns the next batch, which has no rows at the end.
func (r *Reader) Next() (_ columns.Batch, err error) {
	defer r.source.Explain(&err)
	r.batch.First, r.excess = r.batch.First+int64(r.batch.Rows), 0
	rowBytes := max(r.bytes/r.group.Rows, 0) + 8*int64(r.leafCount) + 1
	rows := int(min(max(bytesPerBatch/rowBytes, 1), mostRowsPerBatch, r.group.First+r.group.Rows-r.batch.First))
	for i := 0; i < len(r.fits) && rows > 0; i++ {
		if rows, err = r.fits[i](rows); err != nil {
			return columns.Batch{}, err
		}
	}
	if r.batch.Rows = rows; rows == 0 {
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
	at, found, standIn := r.source.Locate(path)
	switch {
	case !found:
		return r.readStandIn(at, field, standIn)
	case field.Kind > columns.UUID || len(at.Children) > 0 || at.Repeated > 0:
		return r.readNested(at, field)
	}
	values, err := r.openLeaf(at.Column, field)
	if err != nil {
		return nil, err
	}
	r.fits = append(r.fits, func(rows int) (int, error) {
		rows, err := values.fit(rows)
		// Only a large value makes a page exceed its allowance.
		r.excess += max(int64(len(values.Pages.Body))-values.Pages.Allowance, 0)
		return rows, cmp.Or(err, r.source.CheckRowSize(r.excess/2))
	})
	return func(rows int) (*columns.Vector, error) {
		if err := values.read(rows); err != nil {
			return nil, err
		} else if len(values.defined) < rows {
			return nil, pqfile.ErrShortColumn
		}
		if values.values.Len() < rows {
			values.values.Spread(field.Kind, values.defined, at.Defined)
		}
		return &values.values, nil
	}, nil
}

func (r *Reader) readNested(at *pqfile.Node, field columns.Field) (columns.ReadFunc, error) {
	parts, err := r.newAssembler(at, field, false)
	if err != nil {
		return nil, err
	}
	nested := &nestedColumn{parts: parts, allowance: int(r.source.Limits.Reader) / r.leafCount}
	r.fits = append(r.fits, nested.fit)
	return nested.read, nil
}

// readStandIn gives the value to every row in which the parent struct is not NULL.
func (r *Reader) readStandIn(parent *pqfile.Node, field columns.Field, value *columns.Value) (_ columns.ReadFunc, err error) {
	if value != nil && field.Kind.IsNested() {
		value = &columns.Value{Bytes: spellStandIn(field, value)}
	}
	var witness *cursor
	if value != nil && parent.Defined > 0 {
		witness, err = r.openWitness(parent)
	}
	var vector columns.Vector
	return func(rows int) (*columns.Vector, error) {
		if witness == nil && vector.Len() == rows {
			return &vector, nil
		}
		vector.Reset()
		for range rows {
			next := value
			if witness != nil {
				defined, _, err := witness.peek()
				if err == nil {
					err = witness.skipValue(0)
				}
				if err != nil {
					return nil, err
				} else if defined < parent.Defined {
					next = nil
				}
			}
			vector.Append(field.Kind, next)
		}
		return &vector, nil
	}, err
}

func (r *Reader) openLeaf(column int, field columns.Field) (*leaf, error) {
	convert, err := ConversionFor(r.source.Parquet.MetaData().Schema.Column(column), field)
	if err != nil {
		return nil, err
	}
	return r.openChunk(column, field.Type, convert)
}

// openWitness opens some leaf of a struct, whose levels show where the struct is NULL.
func (r *Reader) openWitness(parent *pqfile.Node) (*cursor, error) {
	values, err := r.openChunk(parent.Column, columns.Type{}, asStored)
	return &cursor{leaf: values}, err
}

func (r *Reader) openChunk(column int, as columns.Type, convert Conversion) (*leaf, error) {
	r.source.PrefetchChunks(r.group, column, 1)
	pages, err := r.source.OpenPages(r.group, column, r.leafCount)
	if err != nil {
		return nil, err
	}
	r.Leaves = append(r.Leaves, newLeaf(pages, as, convert))
	r.bytes += r.source.Parquet.MetaData().RowGroups[r.group.Index].Columns[column].GetMetaData().GetTotalUncompressedSize()
	return r.Leaves[len(r.Leaves)-1], nil
}
