package columns

import "slices"

// Vector is one column's values for a batch of rows. A NULL has a zero or empty value.
type Vector struct {
	Ints []int64
	// Null is empty when no value is NULL.
	Null []bool

	// Unreadable lists the rows whose value could not be computed, such as a field of invalid JSON. They read as
	// NULL. The caller must return the error if it uses such a row.
	Unreadable []Unreadable

	// Values that are stored as bytes are concatenated in Data. Value i is Data[Ends[i-1]:Ends[i]].
	Data []byte
	Ends []int
}

// Unreadable is a row whose value could not be computed, and the reason.
type Unreadable struct {
	Row int32
	Err error
}

// Len is the number of values.
func (v *Vector) Len() int { return len(v.Ints) + len(v.Ends) }

// IsNull reports whether a value is NULL.
func (v *Vector) IsNull(i int) bool { return len(v.Null) > 0 && v.Null[i] }

// Bytes returns a value that is stored as bytes. It is valid until the next batch.
func (v *Vector) Bytes(i int) []byte {
	if i == 0 {
		return v.Data[:v.Ends[0]]
	}
	return v.Data[v.Ends[i-1]:v.Ends[i]]
}

// Value returns a value of any kind.
func (v *Vector) Value(i int) Value {
	if len(v.Ints) > 0 {
		return Value{Int: v.Ints[i]}
	}
	return Value{Bytes: v.Bytes(i)}
}

// Reset removes the values and keeps the capacity. It does not clear Unreadable.
func (v *Vector) Reset() {
	v.Ints, v.Null, v.Data, v.Ends = v.Ints[:0], v.Null[:0], v.Data[:0], v.Ends[:0]
}

// EndValue completes a value whose bytes the caller has appended to Data.
func (v *Vector) EndValue() { v.Ends = append(v.Ends, len(v.Data)) }

// Append adds a value of the given kind, or NULL for nil.
func (v *Vector) Append(kind Kind, value *Value) {
	if value == nil || len(v.Null) > 0 {
		v.Null = append(v.Null, make([]bool, v.Len()-len(v.Null))...)
		v.Null = append(v.Null, value == nil)
	}
	if value == nil {
		value = &Value{}
	}
	if kind.IsInt() {
		v.Ints = append(v.Ints, value.Int)
	} else {
		v.Data = append(v.Data, value.Bytes...)
		v.EndValue()
	}
}

// Pick returns a new vector with the values of these rows.
func (v *Vector) Pick(kind Kind, rows []int) *Vector {
	picked := new(Vector)
	for _, row := range rows {
		if v.IsNull(row) {
			picked.Append(kind, nil)
		} else {
			picked.Append(kind, new(v.Value(row)))
		}
	}
	return picked
}

// InsertNulls expands dense values, in place, to one entry for each definition level. Rows whose level is below
// maxDefLevel become NULL.
func (v *Vector) InsertNulls(kind Kind, levels []int16, maxDefLevel int16) {
	next := v.Len() - 1
	v.Null = Resize(v.Null, len(levels))
	if kind.IsInt() {
		v.Ints = Resize(v.Ints, len(levels))
	} else {
		v.Ends = Resize(v.Ends, len(levels))
	}
	for row := len(levels) - 1; row >= 0; row-- {
		v.Null[row] = levels[row] < maxDefLevel
		switch {
		case kind.IsInt() && v.Null[row]:
			v.Ints[row] = 0
		case kind.IsInt():
			v.Ints[row] = v.Ints[next]
		case next < 0:
			v.Ends[row] = 0
		default:
			v.Ends[row] = v.Ends[next]
		}
		if !v.Null[row] {
			next--
		}
	}
}

// Resize returns the slice with the given length, growing it if needed. Added elements are not zeroed.
func Resize[T any](slice []T, length int) []T {
	return slices.Grow(slice, max(0, length-len(slice)))[:length]
}

// BoolAsInt returns 1 for true and 0 for false.
func BoolAsInt(truth bool) int64 {
	if truth {
		return 1
	}
	return 0
}
