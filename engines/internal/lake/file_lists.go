package lake

import (
	"math"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/columns"
)

// ByPartition groups items by the partitions of their files. It keeps the items' order within a group,
// and orders the groups by their first items.
func ByPartition[T any](items []T, fileOf func(T) *File) [][]T {
	var groups [][]T
	indexOf := map[*Partition]int{}
	for _, item := range items {
		partition := fileOf(item).Partition
		if _, seen := indexOf[partition]; !seen {
			indexOf[partition], groups = len(groups), append(groups, nil)
		}
		groups[indexOf[partition]] = append(groups[indexOf[partition]], item)
	}
	return groups
}

// MayMatch reports whether the filter can be true of any row of the file, by the table's metadata alone.
func MayMatch(filter []columns.Condition, snapshot Snapshot, file *File) bool {
	for _, condition := range filter {
		field := condition.Column.Path.Leaf()
		if !condition.MayMatch(snapshot.Bounds(file, field)) {
			return false
		}
		if values, listed := condition.Candidates(); listed && !snapshot.PartitionMayContain(file, field, values) {
			return false
		}
	}
	return true
}

// FilesByID indexes files by File.ID.
func FilesByID(files []*File) map[string]*File {
	index := make(map[string]*File, len(files))
	for _, file := range files {
		index[file.ID()] = file
	}
	return index
}

// CheckRowsAddressable refuses a table in which a file ID and a 32-bit position do not identify exactly one row.
func CheckRowsAddressable(name engines.TableName, files []*File) error {
	seen := make(map[string]bool, len(files))
	for _, file := range files {
		if seen[file.ID()] {
			// A delete refers to a file by path, so it would remove the survivor along with its duplicate.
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
