package pqcopy

import (
	"context"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/onerow/onerow/engines/internal/columns"
	"github.com/onerow/onerow/engines/internal/parquet/pqfile"
	"github.com/onerow/onerow/engines/internal/parquet/pqread"
)

// Input is a file to pack. Open returns it with the positions of the rows to take.
type Input struct {
	Open      func(context.Context) (pqread.Source, *roaring.Bitmap, error)
	Inherited []columns.Inherited
}

// openInput is a file of which some rows are still to be taken.
type openInput struct {
	sourceFile
	routes []route
	rows   *roaring.Bitmap
	// positions yields those of the rows that are not yet taken.
	positions roaring.IntIterable
	groups    []pqfile.RowGroup
	group     *openGroup
}

// openGroup is a row group that is taken in steps, so that each page is read once however large it is.
type openGroup struct {
	*selection
	taken int64
	// movers has an entry for each column, which is nil until it is opened.
	movers   []mover
	together int
	// storedBytes is the group's size in its file. rowBytes is about what a row takes to hold, by column.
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
	defer from.Explain(&err)
	if from.routes, err = source.routes(p.shape.root, source.describe(func(*pqfile.Node) bool { return false })); err != nil {
		return err
	}
	for i := range p.inherited {
		way := constantRoute(columns.Int, nil)
		if len(input.Inherited) > 0 {
			if way, err = source.inheritedRoute(input.Inherited[i]); err != nil {
				return err
			}
		}
		from.routes = append(from.routes, way)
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
	for _, column := range in.group.movers {
		if column != nil {
			column.close()
		}
	}
	in.group = nil
}

// nextGroup opens the next row group that has rows to take, and reports whether there is one.
// rowOverhead is what a row takes beside its columns.
func (in *openInput) nextGroup(into []held, room, rowOverhead int64) bool {
	group := &openGroup{selection: new(selection), movers: make([]mover, len(into)), together: 1, totalRowBytes: rowOverhead}
	for ; group.count == 0; in.groups = in.groups[1:] {
		if len(in.groups) == 0 {
			return false
		}
		group.selection = newSelection(in.rows, in.groups[0])
	}
	chunks := in.Parquet.MetaData().RowGroups[group.Index].Columns
	for i, way := range in.routes {
		levels, content := group.Rows, int64(0)
		if way.column != noColumn {
			chunk := chunks[way.column].GetMetaData()
			levels = chunk.GetNumValues()
			if !way.absent {
				content = chunk.GetTotalUncompressedSize()
				group.storedBytes += chunk.GetTotalCompressedSize()
			}
		}
		group.rowBytes = append(group.rowBytes, (content+levels*heldLevelBytes(into[i].Descr()))/group.Rows+1)
		group.totalRowBytes += group.rowBytes[i]
	}
	// Columns that stay open from step to step must share the memory for their pages.
	if group.stepRows(room) < group.count {
		group.together = len(into)
	} else {
		in.ExpectAll(group.RowGroup)
	}
	in.group = group
	return true
}

// stepRows fills half of the room, by the footer's account. A dictionary hides how large values are.
func (g *openGroup) stepRows(room int64) int64 {
	return min(max(room/2/g.totalRowBytes, 1), g.count-g.taken, rowGroupRows)
}

// take holds more of the open row group, within the room unless one row is larger, and returns how many
// more rows every column has. A column that turns out larger than expected stops early. What the
// others then hold beyond it waits for the next step.
func (in *openInput) take(into []held, room int64) (rows int64, err error) {
	group := in.group
	step := group.stepRows(room)
	reached := group.taken + step
	var excess int64
	for i, column := range into {
		if err := in.openMover(i); err != nil {
			return 0, err
		}
		from := group.movers[i]
		limit := column.bytes() + min(group.rowBytes[i]*step, room/2) + room/2/int64(len(into))
		if step == 1 {
			limit = column.bytes()
		}
		for moved := true; moved && from.rows() < reached; {
			if moved, err = from.move(column, limit-column.bytes(), from.rows() == group.taken); err != nil {
				return 0, err
			}
			if err := in.CheckRowSize(excess + column.bytes() - limit); err != nil {
				return 0, err
			}
		}
		excess += max(column.bytes()-limit, 0)
		reached = min(reached, from.rows())
	}
	if reached == group.taken {
		return 0, pqfile.ErrShortColumn
	}
	rows, group.taken = reached-group.taken, reached
	return rows, nil
}

func (in *openInput) openMover(i int) (err error) {
	group, way := in.group, in.routes[i]
	if group.movers[i] != nil {
		return nil
	}
	if group.together > 1 && way.column != noColumn {
		in.PrefetchChunks(group.RowGroup, way.column, 1)
	}
	group.movers[i], err = in.sourceFile.openMover(way, group.selection, group.together)
	return err
}
