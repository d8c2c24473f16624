package storage

import (
	"os"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

const bytesPerSync = 8 << 20

// syncingWriter flushes a file to the disk while it is being written, so that no core waits for all of it at the end.
// The caller must check the error of syncs, because the system reports a failed write only to the first sync.
type syncingWriter struct {
	file      *os.File
	unsynced  int
	isSyncing atomic.Bool
	syncs     errgroup.Group
}

func (w *syncingWriter) Write(data []byte) (int, error) {
	if w.unsynced += len(data); w.unsynced >= bytesPerSync && w.isSyncing.CompareAndSwap(false, true) {
		w.unsynced = 0
		w.syncs.Go(func() error {
			defer w.isSyncing.Store(false)
			return w.file.Sync()
		})
	}
	return w.file.Write(data)
}
