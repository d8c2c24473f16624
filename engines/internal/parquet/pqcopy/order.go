package pqcopy

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"slices"

	"github.com/onerow/onerow/engines/internal/columns"
)

// Order sorts the rows that a Packer holds.
type Order interface {
	// workingBytes is about how much memory it takes to sort the rows.
	workingBytes(from heldRows) int64
	// sort orders the indexes of the rows, keeping equal ones in their order.
	sort(indexes []int32, from heldRows) error
}

// heldRows gives an Order the values that it sorts by.
type heldRows struct {
	count int
	// byID holds the plain fields outside lists and maps. One that no input stores is the same in every row.
	byID map[int]held
}

// clusteredBytes is how much of a text counts for an order that only brings like rows together.
const clusteredBytes = 256

// each visits a field's values in batches, until visit returns false. The field must be held.
func (h heldRows) each(field columns.Field, mostBytes int, visit func(first int, values *columns.Vector) bool) error {
	var values columns.Vector
	for first := 0; first < h.count; first += values.Len() {
		if err := h.byID[field.ID].read(&values, field, first, h.count, mostBytes); err != nil || !visit(first, &values) {
			return err
		}
	}
	return nil
}

// all returns a field's values in one vector.
func (h heldRows) all(field columns.Field, mostBytes int) (*columns.Vector, error) {
	all := new(columns.Vector)
	return all, h.each(field, mostBytes, func(_ int, values *columns.Vector) bool {
		for row := range values.Len() {
			if value := values.Value(row); values.IsNull(row) {
				all.Append(field.Kind, nil)
			} else {
				all.Append(field.Kind, &value)
			}
		}
		return true
	})
}

// BytesOf is about what all takes.
func (h heldRows) bytesOf(field columns.Field, mostBytes int) int64 {
	column := h.byID[field.ID]
	if column == nil {
		return 0
	}
	return min(column.bytes(), int64(h.count)*(9+min(column.longest(), int64(mostBytes))))
}

// Sorted returns the order that a table declares.
func Sorted(fields []columns.SortField) Order { return sorted(fields) }

type sorted []columns.SortField

func (s sorted) workingBytes(from heldRows) int64 {
	bytes := int64(from.count) * (8 + placedSize)
	for _, field := range s {
		bytes += 2 * from.bytesOf(field.Path.Leaf(), math.MaxInt)
	}
	return bytes
}

// keys returns bytes for each row, which sort as the row does.
func (s sorted) keys(from heldRows) (*columns.Vector, error) {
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
		keys.End()
	}
	return keys, nil
}

func (s sorted) sort(indexes []int32, from heldRows) error {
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

// placed is a row in a sort. Its key decides most comparisons without a look at anything else.
type placed struct {
	key      uint64
	row, was int32
}

const placedSize = 16

// sortBy is a stable sort by key, and then by tie if there is one.
func sortBy(rows []int32, key func(row int32) uint64, tie func(a, b int32) int) {
	all := make([]placed, len(rows))
	for i, row := range rows {
		all[i] = placed{key(row), row, int32(i)}
	}
	slices.SortFunc(all, func(a, b placed) int {
		if a.key != b.key {
			return cmp.Compare(a.key, b.key)
		} else if tie != nil {
			return cmp.Or(tie(a.row, b.row), int(a.was-b.was))
		}
		return int(a.was - b.was)
	})
	for i, each := range all {
		rows[i] = each.row
	}
}
