package pqfile

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"os"
)

// decompressSnappyTo decodes Snappy's block format to a file. The Snappy libraries can only decode it in memory.
func decompressSnappyTo(out *os.File, in *bufio.Reader, size int64) error {
	if declared, err := binary.ReadUvarint(in); err != nil {
		return err
	} else if declared != uint64(size) {
		return errPageSize
	}
	window := snappyWindow{out: out, recent: make([]byte, 0, 2*readBuffer)}
	var err error
	if window.start, err = out.Seek(0, io.SeekCurrent); err != nil {
		return scratchError(err)
	}
	for done := int64(0); done < size; {
		length, distance, err := readSnappyElement(in)
		switch {
		case err != nil:
			return err
		case length > size-done || distance > done:
			return errPageSize
		case distance == 0:
			err = window.appendLiteral(in, length)
		default:
			err = window.appendCopy(int(length), distance)
		}
		if err != nil {
			return err
		}
		done += length
	}
	return window.flush(0)
}

// readSnappyElement returns the distance 0 for a literal, whose bytes follow.
func readSnappyElement(in *bufio.Reader) (length, distance int64, err error) {
	tag, err := in.ReadByte()
	number := func(bytes int) (value int64) {
		for i := 0; i < bytes && err == nil; i++ {
			var next byte
			next, err = in.ReadByte()
			value |= int64(next) << (8 * i)
		}
		return value
	}
	length = int64(tag>>2) + 1
	switch tag & 3 {
	case 0:
		if length > 60 {
			length = number(int(length)-60) + 1
		}
		return length, 0, err
	case 1:
		length, distance = int64(tag>>2&7)+4, int64(tag>>5)<<8|number(1)
	case 2:
		distance = number(2)
	default:
		distance = number(4)
	}
	if err == nil && distance == 0 {
		err = errors.New("a page is not valid Snappy")
	}
	return length, distance, err
}

// snappyWindow buffers the most recent output, which is what nearly all of Snappy's back-references point to.
type snappyWindow struct {
	out *os.File
	// start is the file offset of the first byte of recent.
	start  int64
	recent []byte
}

func (w *snappyWindow) flush(keep int) error {
	written, err := scratchWriter{w.out}.Write(w.recent[:len(w.recent)-keep])
	w.start, w.recent = w.start+int64(written), append(w.recent[:0], w.recent[written:]...)
	return err
}

// grow adds room for up to readBuffer bytes, and returns it.
func (w *snappyWindow) grow(length int) (_ []byte, err error) {
	if len(w.recent)+length > cap(w.recent) {
		if err := w.flush(readBuffer / 4); err != nil {
			return nil, err
		}
	}
	w.recent = w.recent[:len(w.recent)+length]
	return w.recent[len(w.recent)-length:], nil
}

func (w *snappyWindow) appendLiteral(in io.Reader, length int64) error {
	for ; length > 0; length -= readBuffer {
		room, err := w.grow(int(min(length, readBuffer)))
		if err != nil {
			return err
		}
		if _, err := io.ReadFull(in, room); err != nil {
			return err
		}
	}
	return nil
}

func (w *snappyWindow) appendCopy(length int, distance int64) error {
	room, err := w.grow(length)
	if err != nil {
		return err
	}
	from := int64(len(w.recent)-length) - distance
	if from < 0 {
		flushed := min(-from, int64(length))
		if _, err := w.out.ReadAt(room[:flushed], w.start+from); err != nil {
			return scratchError(err)
		}
		room, from = room[flushed:], 0
	}
	// Byte by byte, since a copy may overlap its own output.
	for i := range room {
		room[i] = w.recent[from+int64(i)]
	}
	return nil
}
