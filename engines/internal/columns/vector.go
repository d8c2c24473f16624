package columns

import "slices"

// Vector is one column's values for a batch of rows. A NULL has a zero or empty value.
type Vector struct {
	Ints []int64
	// Null is empty when no value is NULL.
	Null []bool

	// Unreadable lists the rows from which no value could be made. They read as NULL, and it is
	// for the caller to fail if one of them counts.
	Unreadable []Unreadable

	// Value i is data[ends[i-1]:ends[i]].
	Data []byte
	Ends []int
}

// Unreadable is a row whose value could not be made, and the reason.
type Unreadable struct {
	Row int32
	Why error
}

// Len is the number of values.
func (v *Vector) Len() int { return len(v.Ints) + len(v.Ends) }

// IsNull reports whether a value is NULL.
func (v *Vector) IsNull(i int) bool { return len(v.Null) > 0 && v.Null[i] }

// Bytes returns a value that is held as bytes. It is valid until the next batch.
func (v *Vector) Bytes(i int) []byte {
	if i == 0 {
		return v.Data[:v.Ends[0]]
	}
	return v.Data[v.Ends[i-1]:v.Ends[i]]
}

// Value returns a value, however it is held.
func (v *Vector) Value(i int) Value {
	if len(v.Ints) > 0 {
		return Value{Int: v.Ints[i]}
	}
	return Value{Bytes: v.Bytes(i)}
}

func (v *Vector) Reset() {
	v.Ints, v.Null, v.Data, v.Ends = v.Ints[:0], v.Null[:0], v.Data[:0], v.Ends[:0]
}

// End closes the value whose bytes were appended to data.
func (v *Vector) End() { v.Ends = append(v.Ends, len(v.Data)) }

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
		v.End()
	}
}

// Spread moves values that were read side by side to the rows whose definition level is full.
func (v *Vector) Spread(kind Kind, levels []int16, full int16) {
	next := v.Len() - 1
	v.Null = Resize(v.Null, len(levels))
	if kind.IsInt() {
		v.Ints = Resize(v.Ints, len(levels))
	} else {
		v.Ends = Resize(v.Ends, len(levels))
	}
	for row := len(levels) - 1; row >= 0; row-- {
		v.Null[row] = levels[row] < full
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

// Resize keeps the slice's first elements. Any further ones hold what was there before.
func Resize[T any](slice []T, length int) []T {
	return slices.Grow(slice, max(0, length-len(slice)))[:length]
}

func BoolAsInt(truth bool) int64 {
	if truth {
		return 1
	}
	return 0
}
