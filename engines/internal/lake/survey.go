package lake

import (
	"math"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/onerow/onerow/engines"
)

// survey is what a scan knows of each file that its filter may admit, in the order of writing.
type survey struct {
	Snapshot string
	// Choice is that of the rule that the files were ranked by.
	Choice string
	Files  []*surveyed
	Order  writeOrder
}

// surveyed is one file of a survey.
type surveyed struct {
	ID, Deletes string
	// Read is unset for a file that an earlier run left clean, and that shares no key with a new one.
	Read bool
	// First numbers the file's first row among all that are read, and Span counts its rows, dead or alive.
	First, Span int64
	// OriginRanks holds the place of each of the file's origins in the survey's Order, if it has one.
	OriginRanks []uint32
	Tally
	Losers Losers

	file *File
}

// Tally counts a file's live rows that the filter admits.
type Tally struct{ Rows, NullKeyRows int64 }

// Losers are a file's rows to remove.
type Losers struct {
	Positions *roaring.Bitmap
	NullKeys  int64
}

func (s *step) survey(snapshot Snapshot) (*survey, error) {
	made := &survey{Snapshot: s.info.Current, Choice: s.rule.choice}
	for _, file := range inWriteOrder(snapshot.Files()) {
		if file.Listing != "" || file.Rows > 0 && s.rule.mayAdmit(snapshot, file) {
			made.Files = append(made.Files, &surveyed{ID: file.ID(), Deletes: file.Deletes, Span: file.Rows, file: file})
		}
	}
	return made, checkFiles(s.job.Table, snapshot.Files())
}

// checkFiles refuses a table in which an ID and a 32-bit position do not name one row.
func checkFiles(name engines.TableName, files []*File) error {
	seen := make(map[string]bool, len(files))
	for _, file := range files {
		if seen[file.ID()] {
			// A delete names a path, so it would take the survivor along with its copy.
			return engines.Refused.Errorf("%s lists the file %s twice, so its rows cannot be told apart. "+
				"Roll back the commit that added it again, or rewrite the table's files.", name, file.Path)
		}
		seen[file.ID()] = true
		if file.Rows > math.MaxUint32 {
			return engines.Refused.Errorf("%s holds more than %d rows. Rewrite it as smaller files.", file.Path, uint32(math.MaxUint32))
		}
	}
	return nil
}

// toRead returns the files that are ranked.
func (s *survey) toRead() []*surveyed {
	return slices.DeleteFunc(slices.Clone(s.Files), func(file *surveyed) bool { return !file.Read })
}

// number gives consecutive numbers to the files' rows, and returns how many there are.
func number(files []*surveyed) (rows int64) {
	for _, file := range files {
		file.First, rows = rows, rows+file.Span
	}
	return rows
}

func span(files []*surveyed) (rows int64) {
	for _, file := range files {
		rows += file.Span
	}
	return rows
}

// fileAt returns the file, out of some that were numbered together, that has the row of this number.
func fileAt(files []*surveyed, row int64) *surveyed {
	at, _ := slices.BinarySearchFunc(files, row, func(file *surveyed, row int64) int {
		if file.First+file.Span <= row {
			return -1
		}
		return 1
	})
	return files[at]
}

// total completes what ranking counted with what reading did.
func (s *survey) total(ranked engines.Stats) engines.Stats {
	for _, file := range s.Files {
		ranked.Rows += file.Rows
		ranked.NullKeyRows += file.NullKeyRows
	}
	ranked.MaxCopies = max(ranked.MaxCopies, min(ranked.Rows, 1))
	return ranked
}

// attach finds the files in a snapshot. All of them must be there, with the deletes that they had,
// also those that lose nothing: a survivor that another writer deleted may be among them.
func attach(name engines.TableName, files []*surveyed, snapshot Snapshot) error {
	live := byID(snapshot.Files())
	for _, file := range files {
		if file.file = live[file.ID]; file.file == nil || file.file.Deletes != file.Deletes {
			return engines.Outdated.Errorf("%s: another writer removed or rewrote rows of %s after the scan.", name, file.ID)
		}
	}
	return nil
}

// batches cuts files into runs of about the given number of rows, never between two that belong together.
func batches(files []*surveyed, rows int64, together func(a, b *surveyed) bool) [][]*surveyed {
	var cut [][]*surveyed
	start, held := 0, int64(0)
	for i, file := range files {
		held += file.Span
		if i == len(files)-1 || held >= rows && !together(file, files[i+1]) {
			cut, start, held = append(cut, files[start:i+1]), i+1, 0
		}
	}
	return cut
}

// groupByPartition puts each partition's files side by side, keeping their order.
func groupByPartition(files []*surveyed) []*surveyed {
	firstSeen := map[*Partition]int{}
	for _, file := range files {
		if _, seen := firstSeen[file.file.Partition]; !seen {
			firstSeen[file.file.Partition] = len(firstSeen)
		}
	}
	return slices.SortedStableFunc(slices.Values(files), func(a, b *surveyed) int {
		return firstSeen[a.file.Partition] - firstSeen[b.file.Partition]
	})
}

func samePartition(a, b *surveyed) bool { return a.file.Partition == b.file.Partition }
func never(_, _ *surveyed) bool         { return false }
