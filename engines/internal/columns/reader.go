package columns

import (
	"cmp"
	"context"

	"github.com/onerow/onerow/engines"
)

const (
	mostRowsPerBatch = 4096
	bytesPerBatch    = 4 << 20
)

// Column is a value to read from each row.
type Column struct {
	Path Path
	// JSONPath and Funcs are those of an engines.Term.
	JSONPath []string
	Funcs    []engines.Func
	// Numeric refuses a JSON field that is not a number.
	Numeric bool
}

// Column is the column that a bound term reads.
func (s Schema) Column(term engines.Term) Column {
	return Column{Path: s.Find(term.Path), JSONPath: term.JSONPath, Funcs: term.Funcs}
}

// IsPlain reports whether the column's values are the field's own, so that its bounds hold for them.
func (c Column) IsPlain() bool { return len(c.JSONPath) == 0 && len(c.Funcs) == 0 }

// Kind says how the column's values are held.
func (c Column) Kind() Kind { return c.Path.Leaf().Kind }

// Batch is some consecutive rows of a file. It is valid until the next one.
type Batch struct {
	// First is the position of the first row in the file.
	First int64
	Rows  int
	// Vectors has one entry for each column that was asked for.
	Vectors []*Vector
}

// Reader reads columns from one row group.
type Reader struct {
	source Source
	group  RowGroup
	// leaves are those that are open, out of leafCount.
	leaves    []*leaf
	leafCount int
	// bytes is the decoded size of their chunks.
	bytes   int64
	columns []readFunc
	// fits lower the number of rows in a batch to what a column has memory for.
	fits []func(rows int) (int, error)
	// excess is by how much the pages that were loaded for a batch exceed their allowances.
	excess int64
	batch  Batch
}

// readFunc returns a column's next rows.
type readFunc func(rows int) (*Vector, error)

// Each visits a row group's rows in batches.
func (s Source) Each(ctx context.Context, group RowGroup, columns []Column, visit func(Batch) error) error {
	reader, err := s.NewReader(group, columns)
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
func (s Source) EachInFile(ctx context.Context, columns []Column, visit func(Batch) error) error {
	for _, group := range s.RowGroups() {
		if err := s.Each(ctx, group, columns, visit); err != nil {
			return err
		}
	}
	return nil
}

// NewReader starts on a row group. The Reader must be closed.
func (s Source) NewReader(group RowGroup, columns []Column) (_ *Reader, err error) {
	defer s.explain(&err)
	if err := s.checkIdentifiable(); err != nil {
		return nil, err
	}
	reader := &Reader{source: s, group: group, batch: Batch{First: group.First, Vectors: make([]*Vector, len(columns))}}
	for _, column := range columns {
		if at, found, _ := s.locate(column.Path); found {
			reader.leafCount += at.leaves()
		} else {
			reader.leafCount++
		}
	}
	for _, column := range columns {
		read, err := reader.open(column.Path)
		if err != nil {
			reader.Close()
			return nil, err
		}
		reader.columns = append(reader.columns, derive(column, read))
	}
	return reader, nil
}

// Next returns the next batch, which has no rows at the end.
func (r *Reader) Next() (_ Batch, err error) {
	defer r.source.explain(&err)
	r.batch.First, r.excess = r.batch.First+int64(r.batch.Rows), 0
	rowBytes := max(r.bytes/r.group.Rows, 0) + 8*int64(r.leafCount) + 1
	rows := int(min(max(bytesPerBatch/rowBytes, 1), mostRowsPerBatch, r.group.First+r.group.Rows-r.batch.First))
	for i := 0; i < len(r.fits) && rows > 0; i++ {
		if rows, err = r.fits[i](rows); err != nil {
			return Batch{}, err
		}
	}
	if r.batch.Rows = rows; rows == 0 {
		return r.batch, nil
	}
	var bytes int64
	for i, read := range r.columns {
		if r.batch.Vectors[i], err = read(rows); err != nil {
			return Batch{}, err
		}
		bytes += int64(len(r.batch.Vectors[i].data))
		if err := r.source.checkRowSize(bytes / int64(rows)); err != nil {
			return Batch{}, err
		}
	}
	return r.batch, nil
}

// Close frees the Reader's buffers.
func (r *Reader) Close() {
	for _, open := range r.leaves {
		_ = open.chunk.Close() // It only releases memory.
	}
}

func (r *Reader) open(path Path) (readFunc, error) {
	field := path.Leaf()
	at, found, standIn := r.source.locate(path)
	switch {
	case !found:
		return r.readStandIn(at, field, standIn)
	case field.Kind > UUID || len(at.children) > 0 || at.repeated > 0:
		return r.readNested(at, field)
	}
	values, err := r.openLeaf(at.column, field)
	if err != nil {
		return nil, err
	}
	r.fits = append(r.fits, func(rows int) (int, error) {
		rows, err := values.fit(rows)
		// Only a large value makes a page exceed its allowance.
		r.excess += max(int64(len(values.pages.body))-values.pages.allowance, 0)
		return rows, cmp.Or(err, r.source.checkRowSize(r.excess/2))
	})
	return func(rows int) (*Vector, error) {
		if err := values.read(rows); err != nil {
			return nil, err
		} else if len(values.defined) < rows {
			return nil, errShortColumn
		}
		if values.values.Len() < rows {
			values.values.spread(field.Kind, values.defined, at.defined)
		}
		return &values.values, nil
	}, nil
}

func (r *Reader) readNested(at *node, field Field) (readFunc, error) {
	parts, err := r.newAssembler(at, field, false)
	if err != nil {
		return nil, err
	}
	nested := &nestedColumn{parts: parts, allowance: int(r.source.limits.reader) / r.leafCount}
	r.fits = append(r.fits, nested.fit)
	return nested.read, nil
}

// readStandIn gives the value to every row in which the parent struct is not NULL.
func (r *Reader) readStandIn(parent *node, field Field, value *Value) (_ readFunc, err error) {
	if value != nil && field.Kind.IsNested() {
		value = &Value{Bytes: spellStandIn(field, value)}
	}
	var witness *cursor
	if value != nil && parent.defined > 0 {
		witness, err = r.openWitness(parent)
	}
	var vector Vector
	return func(rows int) (*Vector, error) {
		if witness == nil && vector.Len() == rows {
			return &vector, nil
		}
		vector.reset()
		for range rows {
			next := value
			if witness != nil {
				defined, _, err := witness.peek()
				if err == nil {
					err = witness.skipValue(0)
				}
				if err != nil {
					return nil, err
				} else if defined < parent.defined {
					next = nil
				}
			}
			vector.Append(field.Kind, next)
		}
		return &vector, nil
	}, err
}

func (r *Reader) openLeaf(column int, field Field) (*leaf, error) {
	convert, err := conversionFor(r.source.parquet.MetaData().Schema.Column(column), field)
	if err != nil {
		return nil, err
	}
	return r.openChunk(column, field.Type, convert)
}

// openWitness opens some leaf of a struct, whose levels show where the struct is NULL.
func (r *Reader) openWitness(parent *node) (*cursor, error) {
	values, err := r.openChunk(parent.column, Type{}, asStored)
	return &cursor{leaf: values}, err
}

func (r *Reader) openChunk(column int, as Type, convert conversion) (*leaf, error) {
	r.source.expect(r.group, column, 1)
	pages, err := r.source.openPages(r.group, column, r.leafCount)
	if err != nil {
		return nil, err
	}
	r.leaves = append(r.leaves, newLeaf(pages, as, convert))
	r.bytes += r.source.parquet.MetaData().RowGroups[r.group.index].Columns[column].GetMetaData().GetTotalUncompressedSize()
	return r.leaves[len(r.leaves)-1], nil
}
