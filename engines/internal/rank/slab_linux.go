package rank

import (
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"
)

// slab is a block of memory for records. Large slabs are mapped outside the Go heap, where they can use huge
// pages, which avoids most page faults, and are returned to the operating system as soon as a run ends.
type slab struct {
	words  []uint64
	mapped []byte
}

func newSlab(words int) (slab, error) {
	if 8*words < hugePage {
		return slab{words: make([]uint64, words)}, nil
	}
	mapped, err := unix.Mmap(-1, 0, 8*words, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return slab{}, fmt.Errorf("no memory for keys (lower --memory-limit to use the disk): %w", err)
	}
	_ = unix.Madvise(mapped, unix.MADV_HUGEPAGE) // This is only a hint: small pages work too.
	return slab{words: unsafe.Slice((*uint64)(unsafe.Pointer(&mapped[0])), words), mapped: mapped}, nil
}

func (s slab) free() error {
	if s.mapped == nil {
		return nil
	}
	return unix.Munmap(s.mapped)
}
