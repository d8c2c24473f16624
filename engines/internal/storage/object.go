package storage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/parallel"
)

const (
	// tailSize is large enough for most Parquet footers, and for most metadata files in full.
	tailSize = 64 << 10
	// A long range is read in blocks of blockSize, blockConcurrency at a time.
	blockSize        = 4 << 20
	blockConcurrency = 4
)

// object is an open file in a bucket.
type object struct {
	ctx       context.Context
	cancel    context.CancelFunc
	bucket    *bucket
	path, key string
	size      int64
	version   string
	// tail is the end of the file. It is fetched by the same request that finds the file's size.
	tail  []byte
	ahead readAhead
}

// Open implements Store.
func (b *bucket) Open(ctx context.Context, path string) (File, error) {
	key, err := b.key(path)
	if err != nil {
		return nil, err
	}
	file := &object{bucket: b, path: path, key: key}
	file.ahead = readAhead{fetch: file.fetch, memory: readAheadBudget(ctx, b.memory)}
	file.ctx, file.cancel = context.WithCancel(ctx)
	if err := file.readTail(); err != nil {
		file.cancel()
		return nil, err
	}
	return file, nil
}

func (f *object) readTail() error {
	var start int64
	err := f.bucket.request(f.ctx, func(c client) error {
		reply, err := c.get(f.ctx, f.key, -tailSize, tailSize)
		if err != nil {
			return err
		}
		defer reply.body.Close()
		if start, f.size, err = reply.parseRange(); err != nil {
			return err
		}
		f.version, f.tail = reply.version, make([]byte, min(f.size-start, tailSize))
		return reply.readInto(f.tail)
	})
	switch {
	case asResponseError(err).status == http.StatusRequestedRangeNotSatisfiable:
		return nil // Only an empty file lacks that range.
	case err == nil && start+int64(len(f.tail)) < f.size:
		return f.fetch(f.tail, f.size-int64(len(f.tail)))
	}
	return f.bucket.describeError(f.ctx, "read", f.path, err)
}

// parseRange returns the offset at which the response starts, and the file's size.
func (p rangeResponse) parseRange() (start, size int64, err error) {
	last, size := p.length-1, p.length
	if p.contentRange != "" && p.length != 0 {
		_, err = fmt.Sscanf(p.contentRange, "bytes %d-%d/%d", &start, &last, &size)
	}
	if err != nil || start < 0 || start > size {
		return 0, 0, fmt.Errorf("the store's reply has the range %q, which cannot be read", p.contentRange)
	}
	return start, size, nil
}

func (p rangeResponse) readInto(data []byte) error {
	_, err := io.ReadFull(p.body, data)
	if err == nil {
		_, _ = p.body.Read(make([]byte, 1)) // net/http only reuses a connection once the body has returned EOF.
	}
	return err
}

// rangeHeader is the Range header for a get.
func rangeHeader(offset, length int64) string {
	if offset < 0 {
		return fmt.Sprint("bytes=", offset)
	}
	return fmt.Sprintf("bytes=%d-%d", offset, offset+length-1)
}

// fetch fills data with one range request, which it retries if the response is truncated.
func (f *object) fetch(data []byte, offset int64) error {
	return f.bucket.describeError(f.ctx, "read", f.path, f.bucket.request(f.ctx, func(c client) error {
		reply, err := c.get(f.ctx, f.key, offset, int64(len(data)))
		if err != nil {
			return err
		}
		defer reply.body.Close()
		switch start, size, err := reply.parseRange(); {
		case err != nil:
			return err
		case size != f.size || reply.version != f.version:
			return errors.New("it was replaced while it was being read")
		case start != offset:
			return engines.Failed.Errorf("The store ignores the Range header for %s. Check for a proxy that drops it.", f.path)
		}
		return reply.readInto(data)
	}))
}

func (f *object) Size() int64 { return f.size }

func (f *object) tailStart() int64 { return f.size - int64(len(f.tail)) }

func (f *object) Close() error {
	f.cancel()
	f.ahead.close()
	return nil
}

func (f *object) ReadAt(into []byte, offset int64) (read int, err error) {
	if offset < 0 {
		return 0, fmt.Errorf("%s has no offset %d", f.path, offset)
	}
	for err == nil && read < len(into) {
		var more int
		more, err = f.readSome(into[read:], offset+int64(read))
		read += more
	}
	return read, err
}

// readSome reads from the tail, from a block that was read ahead, or else from the store.
func (f *object) readSome(into []byte, offset int64) (int, error) {
	if offset >= f.size {
		return 0, io.EOF
	} else if offset >= f.tailStart() {
		return copy(into, f.tail[offset-f.tailStart():]), nil
	}
	into = into[:min(int64(len(into)), f.tailStart()-offset)]
	if found := f.ahead.claim(offset, int64(len(into))); found != nil {
		<-found.done
		if found.err != nil {
			return 0, found.err
		}
		return copy(into, found.data[offset-found.offset:]), nil
	}
	blocks := slices.Collect(slices.Chunk(into, blockSize))
	err := parallel.Each(f.ctx, blockConcurrency, parallel.Indexes(len(blocks)), func(_ context.Context, i int) error {
		return f.fetch(blocks[i], offset+int64(i)*blockSize)
	})
	if err != nil {
		return 0, err
	}
	return len(into), nil
}
