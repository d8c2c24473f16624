//go:build !linux

package rank

// slab is a block of record memory.
type slab struct{ words []uint64 }

func newSlab(words int) (slab, error) { return slab{words: make([]uint64, words)}, nil }

func (slab) free() error { return nil }
