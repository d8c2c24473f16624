package keyscan

import (
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/onerow/onerow/engines/internal/lake"
)

// FileScan is one file of a survey.
type FileScan struct {
	ID, Deletes string
	// Read is unset for a file that an earlier run left clean, and that shares no key with a new one.
	Read bool
	// First numbers the file's first row among all that are read, and Span counts its rows, dead or alive.
	First, Span int64
	// OriginRanks holds the place of each of the file's origins in the survey's Order, if it has one.
	OriginRanks []uint32
	Tally
	Losers Losers

	file *lake.File
}

// NewFileScan returns the scan of a file that has not been read yet.
func NewFileScan(file *lake.File) *FileScan {
	return &FileScan{ID: file.ID(), Deletes: file.Deletes, Span: file.Rows, file: file}
}

// File returns the data file. It is not saved with the scan, so after a load it is nil until Attach.
func (s *FileScan) File() *lake.File { return s.file }

// Attach sets the data file, which may be nil, and reports whether it has the deletes that were scanned.
func (s *FileScan) Attach(file *lake.File) bool {
	s.file = file
	return file != nil && file.Deletes == s.Deletes
}

// Tally counts a file's live rows that the filter admits.
type Tally struct{ Rows, NullKeyRows int64 }

// Losers are a file's rows to remove.
type Losers struct {
	Positions *roaring.Bitmap
	NullKeys  int64
}

// NumberRows gives consecutive numbers to the files' rows, and returns how many there are.
func NumberRows(files []*FileScan) (rows int64) {
	for _, file := range files {
		file.First, rows = rows, rows+file.Span
	}
	return rows
}

func CountRows(files []*FileScan) (rows int64) {
	for _, file := range files {
		rows += file.Span
	}
	return rows
}

// FileAt returns the file, out of some that were numbered together, that has the row of this number.
func FileAt(files []*FileScan, row int64) *FileScan {
	at, _ := slices.BinarySearchFunc(files, row, func(file *FileScan, row int64) int {
		if file.First+file.Span <= row {
			return -1
		}
		return 1
	})
	return files[at]
}
