//go:build amd64 || arm64

package rank

// prefetch asks the processor for the cache line that lies some bytes past a word. It never
// faults, so that place may be outside the word's slab.
//
//go:noescape
func prefetch(word *uint64, bytesPast int)
