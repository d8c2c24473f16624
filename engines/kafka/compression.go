package kafka

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/klauspost/compress/zstd"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/onerow/onerow/engines"
)

func (c *Cluster) setCompression(config Config) (err error) {
	defaultCodec := "snappy"
	if strings.Contains(strings.Join(config.Brokers, ","), ".servicebus.") {
		defaultCodec = "none" // Event Hubs takes only gzip, and not on every tier.
	}
	name := strings.ToLower(cmp.Or(config.Compression, defaultCodec))
	codec, known := map[string]kgo.CompressionCodec{
		"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(),
		"lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
	}[name]
	if !known {
		return engines.Invalid.Errorf("compression must be none, gzip, snappy, lz4 or zstd.")
	}
	if c.compressor, err = kgo.DefaultCompressor(codec); c.compressor != nil && config.Compression == "" {
		c.compressor = zstdFallback{c.compressor}
	}
	return err
}

// zstdFallback switches to zstd for a large event that the primary codec does not shrink enough. The
// event may have fitted into the source topic only because its producer used zstd.
type zstdFallback struct{ primary kgo.Compressor }

func (e zstdFallback) Compress(buffer *bytes.Buffer, data []byte, flags ...kgo.CompressFlag) ([]byte, kgo.CompressionCodecType) {
	compressed, codec := e.primary.Compress(buffer, data, flags...)
	if len(data) <= defaultMaxMessageBytes || len(compressed) <= defaultMaxMessageBytes/2 || slices.Contains(flags, kgo.CompressDisableZstd) {
		return compressed, codec
	}
	return zstd.EncodeTo(nil, data), kgo.CodecZstd // The client's own encoder looks back only 64 KiB.
}
