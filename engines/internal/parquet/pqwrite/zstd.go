package pqwrite

import (
	"encoding/binary"
	"sync"

	"github.com/klauspost/compress/huff0"
	"github.com/klauspost/compress/zstd"
)

const (
	sampleBytes = 64 << 10
	// pagesPerSample is how often the choice is made again within a column chunk.
	pagesPerSample = 16
	// A faster method is chosen if its sample is at most this many percent larger.
	tolerancePercent = 8
)

// zstdMethod appends one zstd frame to a buffer.
type zstdMethod func(to, page []byte) []byte

var (
	defaultZstd = zstdAt(zstd.SpeedDefault)
	// fasterZstd is in order of speed. Huffman coding alone is about nine times as fast as the default.
	fasterZstd = []zstdMethod{appendHuffmanFrame, zstdAt(zstd.SpeedFastest)}
)

func zstdAt(level zstd.EncoderLevel) zstdMethod {
	encoders := sync.Pool{New: func() any {
		// The options are valid. Pages have their own checksums.
		encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(level), zstd.WithEncoderConcurrency(1), zstd.WithZeroFrames(true),
			zstd.WithAllLitEntropyCompression(true), zstd.WithEncoderCRC(false))
		return encoder
	}}
	return func(to, page []byte) []byte {
		encoder := encoders.Get().(*zstd.Encoder)
		defer encoders.Put(encoder)
		return encoder.EncodeAll(page, to)
	}
}

// zstdChooser compresses the pages of a column chunk by the fastest method that does about as well as the default.
// Most of zstd's time goes into looking for repeats, which ids, hashes and measurements do not have.
type zstdChooser struct {
	method    zstdMethod
	pagesLeft int
}

func (c *zstdChooser) compress(to, page []byte) []byte {
	if c.pagesLeft <= 0 && len(page) >= 2*sampleBytes {
		c.method, c.pagesLeft = chooseZstd(to, page[len(page)/2:][:sampleBytes]), pagesPerSample
	}
	if c.pagesLeft--; c.method == nil {
		return defaultZstd(to, page)
	}
	return c.method(to, page)
}

func chooseZstd(scratch, sample []byte) zstdMethod {
	acceptable := len(defaultZstd(scratch, sample)) * (100 + tolerancePercent) / 100
	for _, method := range fasterZstd {
		if len(method(scratch, sample)) <= acceptable {
			return method
		}
	}
	return defaultZstd
}

var huffmanTables = sync.Pool{New: func() any { return &huff0.Scratch{Reuse: huff0.ReusePolicyNone, WantLogLess: 6} }}

// appendHuffmanFrame writes a frame whose blocks have only literals, and no matches. RFC 8878 has the format, and the
// zstd library has no level that does so little.
func appendHuffmanFrame(to, page []byte) []byte {
	const (
		magic, hasFourByteSize, windowOfOneBlock = 0xFD2FB528, 2 << 6, 7 << 3
		maxBlock, minHuffmanBlock                = 128 << 10, 1 << 10
		rawBlock, compressedBlock                = 0, 2
		// The header of compressed literals in four streams has 5 bytes, with 18 bits for each size.
		fourStreams, literalsHeaderBytes, noSequences = 2 | 3<<2, 5, 0
	)
	tables := huffmanTables.Get().(*huff0.Scratch)
	defer huffmanTables.Put(tables)
	to = append(binary.LittleEndian.AppendUint32(to, magic), hasFourByteSize, windowOfOneBlock)
	to = binary.LittleEndian.AppendUint32(to, uint32(len(page)))
	appendBlockHeader := func(blockType, size int) {
		header := blockType<<1 | size<<3
		if len(page) == 0 {
			header |= 1 // The last block.
		}
		to = append(to, byte(header), byte(header>>8), byte(header>>16))
	}
	for isFirst := true; isFirst || len(page) > 0; isFirst = false {
		block := page[:min(len(page), maxBlock)]
		page = page[len(block):]
		var literals []byte
		if len(block) >= minHuffmanBlock {
			literals, _, _ = huff0.Compress4X(block, tables) // It returns none for a block that it cannot shrink.
		}
		if size := literalsHeaderBytes + len(literals) + 1; len(literals) > 0 && size < len(block) {
			appendBlockHeader(compressedBlock, size)
			to = binary.LittleEndian.AppendUint64(to, fourStreams|uint64(len(block))<<4|uint64(len(literals))<<22)
			to = append(append(to[:len(to)-8+literalsHeaderBytes], literals...), noSequences)
		} else {
			appendBlockHeader(rawBlock, len(block))
			to = append(to, block...)
		}
	}
	return to
}
