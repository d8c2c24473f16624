package pqwrite

import (
	"bytes"
	"encoding/hex"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/require"
)

func randomBytes(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func TestAHuffmanFrameHoldsAnyPage(t *testing.T) {
	decoder, err := zstd.NewReader(nil)
	require.NoError(t, err)
	defer decoder.Close()
	const block = 128 << 10
	text := hex.AppendEncode(nil, randomBytes(block+1))
	mixed := slices.Concat(text[:block], randomBytes(block), make([]byte, block), text[:1500])
	for _, page := range [][]byte{nil, text[:1], text[:1023], text[:1024], text[:block], text[:block+1], text, mixed} {
		decoded, err := decoder.DecodeAll(appendHuffmanFrame([]byte("before"), page)[len("before"):], nil)
		require.NoError(t, err)
		require.True(t, bytes.Equal(page, decoded), "%d bytes", len(page))
	}
}

func TestEachColumnGetsTheFastestMethodThatSuitsIt(t *testing.T) {
	text := hex.AppendEncode(nil, randomBytes(1<<18))
	require.Equal(t, appendHuffmanFrame(nil, text), new(zstdChooser).compress(nil, text))
	repeated := bytes.Repeat(text[:1000], 500)
	require.Less(t, len(new(zstdChooser).compress(nil, repeated)), 2000)
}
