package columns

import "encoding/binary"

// HasNull reports whether any of the vectors is NULL in this row.
func HasNull(vectors []*Vector, row int) bool {
	for _, vector := range vectors {
		if vector.IsNull(row) {
			return true
		}
	}
	return false
}

// AppendKey encodes a row's values as bytes. hasNull must be the result of HasNull for the row. Two rows with
// the same hasNull get the same bytes exactly when each pair of values is equal or both NULL.
func AppendKey(to []byte, vectors []*Vector, row int, hasNull bool) []byte {
	for i, vector := range vectors {
		if hasNull {
			to = append(to, byte(BoolAsInt(vector.IsNull(row))))
		}
		if len(vector.Ints) > 0 {
			to = binary.LittleEndian.AppendUint64(to, uint64(vector.Ints[row]))
			continue
		}
		value := vector.Bytes(row)
		if i < len(vectors)-1 {
			to = binary.AppendUvarint(to, uint64(len(value)))
		}
		to = append(to, value...)
	}
	return to
}

// AppendFullKey is like AppendKey, but includes hasNull in the bytes, for a caller that does not store it
// separately.
func AppendFullKey(to []byte, vectors []*Vector, row int) []byte {
	hasNull := HasNull(vectors, row)
	return AppendKey(append(to, byte(BoolAsInt(hasNull))), vectors, row, hasNull)
}

// AppendOrder encodes a value as a sort key that is compared as bytes. NULL and NaN come first, whether
// ascending or descending. More sort keys can be appended to break ties.
func AppendOrder(to []byte, kind Kind, vector *Vector, row int, descending bool) []byte {
	if vector.IsNull(row) || kind.IsFloat() && vector.Ints[row] == NaN {
		return append(to, 0)
	}
	return appendSortable(append(to, 1), kind, vector.Value(row), descending)
}

func appendSortable(to []byte, kind Kind, value Value, descending bool) []byte {
	start := len(to)
	if kind.IsInt() {
		to = binary.BigEndian.AppendUint64(to, uint64(value.Int)^1<<63)
	} else {
		// Two zero bytes end the value, so a zero byte inside it is escaped as 0x00 0xff.
		for _, next := range value.Bytes {
			to = append(to, next)
			if next == 0 {
				to = append(to, 0xff)
			}
		}
		to = append(to, 0, 0)
	}
	if descending {
		for i := start; i < len(to); i++ {
			to[i] = ^to[i]
		}
	}
	return to
}
