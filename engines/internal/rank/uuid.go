package rank

import "encoding/binary"

// packUUID compresses a UUID in text form, the most common long key, from 40 bytes in a record to 16. It accepts
// only the lower-case form with dashes, so two different keys never get the same result.
func packUUID(into *[2]uint64, key []byte) bool {
	if len(key) != 36 || key[8] != '-' || key[13] != '-' || key[18] != '-' || key[23] != '-' {
		return false
	}
	load := binary.LittleEndian
	a, isA := hexDigits(load.Uint64(key))
	b, isB := hexDigits(uint64(load.Uint32(key[9:]))<<32 | uint64(load.Uint32(key[14:])))
	c, isC := hexDigits(uint64(load.Uint32(key[19:]))<<32 | uint64(load.Uint32(key[24:])))
	d, isD := hexDigits(load.Uint64(key[28:]))
	into[0], into[1] = a<<4|b, c<<4|d
	return isA && isB && isC && isD
}

// hexDigits decodes eight hexadecimal characters at once. It validates them by encoding the values again and
// comparing the result with the input.
func hexDigits(text uint64) (values uint64, areDigits bool) {
	const each = 0x0101010101010101
	values = (text&(15*each) + 9*(text>>6&each)) & (15 * each)
	isLetter := (values + 6*each) >> 4 & each
	return values, text == values+'0'*each+('a'-'0'-10)*isLetter
}
