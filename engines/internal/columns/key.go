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

// AppendKey spells a row's values as bytes. Among rows that agree on hasNull, which must be what
// HasNull says, two have the same bytes exactly when their values are equal or both NULL.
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

// AppendFullKey is AppendKey for a caller that keeps no flag for NULLs beside the bytes.
func AppendFullKey(to []byte, vectors []*Vector, row int) []byte {
	hasNull := HasNull(vectors, row)
	return AppendKey(append(to, byte(BoolAsInt(hasNull))), vectors, row, hasNull)
}

// AppendOrder spells a value as bytes that sort as it does, or the other way round. NULL and NaN
// come first both ways. More values may follow, to break ties.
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
		// Two zeros end the value, so a zero within it is followed by something greater.
		for _, next := range value.Bytes {
			if to = append(to, next); next == 0 {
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
