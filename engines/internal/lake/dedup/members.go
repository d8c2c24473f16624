package dedup

import (
	"cmp"
	"context"
	"encoding/binary"
	"sync"

	"github.com/onerow/onerow/engines/internal/lake"
	"github.com/onerow/onerow/engines/internal/rank"
)

// member is a rank.Member in one word: its row's number in the run, its group and its role.
type member uint64

const (
	roleBits = 2
	rowShift = roleBits + rank.GroupBits
	// maxRows is how many rows a run can number, those that other writers add during it included.
	maxRows = 1<<(64-rowShift) - 1
)

func (m member) row() int64        { return int64(m >> rowShift) }
func (m member) group() rank.Group { return rank.Group(m >> roleBits & (1<<rank.GroupBits - 1)) }
func (m member) role() rank.Role   { return rank.Role(m & (1<<roleBits - 1)) }
func (m member) isRow() bool       { return m.role() != rank.WinningTombstone }

// memberList holds the members that a ranking found, eight bytes each and in no order. It says which other rows
// depend on a row, so that a change by another writer invalidates only the keys that it touches.
type memberList struct {
	// Chunks are the names of scratch files. Tail holds the members that did not fill one.
	Chunks []string
	Tail   []byte
}

const bytesPerChunk = 8 << 20

// memberWriter builds a memberList. It is safe for concurrent use.
type memberWriter struct {
	scratch lake.Scratch

	mutex sync.Mutex
	list  memberList
	err   error
}

// add appends members, with the numbers that renumber gives their rows.
func (w *memberWriter) add(ctx context.Context, members []rank.Member, renumber func(row int64) int64) {
	var full []byte
	w.mutex.Lock()
	for _, each := range members {
		word := uint64(each.Group)<<roleBits | uint64(each.Role)
		if each.Role != rank.WinningTombstone {
			word |= uint64(renumber(each.Row.Number())) << rowShift
		}
		w.list.Tail = binary.LittleEndian.AppendUint64(w.list.Tail, word)
	}
	if len(w.list.Tail) >= bytesPerChunk {
		full, w.list.Tail = w.list.Tail, make([]byte, 0, len(w.list.Tail)+bytesPerChunk/64)
	}
	w.mutex.Unlock()
	w.save(ctx, full)
}

func (w *memberWriter) save(ctx context.Context, chunk []byte) {
	if len(chunk) == 0 {
		return
	}
	name := "members-" + lake.NewToken()
	err := w.scratch.Write(ctx, name, chunk)
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.list.Chunks, w.err = append(w.list.Chunks, name), cmp.Or(w.err, err)
}

// memberIndex holds the current members of each group. Ranking some groups again adds a layer, which takes their
// place in all earlier ones.
type memberIndex struct {
	step   *lake.Step
	layers []memberLayer
	// cached holds the chunks that fit in the memory budget, because each conflict reads all of them.
	cached map[string][]byte
}

type memberLayer struct {
	memberList
	replaced bitSet
}

func newMemberIndex(step *lake.Step, scanned memberList) *memberIndex {
	return &memberIndex{step: step, layers: []memberLayer{{scanned, newGroupSet()}}, cached: map[string][]byte{}}
}

// replace drops the members of the groups, and adds others in their place.
func (x *memberIndex) replace(groups bitSet, with memberList) {
	for _, layer := range x.layers {
		layer.replaced.addAll(groups)
	}
	if len(with.Chunks)+len(with.Tail) > 0 {
		x.layers = append(x.layers, memberLayer{with, newGroupSet()})
	}
}

// each visits the current members for which wanted is true. It may visit a loser twice.
func (x *memberIndex) each(ctx context.Context, wanted func(member) bool, visit func(member)) error {
	for _, layer := range x.layers {
		visitAll := func(data []byte) {
			for ; len(data) >= 8; data = data[8:] {
				if next := member(binary.LittleEndian.Uint64(data)); wanted(next) && !layer.replaced.has(int64(next.group())) {
					visit(next)
				}
			}
		}
		for _, name := range layer.Chunks {
			data, err := x.load(ctx, name)
			if err != nil {
				return err
			}
			visitAll(data)
		}
		visitAll(layer.Tail)
	}
	return ctx.Err()
}

func (x *memberIndex) load(ctx context.Context, name string) ([]byte, error) {
	if data, isCached := x.cached[name]; isCached {
		return data, nil
	}
	data, err := x.step.Scratch.Read(ctx, name)
	memory := x.step.Resources.Memory
	if err == nil && int64(len(x.cached)+1)*bytesPerChunk <= memory.Limit()/4 && memory.TryAcquire(int64(len(data))) {
		x.cached[name] = data
	}
	return data, err
}

func (x *memberIndex) close() {
	for _, data := range x.cached {
		x.step.Resources.Memory.Release(int64(len(data)))
	}
}

// bitSet is a set of small numbers.
type bitSet []uint64

func newBitSet(size int64) bitSet { return make(bitSet, size/64+1) }
func newGroupSet() bitSet         { return newBitSet(1 << rank.GroupBits) }

func (s bitSet) add(n int64)      { s[uint64(n)/64] |= 1 << (uint64(n) % 64) }
func (s bitSet) has(n int64) bool { return s[uint64(n)/64]>>(uint64(n)%64)&1 == 1 }

func (s bitSet) addAll(other bitSet) {
	for i, word := range other {
		s[i] |= word
	}
}
