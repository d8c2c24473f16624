package rank

import (
	"errors"
	"math"

	"github.com/zeebo/xxh3"

	"github.com/onerow/onerow/engines"
)

// Writer adds rows to a Ranker. Each goroutine needs its own.
type Writer struct {
	ranker *Ranker
	// Each bucket has a chunk that is being filled, and some that are full.
	open [][]uint64
	full [][][]uint64
	// words counts what a bucket holds outside its open chunk.
	words []int
	// minRecordWords is the number of words in the shortest record that was reserved.
	minRecordWords int
	uuid           [2]uint64

	// Chunks are allocated from slabs, which are reused after a spill.
	slabs    []slab
	nextSlab int
	free     []uint64
	// reservedBytes is how much of the shared memory budget the slabs hold.
	reservedBytes int64
	spilled       spillFile
}

// NewWriter returns a Writer for one more goroutine.
func (r *Ranker) NewWriter() *Writer {
	writer := &Writer{
		ranker: r,
		open:   make([][]uint64, r.buckets),
		full:   make([][][]uint64, r.buckets),
		words:  make([]int, r.buckets),

		minRecordWords: math.MaxInt,
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.writers = append(r.writers, writer)
	return writer
}

// AddNarrow adds rows whose keys are 64-bit values. A greater order is better.
func (w *Writer) AddNarrow(rows []Row, keys []int64, orders []uint64) error {
	seed, mask, open := w.ranker.seed, w.ranker.hashMask, w.open
	keys, orders = keys[:len(rows)], orders[:len(rows)]
	for i, row := range rows {
		key := uint64(keys[i])
		bucket := scale(mix(key, seed)&mask, len(open))
		if cap(open[bucket])-len(open[bucket]) < headWords {
			if err := w.newChunk(bucket, headWords); err != nil {
				return err
			}
		}
		at := len(open[bucket])
		open[bucket] = open[bucket][:at+headWords]
		record := (*[headWords]uint64)(open[bucket][at:])
		record[keyWord], record[orderWord], record[rowWord] = key, orders[i], uint64(row)
		prefetchNext(record[:])
	}
	return nil
}

// AddNarrowWithTieBreak is AddNarrow for a layout with TieBreak.
func (w *Writer) AddNarrowWithTieBreak(rows []Row, keys []int64, orders, tieBreaks []uint64) error {
	for i, row := range rows {
		key := uint64(keys[i])
		record, err := w.reserve(w.bucketOf(key), headWords+1)
		if err != nil {
			return err
		}
		record[keyWord], record[orderWord], record[rowWord], record[headWords] = key, orders[i], uint64(row), tieBreaks[i]
	}
	return nil
}

// AddWide adds a row whose key is bytes. Its order is wideOrder if the layout says so.
func (w *Writer) AddWide(row Row, key []byte, order uint64, wideOrder []byte) error {
	return w.AddWideWithTieBreak(row, key, order, wideOrder, 0)
}

// AddWideWithTieBreak is AddWide with a tie-break value, which is used only if the layout has TieBreak.
func (w *Writer) AddWideWithTieBreak(row Row, key []byte, order uint64, wideOrder []byte, tieBreak uint64) error {
	if len(key) > math.MaxUint32 {
		return engines.Refused.Errorf("A row's key is longer than 4 GiB. Name fewer columns as the key.")
	}
	if w.ranker.layout.WideOrder {
		order = uint64(len(wideOrder))
	}
	if packUUID(&w.uuid, key) {
		key, row = asBytes(w.uuid[:]), row|packedUUID
	}
	head := (xxh3.Hash(key)&w.ranker.hashMask)<<32 | uint64(len(key))
	keyEnd := headWords + wordsFor(uint64(len(key)))
	orderEnd := keyEnd + wordsFor(uint64(len(wideOrder)))
	record, err := w.reserve(w.bucketOf(head), headWords+w.ranker.layout.tailSize(uint64(len(key)), order))
	if err != nil {
		return err
	}
	record[len(record)-1] = tieBreak // Without TieBreak, this word is overwritten below.
	record[keyEnd-1], record[orderEnd-1] = 0, 0
	record[keyWord], record[orderWord], record[rowWord] = head, order, uint64(row)
	copy(asBytes(record[headWords:]), key)
	copy(asBytes(record[keyEnd:]), wideOrder)
	return nil
}

// bucketOf takes a record's key word. For a wide key that holds 32 bits of its hash, which is plenty.
func (w *Writer) bucketOf(key uint64) int {
	return scale(mix(key, w.ranker.seed)&w.ranker.hashMask, len(w.open))
}

// prefetchNext loads the memory for a bucket's next record into the CPU cache. There are too many buckets for the
// hardware prefetcher to track, so each write would otherwise wait for memory.
func prefetchNext(record []uint64) {
	const cacheLine = 64
	for past := min(8*len(record), 8*cacheLine); past > 0; past -= cacheLine {
		prefetch(&record[len(record)-1], past)
	}
}

func (w *Writer) reserve(bucket, words int) ([]uint64, error) {
	if cap(w.open[bucket])-len(w.open[bucket]) < words {
		if err := w.newChunk(bucket, words); err != nil {
			return nil, err
		}
	}
	at := len(w.open[bucket])
	w.open[bucket] = w.open[bucket][:at+words]
	w.minRecordWords = min(w.minRecordWords, words)
	record := w.open[bucket][at:]
	prefetchNext(record)
	return record, nil
}

// newChunk gives a bucket room for a record of the given size.
func (w *Writer) newChunk(bucket, words int) error {
	w.closeChunk(bucket)
	// Size the chunk as a multiple of this record, so that no space is wasted when all records have the same size.
	words *= max(1, w.ranker.chunkWords/words)
	for len(w.free) < words {
		if err := w.grow(words); err != nil {
			return err
		}
	}
	w.open[bucket], w.free = w.free[:0:words], w.free[words:]
	return nil
}

func (w *Writer) closeChunk(bucket int) {
	if chunk := w.open[bucket]; len(chunk) > 0 {
		w.full[bucket] = append(w.full[bucket], chunk)
		w.words[bucket] += len(chunk)
	}
	w.open[bucket] = nil
}

// grow moves on to the next slab or allocates a new one. If the memory budget is exhausted, it spills to disk and
// reuses the slabs.
func (w *Writer) grow(words int) error {
	if w.nextSlab == len(w.slabs) {
		words = slabWords(max(words, 2*w.ranker.buckets*w.ranker.chunkWords))
		granted := w.ranker.resources.Memory.TryAcquire(8 * int64(words))
		if granted {
			w.reservedBytes += 8 * int64(words)
		} else if w.holdsRecords() {
			return w.spill()
		}
		// A writer with nothing to spill gets a slab even if that exceeds the budget, because it could not
		// continue otherwise.
		fresh, err := newSlab(words)
		if err != nil {
			return err
		}
		w.slabs = append(w.slabs, fresh)
	}
	w.free = w.slabs[w.nextSlab].words
	w.nextSlab++
	return nil
}

func (w *Writer) holdsRecords() bool {
	for bucket := range w.open {
		if len(w.open[bucket])+len(w.full[bucket]) > 0 {
			return true
		}
	}
	return false
}

func (w *Writer) spill() error {
	if err := w.spilled.appendRun(w.ranker.resources.ScratchDir, len(w.open), w.eachChunk); err != nil {
		return err
	}
	for bucket := range w.open {
		w.closeChunk(bucket)
		w.full[bucket] = w.full[bucket][:0]
	}
	w.nextSlab, w.free = 0, nil
	return nil
}

func (w *Writer) eachChunk(bucket int, visit func(words []uint64) error) error {
	for _, chunk := range w.full[bucket] {
		if err := visit(chunk); err != nil {
			return err
		}
	}
	if chunk := w.open[bucket]; len(chunk) > 0 {
		return visit(chunk)
	}
	return nil
}

func (w *Writer) close() error {
	errs := []error{w.spilled.close()}
	for _, slab := range w.slabs {
		errs = append(errs, slab.free())
	}
	w.ranker.resources.Memory.Release(w.reservedBytes)
	*w = Writer{}
	return errors.Join(errs...)
}

const hugePage = 2 << 20

// slabWords rounds a large slab up to whole huge pages.
func slabWords(atLeast int) int {
	const page = hugePage / 8
	if atLeast < page/2 {
		return atLeast
	}
	return (atLeast + page - 1) / page * page
}
