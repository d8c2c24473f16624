package rank

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/onerow/onerow/engines"
)

// An index holds a Ranker's records, so that those with given keys can be found without reading the rest:
//
//	records     in buckets, by the hash of their keys
//	directory   an entry for each bucket: its checksum, where its records are, their checksum, and a Bloom filter
//	note        bytes that the writer chose
//	footer      the number of buckets, the note's length, and a checksum of those and the note
//
// All checksums are seeded with the index's identity, so one index cannot pass for another. Records are in the
// machine's byte order, because an index never leaves its machine.
const (
	entryChecksumAt, entryOffsetAt, entryLengthAt, recordsChecksumAt, filterAt = 0, 8, 16, 20, 28

	entryBytes  = 128
	filterBits  = 8 * (entryBytes - filterAt)
	footerBytes = 24

	// About one key in a hundred passes the filter of a bucket of this size in vain.
	rowsPerIndexBucket = 64
	// A partition of the records is put in order in memory.
	rowsPerIndexPartition = 8 << 10
	maxPartitionBytes     = 32 << 20
)

// ErrTooLargeToIndex means that the keys are too long, or one is too common.
var ErrTooLargeToIndex = errors.New("the keys are too large to index")

// NewIndexer returns a Ranker for about this many rows, whose records are for WriteIndex.
func NewIndexer(ctx context.Context, layout Layout, rows int64, resources engines.Resources) *Ranker {
	return newRanker(ctx, layout, resources, indexSeed, int(min(rows/rowsPerIndexPartition+1, maxBuckets)))
}

func (r *Ranker) indexHash(key uint64) uint64 { return mix(key, indexSeed) & r.hashMask }

// filterBitsOf returns the bits that a key sets in its bucket's filter.
func filterBitsOf(hash uint64) [3]int {
	bits := mix(hash, filterSeed)
	return [3]int{scale(bits, filterBits), scale(bits<<20, filterBits), scale(bits<<40, filterBits)}
}

// WriteIndex writes the records of a Ranker from NewIndexer, which has about this many rows.
func (r *Ranker) WriteIndex(out io.Writer, identity uint64, rows int64, note []byte) error {
	var (
		offset    uint64
		directory []byte
		reader    chunkReader
		buckets   = make([][]uint64, rows/rowsPerIndexBucket/int64(r.buckets)+1)
	)
	for partition := range r.buckets {
		if err := r.fillBuckets(partition, buckets, &reader); err != nil {
			return err
		}
		for _, words := range buckets {
			directory = r.appendEntry(directory, identity, offset, words)
			if _, err := out.Write(asBytes(words)); err != nil {
				return err
			}
			offset += 8 * uint64(len(words))
		}
	}
	tail := binary.LittleEndian.AppendUint64(slices.Clone(note), uint64(len(directory)/entryBytes))
	tail = binary.LittleEndian.AppendUint64(tail, uint64(len(note)))
	_, err := out.Write(binary.LittleEndian.AppendUint64(append(directory, tail...), xxh3.HashSeed(tail, identity)))
	return err
}

// fillBuckets divides one partition's records among its buckets.
func (r *Ranker) fillBuckets(partition int, buckets [][]uint64, reader *chunkReader) error {
	for i := range buckets {
		buckets[i] = buckets[i][:0]
	}
	held := 0
	return r.eachChunk(partition, reader, func(words []uint64) error {
		if held += 8 * len(words); held > maxPartitionBytes {
			return ErrTooLargeToIndex
		}
		for len(words) > 0 {
			size, bucket := r.layout.size(words), scale(r.indexHash(words[keyWord]), r.buckets*len(buckets))%len(buckets)
			buckets[bucket], words = append(buckets[bucket], words[:size]...), words[size:]
		}
		return nil
	})
}

func (r *Ranker) appendEntry(directory []byte, identity, offset uint64, words []uint64) []byte {
	var entry [entryBytes]byte
	binary.LittleEndian.PutUint64(entry[entryOffsetAt:], offset)
	binary.LittleEndian.PutUint32(entry[entryLengthAt:], uint32(len(words)))
	binary.LittleEndian.PutUint64(entry[recordsChecksumAt:], xxh3.HashSeed(asBytes(words), identity))
	for ; len(words) > 0; words = words[r.layout.size(words):] {
		for _, bit := range filterBitsOf(r.indexHash(words[keyWord])) {
			entry[filterAt+bit/8] |= 1 << (bit % 8)
		}
	}
	binary.LittleEndian.PutUint64(entry[entryChecksumAt:], entryChecksum(entry[:], identity, len(directory)/entryBytes))
	return append(directory, entry[:]...)
}

func entryChecksum(entry []byte, identity uint64, bucket int) uint64 {
	return xxh3.Hash(entry[entryOffsetAt:entryBytes]) ^ mix(uint64(bucket), identity)
}
