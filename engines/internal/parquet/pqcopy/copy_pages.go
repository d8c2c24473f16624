package pqcopy

import (
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/onerow/onerow/engines/internal/parquet/pqfile"
	"github.com/onerow/onerow/engines/internal/parquet/pqstats"
	"github.com/onerow/onerow/engines/internal/parquet/pqwrite"
)

// minRowsPerDropped is how rare dropped rows must be for a good part of a chunk's pages to have none.
const minRowsPerDropped = 4096

// copyChunkByPages is copyChunk, except that it copies the PLAIN pages that lose no row without decompressing them.
// Pages that use the dictionary are always encoded again, so that no removed value stays behind in it.
func (s sourceFile) copyChunkByPages(mapping columnMapping, selected *selection, to *pqwrite.ChunkWriter, codec compress.Compression) error {
	if !s.canCopyPages(mapping, selected, to.Descr(), codec) {
		return s.copyChunk(mapping, selected, to)
	}
	// The values in the copied pages are not seen, so the chunk takes its bounds from the source. Engines answer min()
	// and max() from bounds, so a bound must not be the value of a dropped row.
	bounds, dropped := pqstats.ExactBounds(s.File, selected.RowGroup, mapping.column), pqwrite.NewStatistics(to.Descr())
	if bounds == nil {
		return s.copyChunk(mapping, selected, to)
	}
	if selected.count < selected.Rows {
		if err := s.copyChunk(mapping, selected.inverse(), dropped); err != nil {
			return err
		}
	}
	if !dropped.IsStrictlyWithin(bounds.Min, bounds.Max) {
		return s.copyChunk(mapping, selected, to)
	}
	mapping.copyPagesTo = to
	err := s.copyChunk(mapping, selected, to)
	to.SetStatistics(bounds.Min, bounds.Max, bounds.Nulls-dropped.Nulls())
	return err
}

func (s sourceFile) canCopyPages(mapping columnMapping, selected *selection, target *schema.Column, codec compress.Compression) bool {
	if !mapping.isIdentity() || selected.Rows < minRowsPerDropped || (selected.Rows-selected.count)*minRowsPerDropped > selected.Rows {
		return false
	}
	footer := s.Parquet.MetaData()
	chunk := footer.RowGroups[selected.Index].Columns[mapping.column].GetMetaData()
	return chunk != nil && compress.Compression(chunk.Codec) == codec && target.MaxRepetitionLevel() == 0 &&
		target.MaxDefinitionLevel() == footer.Schema.Column(mapping.column).MaxDefinitionLevel()
}

// Skip implements pqfile.Bypass.
func (c *copierBase) Skip(rows int) bool {
	if c.selected.countIn(c.row+1, int64(rows)) > 0 {
		return false
	}
	c.row, c.levelsRead = c.row+int64(rows), c.levelsRead+int64(rows)
	return true
}

// CanCopy implements pqfile.Bypass.
func (c *copierBase) CanCopy(rows int) bool {
	return c.copyPagesTo != nil && c.selected.countIn(c.row+1, int64(rows)) == int64(rows)
}

// Copy implements pqfile.Bypass. A copier reads a page only when it has sent all the rows before it.
func (c *copierBase) Copy(page pqfile.StoredPage) error {
	rows := int64(page.Levels)
	c.row, c.levelsRead, c.rowsStarted = c.row+rows, c.levelsRead+rows, c.rowsStarted+rows
	return c.copyPagesTo.CopyPage(page)
}
