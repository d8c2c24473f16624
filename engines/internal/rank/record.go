package rank

import (
	"math/bits"
	"unsafe"
)

// Row is a row's number, with flags in its top bits. It breaks the ties that nothing else does.
type Row uint64

const (
	// NullKey marks a row with a NULL in its key. It equals only rows that have the mark too.
	NullKey Row = 1 << 63
	// NoOrder marks a row whose order value is missing. Its order must be zero.
	NoOrder Row = 1 << 62
	// tied marks a survivor whose order another row shares.
	tied Row = 1 << 61
	// packed marks a row whose key went through packUUID. It too equals only rows with the mark.
	packed Row = 1 << 60
	// EmptyKey marks a row whose key is all empty text.
	EmptyKey Row = 1 << 59
	// undecided marks a survivor that may have been written before one of its losers.
	undecided Row = 1 << 58

	// MissingKey is the marks of the rows that the guard for NULL keys counts.
	MissingKey = NullKey | EmptyKey
)

// Number is the row's number without its flags.
func (r Row) Number() int64 { return int64(r & (undecided - 1)) }

// A record is three words, and for some layouts a tail of whole words after them:
//
//	key     the key itself; or, if wide, half of its hash and its length in bytes
//	order   the order, greater being better; or, if wide, its length in bytes
//	row     a Row
//	tail    the wide key's bytes, then the wide order's, each padded with zeros; then the tie-break
const (
	keyWord = iota
	orderWord
	rowWord
	headWords
)

// Layout says what a table's records hold.
type Layout struct {
	// WideKey means that keys are bytes of any length. Otherwise they are 64-bit values.
	WideKey bool
	// WideOrder means that orders are bytes. It needs WideKey.
	WideOrder bool
	// Ordered means that there is an order, so that ties are worth counting.
	Ordered bool
	// TieBreak means that rows of equal order are told apart by one more value, before their numbers.
	TieBreak bool
	// FirstWins gives a tie to the row with the lowest tie-break and number, instead of the highest.
	FirstWins bool
}

func wordsFor(bytes uint64) int { return int((bytes + 7) / 8) }

func keyLength(key uint64) uint64 { return uint64(uint32(key)) }

// size is the number of words in the record that starts the slice.
func (l Layout) size(record []uint64) int {
	return headWords + l.tailSize(record[keyWord], record[orderWord])
}

func (l Layout) tailSize(key, order uint64) (words int) {
	if l.WideKey {
		words += wordsFor(keyLength(key))
	}
	if l.WideOrder {
		words += wordsFor(order)
	}
	if l.TieBreak {
		words++
	}
	return words
}

func (l Layout) hasTail() bool { return l.WideKey || l.TieBreak }

func asBytes(words []uint64) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(words))), 8*len(words))
}

// Each use of a key's hash has a seed of its own, because the keys that one use puts together
// must be spread out again by the next.
const (
	shareSeed  = 0x2545f4914f6cdd1d
	bucketSeed = 0x8bb84b93962eacc9
	passSeed   = 0x4b33a62ed433d4a3
	slotSeed   = 0x1d8e4e27c47d124f
)

func mix(value, seed uint64) uint64 {
	high, low := bits.Mul64(value^seed, 0x9e3779b97f4a7c15)
	return (high ^ low) * 0xd6e8feb86659fd93
}

// scale maps a hash evenly onto [0, n).
func scale(hash uint64, n int) int {
	high, _ := bits.Mul64(hash, uint64(n))
	return int(high)
}
