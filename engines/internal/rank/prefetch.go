//go:build amd64 || arm64

package rank

// prefetch asks the CPU to load the cache line that is bytesPast bytes after word. It never faults, so the address
// may be outside the word's slab.
//
//go:noescape
func prefetch(word *uint64, bytesPast int)
