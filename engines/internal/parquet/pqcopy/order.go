package pqcopy

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"slices"

	"github.com/onerow/onerow/engines/internal/columns"
)

// Order sorts the rows that a Packer has buffered.
type Order interface {
	// workingBytes is about how much memory it takes to sort the rows.
	workingBytes(from bufferedRows) int64
	// sort reorders the row indexes. It is stable.
	sort(indexes []int32, from bufferedRows) error
}

// bufferedRows gives an Order access to the values that it sorts by.
type bufferedRows struct {
	count int
	// byID holds the primitive fields outside lists and maps, by field id. A field that no input stores is
	// missing here, and has the same value in every row.
	byID map[int]*columnBuffer
}

// clusterPrefixBytes is how much of a text value is compared by the orders that only cluster similar rows.
const clusterPrefixBytes = 256

// each visits a field's values in batches, until visit returns false. The field must be in byID.
func (r bufferedRows) each(field columns.Field, maxBytes int, visit func(first int, values *columns.Vector) bool) error {
	var values columns.Vector
	for first := 0; first < r.count; first += values.Len() {
		if err := r.byID[field.ID].read(&values, field, first, r.count, maxBytes); err != nil || !visit(first, &values) {
			return err
		}
	}
	return nil
}

// all returns a field's values in one vector.
func (r bufferedRows) all(field columns.Field, maxBytes int) (*columns.Vector, error) {
	all := new(columns.Vector)
	return all, r.each(field, maxBytes, func(_ int, values *columns.Vector) bool {
		for row := range values.Len() {
			value := values.Value(row)
			if values.IsNull(row) {
				all.Append(field.Kind, nil)
			} else {
				all.Append(field.Kind, &value)
			}
		}
		return true
	})
}

// bytesOf estimates the size of the vector that the method all returns.
func (r bufferedRows) bytesOf(field columns.Field, maxBytes int) int64 {
	column := r.byID[field.ID]
	if column == nil {
		return 0
	}
	return min(column.bytes(), int64(r.count)*(9+min(column.longest, int64(maxBytes))))
}

// Sorted returns the order that a table declares.
func Sorted(fields []columns.SortField) Order { return sorted(fields) }

type sorted []columns.SortField

func (s sorted) workingBytes(from bufferedRows) int64 {
	bytes := int64(from.count) * (8 + sortEntrySize)
	for _, field := range s {
		bytes += 2 * from.bytesOf(field.Path.Leaf(), math.MaxInt)
	}
	return bytes
}

// keys returns a sort key for each row. The keys are compared as bytes.
func (s sorted) keys(from bufferedRows) (*columns.Vector, error) {
	fields := slices.DeleteFunc(slices.Clone(s), func(field columns.SortField) bool { return from.byID[field.Path.Leaf().ID] == nil })
	values := make([]*columns.Vector, len(fields))
	for i, field := range fields {
		var err error
		if values[i], err = from.all(field.Path.Leaf(), math.MaxInt); err != nil {
			return nil, err
		}
	}
	keys := new(columns.Vector)
	for row := range from.count {
		for i, field := range fields {
			keys.Data = field.AppendKey(keys.Data, values[i], row)
		}
		keys.EndValue()
	}
	return keys, nil
}

func (s sorted) sort(indexes []int32, from bufferedRows) error {
	keys, err := s.keys(from)
	if err != nil {
		return err
	}
	sortBy(indexes, func(row int32) uint64 {
		var prefix [8]byte
		copy(prefix[:], keys.Bytes(int(row)))
		return binary.BigEndian.Uint64(prefix[:])
	}, func(a, b int32) int { return bytes.Compare(keys.Bytes(int(a)), keys.Bytes(int(b))) })
	return nil
}

// sortEntry is one row in a sort. Its key decides most comparisons without touching other memory.
type sortEntry struct {
	key                uint64
	row, originalIndex int32
}

const sortEntrySize = 16

// sortBy sorts the rows stably by key, and then by tie if that is not nil.
func sortBy(rows []int32, key func(row int32) uint64, tie func(a, b int32) int) {
	all := make([]sortEntry, len(rows))
	for i, row := range rows {
		all[i] = sortEntry{key(row), row, int32(i)}
	}
	slices.SortFunc(all, func(a, b sortEntry) int {
		if a.key != b.key {
			return cmp.Compare(a.key, b.key)
		} else if tie != nil {
			return cmp.Or(tie(a.row, b.row), int(a.originalIndex-b.originalIndex))
		}
		return int(a.originalIndex - b.originalIndex)
	})
	for i, each := range all {
		rows[i] = each.row
	}
}
