package pqwrite

import (
	"encoding/binary"
	"math/bits"
)

// appendHybrid encodes numbers of the given bit width in Parquet's RLE/bit-packing hybrid. Packed numbers come in groups
// of eight, so a run can only start where a group ends.
func appendHybrid[T int16 | uint32](to []byte, numbers []T, width int) []byte {
	const group, maxPacked = 8, 63 * 8 // With more groups, the header would take two bytes.
	for len(numbers) > 0 {
		if run := runLength(numbers); run >= group {
			to = binary.LittleEndian.AppendUint32(binary.AppendUvarint(to, uint64(run)<<1), uint32(numbers[0]))
			to, numbers = to[:len(to)-4+(width+7)/8], numbers[run:]
			continue
		}
		count := group
		for count < min(len(numbers), maxPacked) && runLength(numbers[count:min(count+group, len(numbers))]) < group {
			count += group
		}
		to = append(to, byte(count/group<<1|1))
		end := len(to) + count/group*width
		count = min(count, len(numbers))
		to = appendPacked(to, numbers[:count], width)
		to, numbers = append(to, make([]byte, max(end-len(to), 0))...)[:end], numbers[count:]
	}
	return to
}

func runLength[T comparable](numbers []T) (run int) {
	for run < len(numbers) && numbers[run] == numbers[0] {
		run++
	}
	return run
}

// appendPacked packs numbers from the lowest bit up. It may append up to four bytes of zeros too many.
func appendPacked[T int16 | uint32](to []byte, numbers []T, width int) []byte {
	var pending uint64
	used := 0
	for _, number := range numbers {
		pending |= uint64(number) << (used & 31)
		if used += width; used >= 32 {
			to, pending, used = binary.LittleEndian.AppendUint32(to, uint32(pending)), pending>>32, used-32
		}
	}
	return binary.LittleEndian.AppendUint32(to, uint32(pending))
}

// appendLevels encodes definition or repetition levels as a version 1 page has them: after their length, or not at all
// if they can only be zero.
func appendLevels(to []byte, levels []int16, maxLevel int16) []byte {
	if maxLevel == 0 {
		return to
	}
	start := len(to)
	to = appendHybrid(append(to, 0, 0, 0, 0), levels, bits.Len16(uint16(maxLevel)))
	binary.LittleEndian.PutUint32(to[start:], uint32(len(to)-start-4))
	return to
}

// appendBooleans packs booleans that take a byte each.
func appendBooleans(to, booleans []byte) []byte {
	for i, truth := range booleans {
		if i%8 == 0 {
			to = append(to, 0)
		}
		to[len(to)-1] |= truth << (i % 8)
	}
	return to
}
