package rank

import (
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/zeebo/xxh3"
)

// entriesPerRead is how much of a directory is read at once. Reading a page costs about as much as reading one entry.
const entriesPerRead = 128

var errDamagedIndex = errors.New("the index is damaged")

// Probes are the hashes of some keys, to look up in indexes.
type Probes struct {
	ranker *Ranker
	hashes []uint64
}

// Probes returns the keys that have been added so far. No Writer may be in use during the call.
func (r *Ranker) Probes() (Probes, error) {
	probes, reader := Probes{ranker: r}, new(chunkReader)
	for bucket := range r.buckets {
		err := r.eachChunk(bucket, reader, func(words []uint64) error {
			for ; len(words) > 0; words = words[r.layout.size(words):] {
				probes.hashes = append(probes.hashes, r.indexHash(words[keyWord]))
			}
			return nil
		})
		if err != nil {
			return Probes{}, err
		}
	}
	slices.Sort(probes.hashes)
	probes.hashes = slices.Compact(probes.hashes)
	return probes, nil
}

// Record is a row as an index holds it. Its layout has no TieBreak.
type Record []uint64

// Number is the number that the row was indexed with.
func (r Record) Number() int64 { return Row(r[rowWord]).Number() }

// Index reads what WriteIndex wrote.
type Index struct {
	Note []byte

	file        io.ReaderAt
	identity    uint64
	buckets     int
	directoryAt int64
}

// OpenIndex reads an index's footer.
func OpenIndex(file io.ReaderAt, size int64, identity uint64) (*Index, error) {
	var footer [footerBytes]byte
	if _, err := file.ReadAt(footer[:], size-footerBytes); err != nil {
		return nil, err
	}
	buckets, noteBytes := binary.LittleEndian.Uint64(footer[:]), binary.LittleEndian.Uint64(footer[8:])
	if noteBytes > uint64(size-footerBytes) {
		return nil, errDamagedIndex
	}
	tail := make([]byte, noteBytes+footerBytes-8)
	noteAt := size - footerBytes - int64(noteBytes)
	if _, err := file.ReadAt(tail, noteAt); err != nil {
		return nil, err
	} else if xxh3.HashSeed(tail, identity) != binary.LittleEndian.Uint64(footer[16:]) {
		return nil, errDamagedIndex
	}
	return &Index{Note: tail[:noteBytes], file: file, identity: identity, buckets: int(buckets), directoryAt: noteAt - int64(buckets)*entryBytes}, nil
}

// Find returns every record that has one of the keys, and perhaps a few others.
func (x *Index) Find(probes Probes) (found []Record, _ error) {
	layout := probes.ranker.layout
	layout.TieBreak = false
	window, windowStart := make([]byte, entriesPerRead*entryBytes), -entriesPerRead
	var words []uint64
	for hashes := probes.hashes; len(hashes) > 0; {
		bucket, count := scale(hashes[0], x.buckets), 1
		for count < len(hashes) && scale(hashes[count], x.buckets) == bucket {
			count++
		}
		wanted := hashes[:count]
		if hashes = hashes[count:]; bucket >= windowStart+entriesPerRead {
			windowStart = bucket
			if _, err := x.file.ReadAt(window[:min(entriesPerRead, x.buckets-bucket)*entryBytes], x.directoryAt+int64(bucket)*entryBytes); err != nil {
				return nil, err
			}
		}
		var err error
		if words, err = x.readBucket(words, bucket, window[(bucket-windowStart)*entryBytes:], wanted); err != nil {
			return nil, err
		}
		for rest := words; len(rest) > 0; rest = rest[layout.size(rest):] {
			if _, isWanted := slices.BinarySearch(wanted, probes.ranker.indexHash(rest[keyWord])); isWanted {
				found = append(found, slices.Clone(rest[:layout.size(rest)]))
			}
		}
	}
	return found, nil
}

// readBucket returns a bucket's records in the buffer, or none if its filter rules out all of the hashes.
func (x *Index) readBucket(buffer []uint64, bucket int, entry []byte, hashes []uint64) ([]uint64, error) {
	if entryChecksum(entry, x.identity, bucket) != binary.LittleEndian.Uint64(entry[entryChecksumAt:]) {
		return nil, errDamagedIndex
	}
	isSet := func(bit int) bool { return entry[filterAt+bit/8]>>(bit%8)&1 == 1 }
	if !slices.ContainsFunc(hashes, func(hash uint64) bool {
		bits := filterBitsOf(hash)
		return isSet(bits[0]) && isSet(bits[1]) && isSet(bits[2])
	}) {
		return buffer[:0], nil
	}
	length := int(binary.LittleEndian.Uint32(entry[entryLengthAt:]))
	words := slices.Grow(buffer[:0], length)[:length]
	if _, err := x.file.ReadAt(asBytes(words), int64(binary.LittleEndian.Uint64(entry[entryOffsetAt:]))); err != nil {
		return nil, err
	} else if xxh3.HashSeed(asBytes(words), x.identity) != binary.LittleEndian.Uint64(entry[recordsChecksumAt:]) {
		return nil, errDamagedIndex
	}
	return words, nil
}

// AddRecord adds a row from an index, with firstRow added to its number. The sequence is its place in the order of
// writing, or zero if the row's number says that.
func (w *Writer) AddRecord(from Record, firstRow int64, sequence uint64) error {
	layout, size := w.ranker.layout, len(from)
	if layout.TieBreak {
		size++
	}
	record, err := w.reserve(w.bucketOf(from[keyWord]), size)
	if err != nil {
		return err
	}
	record[size-1] = sequence // Without TieBreak, the copy overwrites it.
	copy(record, from)
	if record[rowWord] += uint64(firstRow); !layout.Ordered {
		record[orderWord] = sequence
	}
	return nil
}
