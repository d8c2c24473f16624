package stream

import (
	"bufio"
	"bytes"
	"io"
	"os"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/streams"
)

// CheckFiles runs before any event is written. It rejects a missing input, and a file that the stream
// would both read and write, or write twice.
func CheckFiles(action streams.Action, stdin, stdout *os.File) error {
	// A failed Stat gives nil, which os.SameFile matches with nothing.
	input, _ := stdin.Stat()
	output, _ := stdout.Stat()
	dead, _ := os.Stat(action.DeadLetter)
	inputs := []os.FileInfo{input}
	for _, name := range action.Files {
		if name == streams.Stdin {
			continue
		}
		file, err := os.Stat(name)
		switch {
		case err != nil:
			return engines.Invalid.Errorf("An input cannot be read: %w. No event was written.", err)
		case file.IsDir():
			return engines.Invalid.Errorf("%s is a folder. Name the files in it, such as %[1]s/*.jsonl.", name)
		case action.To == "" && isSameRegularFile(file, output):
			return engines.Invalid.Errorf("%s is both an input and the output. Write to another file.", name)
		}
		inputs = append(inputs, file)
	}
	for _, other := range append(inputs, output) {
		if isSameRegularFile(dead, other) {
			return engines.Invalid.Errorf("The dead-letter file %s is also the stream's input or output. Name another.", action.DeadLetter)
		}
	}
	return nil
}

func isSameRegularFile(a, b os.FileInfo) bool { return os.SameFile(a, b) && a.Mode().IsRegular() }

// decompress detects gzip and zstd by their magic bytes, so it works on pipes and ignores file names.
func decompress(in io.Reader) (io.ReadCloser, error) {
	buffered := bufio.NewReaderSize(in, readSize)
	startsWith := func(magic ...byte) bool {
		// Peek one byte at a time, so as not to block on a pipe for more bytes than are needed.
		for length := 1; length <= len(magic); length++ {
			if start, _ := buffered.Peek(length); !bytes.Equal(start, magic[:length]) {
				return false
			}
		}
		return true
	}
	if _, err := buffered.Peek(1); err != nil && err != io.EOF { // A reader returns io.EOF itself.
		return nil, err
	}
	switch {
	case buffered.Buffered() == 0:
		return io.NopCloser(bytes.NewReader(nil)), nil
	case startsWith(0x1f, 0x8b):
		return gzip.NewReader(buffered)
	case startsWith(0x28, 0xb5, 0x2f, 0xfd), startsWith(0x50, 0x2a, 0x4d, 0x18): // pzstd begins with a skippable frame.
		decoder, err := zstd.NewReader(buffered)
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	}
	return io.NopCloser(buffered), nil
}
