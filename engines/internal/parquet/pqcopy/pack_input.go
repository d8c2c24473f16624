package pqcopy

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/onerow/onerow/engines/internal/columns"
	"github.com/onerow/onerow/engines/internal/parquet/pqfile"
	"github.com/onerow/onerow/engines/internal/parquet/pqread"
	"github.com/onerow/onerow/internal/parallel"
)

// Input is a file to pack. Open returns it with the positions of the rows to take, and may be called more than once.
type Input struct {
	// Rows is how many rows the file has.
	Rows      int64
	Open      func(context.Context) (pqread.Source, *roaring.Bitmap, error)
	Inherited []columns.Inherited
}

// openInput is a file of which some rows are still to be taken.
type openInput struct {
	sourceFile
	mappings []columnMapping
	rows     *roaring.Bitmap
	// positions yields those of the rows that are not yet taken.
	positions roaring.IntPeekable
	groups    []pqfile.RowGroup
	group     *openGroup
}

// openGroup is a row group that is buffered in several steps. Its columns stay open between steps, so each page
// is read only once however large the row group is.
type openGroup struct {
	*selection
	taken int64
	// copiers has an entry for each column, which is nil until it is opened.
	copiers     []columnCopier
	openColumns int
	// storedBytes is the row group's size in its file. rowBytes estimates the buffer memory for one row, by
	// column.
	storedBytes   int64
	rowBytes      []int64
	totalRowBytes int64
}

func (p *Packer) openInput(ctx context.Context, input Input) (err error) {
	opened, rows, err := input.Open(ctx)
	if err != nil {
		return err
	}
	source := sourceFile{opened}
	from := &openInput{sourceFile: source, rows: rows, positions: rows.Iterator(), groups: source.RowGroups()}
	p.reading, p.limits = from, source.Limits
	defer from.AnnotateError(&err)
	if from.mappings, err = source.mappings(p.shape.root, source.describe(func(*pqfile.Node) bool { return false })); err != nil {
		return err
	}
	for i := range p.inherited {
		mapping := constantMapping(columns.Int, nil)
		if len(input.Inherited) > 0 {
			if mapping, err = source.inheritedMapping(input.Inherited[i]); err != nil {
				return err
			}
		}
		from.mappings = append(from.mappings, mapping)
	}
	return nil
}

func (in *openInput) close() {
	in.closeGroup()
	_ = in.Close() // It was only read.
}

func (in *openInput) closeGroup() {
	if in.group == nil {
		return
	}
	for _, column := range in.group.copiers {
		if column != nil {
			column.close()
		}
	}
	in.group = nil
}

// nextGroup opens the next row group that has rows to take, and reports whether there is one. rowOverhead is the
// memory that a row needs in addition to its columns.
func (in *openInput) nextGroup(into []*columnBuffer, freeBytes, rowOverhead int64) bool {
	group := &openGroup{selection: new(selection), copiers: make([]columnCopier, len(into)), openColumns: 1, totalRowBytes: rowOverhead}
	for ; group.count == 0; in.groups = in.groups[1:] {
		if len(in.groups) == 0 {
			return false
		}
		group.selection = newSelection(in.rows, in.groups[0])
	}
	chunks := in.Parquet.MetaData().RowGroups[group.Index].Columns
	for i, mapping := range in.mappings {
		levels, content := group.Rows, int64(0)
		if mapping.column != noColumn {
			chunk := chunks[mapping.column].GetMetaData()
			levels = chunk.GetNumValues()
			if !mapping.absent {
				content = chunk.GetTotalUncompressedSize()
				group.storedBytes += chunk.GetTotalCompressedSize()
			}
		}
		group.rowBytes = append(group.rowBytes, (content+levels*bufferBytesPerLevel(into[i].Descr()))/group.Rows+1)
		group.totalRowBytes += group.rowBytes[i]
	}
	// Columns that stay open from step to step must share the memory for their pages.
	if group.stepRows(freeBytes) < group.count {
		group.openColumns = len(into)
	} else {
		in.PrefetchRowGroup(group.RowGroup)
	}
	in.group = group
	return true
}

// stepRows returns how many rows to buffer next. It aims to fill only half of the free memory, because the
// footer understates the size of dictionary-encoded values.
func (g *openGroup) stepRows(freeBytes int64) int64 {
	return min(max(freeBytes/2/g.totalRowBytes, 1), g.count-g.taken, rowGroupRows)
}

// take buffers more of the open row group, and returns how many more rows are complete in every column. It stays
// within freeBytes unless a single row is larger. A column that is larger than expected stops early, and the
// extra rows in the other columns wait for the next step.
func (in *openInput) take(ctx context.Context, into []*columnBuffer, freeBytes int64, cores int) (rows int64, err error) {
	group := in.group
	step := group.stepRows(freeBytes)
	var reached, excess atomic.Int64
	reached.Store(group.taken + step)
	takeColumn := func(_ context.Context, i int) (err error) {
		defer pqfile.RecoverDamage(&err)
		if err := in.openCopier(i); err != nil {
			return err
		}
		from, column := group.copiers[i], into[i]
		limit := column.bytes() + min(group.rowBytes[i]*step, freeBytes/2) + freeBytes/2/int64(len(into))
		if step == 1 {
			limit = column.bytes()
		}
		for copied := true; copied && from.rows() < reached.Load(); {
			if copied, err = from.copyBatch(column, limit-column.bytes(), from.rows() == group.taken); err != nil {
				return err
			}
			if err := in.CheckRowSize(excess.Load() + column.bytes() - limit); err != nil {
				return err
			}
		}
		excess.Add(max(column.bytes()-limit, 0))
		for was := reached.Load(); from.rows() < was && !reached.CompareAndSwap(was, from.rows()); {
			was = reached.Load()
		}
		return nil
	}
	if err := parallel.Each(ctx, cores, largestFirst(group.rowBytes), takeColumn); err != nil {
		return 0, err
	}
	if reached.Load() == group.taken {
		return 0, pqfile.ErrShortColumn
	}
	rows, group.taken = reached.Load()-group.taken, reached.Load()
	return rows, nil
}

func (in *openInput) openCopier(i int) (err error) {
	group, mapping := in.group, in.mappings[i]
	if group.copiers[i] != nil {
		return nil
	}
	if group.openColumns > 1 && mapping.column != noColumn {
		in.PrefetchChunks(group.RowGroup, mapping.column, 1)
	}
	group.copiers[i], err = in.sourceFile.openCopier(mapping, group.selection, group.openColumns)
	return err
}

// largestFirst orders the columns so that no core is left alone with a large one at the end.
func largestFirst(sizes []int64) []int {
	return slices.SortedStableFunc(slices.Values(parallel.Indexes(len(sizes))), func(a, b int) int { return cmp.Compare(sizes[b], sizes[a]) })
}
