package pqfile

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/apache/arrow-go/v18/parquet/compress"
)

var errPageSize = errors.New("a page does not have the size that its header gives")

// decompress decompresses stored into body, and fails unless the result has exactly the length of body.
func decompress(codec compress.Compression, body, stored []byte) error {
	if len(body) == 0 {
		return nil // Some writers store nothing for no values, which is not valid in any codec.
	}
	if codec == compress.Codecs.Lz4 {
		// Hadoop frames the blocks. Early versions of parquet-cpp wrote one bare block under the same name.
		if decompressHadoopLZ4(body, stored) == nil {
			return nil
		}
		codec = compress.Codecs.Lz4Raw
	}
	decoder, err := compress.GetCodec(codec)
	if err != nil {
		return err
	}
	decoded, err := compress.Decode(decoder, body[:len(body):len(body)], stored)
	if err != nil {
		return fmt.Errorf("decompressing a page: %w", err)
	} else if len(decoded) != len(body) {
		return errPageSize
	}
	if &decoded[0] != &body[0] {
		copy(body, decoded)
	}
	return nil
}

// decompressHadoopLZ4 decodes Hadoop's LZ4 framing. Each frame is its decompressed length followed by blocks,
// and each block starts with its compressed length.
func decompressHadoopLZ4(body, stored []byte) error {
	decoder, err := compress.GetCodec(compress.Codecs.Lz4Raw)
	if err != nil {
		return err
	}
	for frame := body[:0]; len(stored) >= 4; {
		length := int64(binary.BigEndian.Uint32(stored))
		stored = stored[4:]
		switch {
		case len(frame) == 0 && length <= int64(len(body)):
			frame, body = body[:length:length], body[length:]
		case len(frame) > 0 && length <= int64(len(stored)):
			decoded, err := compress.Decode(decoder, frame, stored[:length])
			if err != nil {
				return err
			}
			frame, stored = frame[len(decoded):], stored[length:]
		default:
			return errPageSize
		}
		if len(frame)+len(body)+len(stored) == 0 {
			return nil
		}
	}
	return errPageSize
}

// canStream reports whether decompressTo supports the codec.
func canStream(codec compress.Compression) bool {
	return codec != compress.Codecs.Lz4 && codec != compress.Codecs.Lz4Raw
}

// decompressTo appends size decompressed bytes to a file, without holding them all in memory.
func decompressTo(out *os.File, codec compress.Compression, stored io.Reader, size int64) error {
	if size == 0 {
		return nil
	} else if codec == compress.Codecs.Snappy {
		return decompressSnappyTo(out, bufio.NewReaderSize(stored, readBuffer), size)
	}
	decoder, err := compress.GetCodec(codec)
	if err != nil {
		return err
	}
	decoded := decoder.(compress.StreamingCodec).NewReader(stored)
	defer decoded.Close()
	written, err := io.Copy(scratchWriter{out}, io.LimitReader(decoded, size+1))
	if err == nil && written != size {
		return errPageSize
	}
	return err
}
