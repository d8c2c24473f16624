package rank

import (
	"math/bits"
	"unsafe"
)

// Row is a row's number, with flags in its top bits. The number is the final tie-break.
type Row uint64

const (
	// NullKey marks a row with a NULL in its key. Its key can only equal that of another row with this flag.
	NullKey Row = 1 << 63
	// NoOrder marks a row whose order value is missing. Its order must be zero.
	NoOrder Row = 1 << 62
	// tied marks a survivor that has the same order value as another row of its key.
	tied Row = 1 << 61
	// packedUUID marks a row whose key was compressed by packUUID. Its key can only equal that of another row with
	// this flag.
	packedUUID Row = 1 << 60
	// EmptyKey marks a row whose key is all empty text.
	EmptyKey Row = 1 << 59
	// undecided marks a survivor that may have been written before one of its losers.
	undecided Row = 1 << 58

	// Marker marks a delete marker. If it wins, every row of its key is a loser, and so is the marker.
	Marker Row = 1 << 57

	// Tombstone stands in for the number of a marker that an earlier run removed. It wins like a marker that was
	// written before all other rows, but it is never counted, and never a loser.
	Tombstone = Marker | (MaxNumber + 1)
	// MaxNumber is the highest number that a row can have.
	MaxNumber Row = Marker - 2

	// MissingKey combines the flags of the rows that the guard for NULL keys counts.
	MissingKey = NullKey | EmptyKey
)

// Number is the row's number without its flags.
func (r Row) Number() int64 { return int64(r & (Marker - 1)) }

func (r Row) isTombstone() bool { return r&Tombstone == Tombstone }

// count is the number of the table's rows that a record stands for.
func (r Row) count() int64 {
	if r.isTombstone() {
		return 0
	}
	return 1
}

// age orders rows by their numbers, with tombstones first.
func (r Row) age() int64 { return (r + 1).Number() }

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

// Layout describes the records of one Ranker.
type Layout struct {
	// WideKey means that keys are bytes of any length. Otherwise they are 64-bit values.
	WideKey bool
	// WideOrder means that order values are bytes of any length. It requires WideKey.
	WideOrder bool
	// Ordered means that the rule has order columns, so ties are counted.
	Ordered bool
	// TieBreak means that records hold one more value, which is compared after the order and before the row
	// number.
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

// Each use of a key's hash has its own seed, because the keys that one level groups together must be distributed
// evenly by the next.
const (
	shuffleSeed = 0x2545f4914f6cdd1d
	bucketSeed  = 0x8bb84b93962eacc9
	passSeed    = 0x4b33a62ed433d4a3
	slotSeed    = 0x1d8e4e27c47d124f
	groupSeed   = 0x6c62272e07bb0142
	indexSeed   = 0xa0761d6478bd642f
	filterSeed  = 0xe7037ed1a0b428db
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
