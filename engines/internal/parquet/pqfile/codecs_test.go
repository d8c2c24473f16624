package pqfile

import (
	"bufio"
	"bytes"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/stretchr/testify/require"
)

func TestHadoopLZ4FrameMayHoldSeveralBlocks(t *testing.T) {
	frames := "\x00\x00\x00\x05" + "\x00\x00\x00\x03\x20ab" + "\x00\x00\x00\x04\x30cde" + "\x00\x00\x00\x01" + "\x00\x00\x00\x02\x10f"
	body := make([]byte, 6)
	require.NoError(t, decompress(compress.Codecs.Lz4, body, []byte(frames)))
	require.Equal(t, "abcdef", string(body))
	require.Error(t, decompress(compress.Codecs.Lz4, body, []byte(frames[:len(frames)-1])))
}

func TestSnappyIsDecodedToDiskFromAnyDistance(t *testing.T) {
	noise := make([]byte, 3<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	// A literal of 3 MiB, a copy of its first 64 bytes, and a copy that overlaps itself.
	stored := slices.Concat([]byte("\xc8\x80\xc0\x01\xf8\xff\xff\x2f"), noise, []byte("\xff\x00\x00\x30\x00"), []byte("\x11\x01"))
	want := slices.Concat(noise, noise[:64], bytes.Repeat(noise[63:64], 8))
	out, err := os.CreateTemp(t.TempDir(), "")
	require.NoError(t, err)
	defer out.Close()
	require.NoError(t, decompressSnappyTo(out, bufio.NewReader(bytes.NewReader(stored)), int64(len(want))))
	got, err := os.ReadFile(out.Name())
	require.NoError(t, err)
	require.True(t, bytes.Equal(want, got))
}
