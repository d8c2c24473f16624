package columns

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"
)

// Order sorts the rows that a Packer holds. It keeps state, so each Packer needs its own.
type Order interface {
	columns() []Column
	// add notes the wanted rows of a batch, as the next ones held.
	add(vectors []*Vector, wanted []bool)
	bytesPerRow() int64
	// sort orders the indexes of the rows added, keeping equal ones in their order, and forgets the rows.
	sort(rows []int32)
}

// SortField is one field of the order that a table declares for its rows.
type SortField struct {
	Path                  Path
	Descending, NullsLast bool
	// Name is the format's own for the transform.
	Name string
	// Transform, if set, gives the value to sort by, which is held as TransformedKind.
	Transform       func(Value) Value
	TransformedKind Kind
}

// Sorted returns the order that a table declares.
func Sorted(fields []SortField) Order { return &sorted{fields: fields} }

type sorted struct {
	fields []SortField
	// keys holds bytes for each row, which sort as the row does.
	keys Vector
}

func (s *sorted) columns() []Column {
	wanted := make([]Column, len(s.fields))
	for i, field := range s.fields {
		wanted[i] = Column{Path: field.Path}
	}
	return wanted
}

func (s *sorted) add(vectors []*Vector, wanted []bool) {
	for row, isWanted := range wanted {
		if !isWanted {
			continue
		}
		for i, field := range s.fields {
			s.keys.data = field.appendKey(s.keys.data, vectors[i], row)
		}
		s.keys.end()
	}
}

func (f SortField) appendKey(to []byte, vector *Vector, row int) []byte {
	if vector.IsNull(row) {
		return append(to, 2*byte(boolAsInt(f.NullsLast)))
	}
	value, kind := vector.Value(row), f.Path.Leaf().Kind
	if f.Transform != nil {
		value, kind = f.Transform(value), f.TransformedKind
	}
	return appendSortable(append(to, 1), kind, value, f.Descending)
}

func (s *sorted) bytesPerRow() int64 {
	return int64(len(s.keys.data)/max(s.keys.Len(), 1) + 8 + placedSize)
}

func (s *sorted) sort(rows []int32) {
	sortBy(rows, func(row int32) uint64 {
		var prefix [8]byte
		copy(prefix[:], s.keys.Bytes(int(row)))
		return binary.BigEndian.Uint64(prefix[:])
	}, func(a, b int32) int { return bytes.Compare(s.keys.Bytes(int(a)), s.keys.Bytes(int(b))) })
	s.keys.reset()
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
