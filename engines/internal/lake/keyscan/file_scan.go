package keyscan

import (
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/onerow/onerow/engines/internal/lake"
)

// FileScan is the state of one data file in a scan. It is saved to scratch between the steps of a run.
type FileScan struct {
	ID, Deletes string
	// NeedsRead is false for a file that an earlier run left free of duplicates, and that shares no key with a new
	// file.
	NeedsRead bool
	// IsClean means that an earlier run left no duplicates among this file and the others that are clean.
	IsClean bool
	// FirstRow is the number of the file's first row among all the rows that are read. TotalRows includes deleted
	// rows.
	FirstRow, TotalRows int64
	// OriginRanks holds the index of each of the file's origins in the scan's WriteOrder. It is empty if that
	// order is.
	OriginRanks []uint32
	RowCounts
	Losers Losers

	file *lake.File
}

// NewFileScan returns the scan of a file that has not been read yet.
func NewFileScan(file *lake.File) *FileScan {
	return &FileScan{ID: file.ID(), Deletes: file.Deletes, TotalRows: file.Rows, file: file}
}

// File returns the data file. It is not saved with the scan, so after a load it is nil until Attach.
func (s *FileScan) File() *lake.File { return s.file }

// Attach sets the data file, which may be nil.
func (s *FileScan) Attach(file *lake.File) { s.file = file }

// sequenceOf returns a row's place in the scan's order of writing.
func (s *FileScan) sequenceOf(origin lake.RowOrigin) uint64 {
	return lake.WithOriginIndex(origin, s.OriginRanks[origin>>32])
}

// RowCounts counts a file's live rows that match the filter.
type RowCounts struct{ Rows, NullKeyRows int64 }

// Losers are a file's rows to remove.
type Losers struct {
	Positions *roaring.Bitmap
	NullKeys  int64
}

// NumberRows gives consecutive numbers to the files' rows, and returns how many there are.
func NumberRows(files []*FileScan) (rows int64) {
	for _, file := range files {
		file.FirstRow, rows = rows, rows+file.TotalRows
	}
	return rows
}

// CountRows returns the number of rows in the files, including deleted rows.
func CountRows(files []*FileScan) (rows int64) {
	for _, file := range files {
		rows += file.TotalRows
	}
	return rows
}

// FileAt returns the file that contains the row with this number. The files must have been numbered together by
// NumberRows.
func FileAt(files []*FileScan, row int64) *FileScan {
	at, _ := slices.BinarySearchFunc(files, row, func(file *FileScan, row int64) int {
		if file.FirstRow+file.TotalRows <= row {
			return -1
		}
		return 1
	})
	return files[at]
}
