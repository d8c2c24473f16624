package pqfile_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/columns"
	"github.com/onerow/onerow/engines/internal/parquet/pqfile"
	"github.com/onerow/onerow/engines/internal/parquet/pqtest"
	"github.com/onerow/onerow/engines/internal/storage"
	"github.com/onerow/onerow/internal/testbed"
)

// everyType makes a table with NULLs at every level, and text that is short, repeated and long.
const everyType = `
import random
r = random.Random(1)
def some(make):
    return [None if r.random() < 0.2 else make() for _ in range(700)]
def text():
    return r.choice(["", "a", r.randbytes(r.randrange(900)).hex()])
table = pa.table({
    "flag": some(lambda: r.random() < 0.5), "small": pa.array(some(lambda: r.randrange(-9999, 9999)), pa.int32()),
    "large": some(lambda: r.getrandbits(62)), "single": pa.array(some(r.random), pa.float32()), "double": some(r.random),
    "at": pa.array(some(lambda: r.getrandbits(50)), pa.timestamp("us")), "text": some(text), "few": some(lambda: r.choice("xyz") * 300),
    "price": pa.array(some(lambda: decimal.Decimal(r.getrandbits(80)).scaleb(-3)), pa.decimal128(30, 3)),
    "nothing": pa.array([None] * 700, pa.int64()),
    "deep": some(lambda: [r.choice([None, {"n": r.choice([None, 7]), "texts": [text(), None][:r.randrange(3)]}]) for _ in range(r.randrange(3))]),
})
`

func TestEveryCodecEncodingAndPageVersionIsRead(t *testing.T) {
	for _, options := range []string{
		`compression="none", use_dictionary=False`,
		`compression="snappy", use_deprecated_int96_timestamps=True, row_group_size=300`,
		`compression="snappy", use_dictionary=False, data_page_version="2.0"`,
		`compression="zstd", dictionary_pagesize_limit=2000, data_page_size=3000, write_batch_size=50`,
		`compression="gzip", data_page_version="2.0", data_page_size=100, write_batch_size=10`,
		`compression="brotli", compression_level=1`,
		`compression="lz4", use_dictionary=False`,
		`use_dictionary=False, column_encoding={"text": "DELTA_BYTE_ARRAY", "few": "DELTA_LENGTH_BYTE_ARRAY", ` +
			`"large": "DELTA_BINARY_PACKED", "double": "BYTE_STREAM_SPLIT", "flag": "RLE"}`,
	} {
		t.Run(options, func(t *testing.T) {
			w := pqtest.NewWorkbench(t)
			w.Python(everyType + `pq.write_table(table, "f", write_page_checksum=True, ` + options + `)`)
			w.RequireMatchesPyArrow("f")
			require.NoError(t, w.Open("f").VerifyChecksums())
		})
	}
}

func TestFilesOfOtherWritersAreRead(t *testing.T) {
	names, err := filepath.Glob(filepath.Join(testbed.SharedData(t, "parquet"), "*.parquet"))
	require.NoError(t, err)
	require.NotEmpty(t, names)
	for _, name := range names {
		w := pqtest.NewWorkbench(t)
		data, err := os.ReadFile(name)
		require.NoError(t, err)
		w.WriteFile(filepath.Base(name), data)
		w.RequireMatchesPyArrow(filepath.Base(name))
	}
}

func TestFlippedBitGivesTheRightValuesOrAnErrorNamingTheFile(t *testing.T) {
	for _, options := range []string{`compression="none"`, `compression="snappy", data_page_version="2.0", use_dictionary=False`} {
		w := pqtest.NewWorkbench(t)
		w.Python(`pq.write_table(pa.table({"key": [3, None, 5] * 40, "text": [c * 300 for c in "abcdefghijkl"] * 10}), "f", ` +
			`write_page_checksum=True, store_schema=False, write_statistics=False, ` + options + `)`)
		want, sound := w.ReadWithPyArrow("f"), w.ReadFile("f")
		random, refused := rand.New(rand.NewPCG(1, 2)), 0
		for at := 0; at < len(sound); at += 1 + random.IntN(len(sound)/600+1) {
			damaged := slices.Clone(sound)
			damaged[at] ^= 1 << random.IntN(8)
			for _, memory := range []int64{1 << 30, 4 << 10} {
				got, err := w.TryReading(storage.Local{}, damaged, memory)
				where := fmt.Sprintf("%s, byte %d of %d", options, at, len(sound))
				if err != nil {
					pqtest.RequireDamaged(t, err, where)
					refused++
				} else {
					require.True(t, slices.EqualFunc(want, got, slices.Equal), where)
				}
			}
		}
		require.Greater(t, refused, 500)
	}
}

func TestChecksumsAreVerifiedWithoutDecoding(t *testing.T) {
	w := pqtest.NewWorkbench(t)
	w.Python(`pq.write_table(pa.table({"s": ["healthy"]}), "f", compression="none", write_page_checksum=True, write_statistics=False)`)
	require.NoError(t, pqfile.VerifyChecksums("tried", w.ReadFile("f")))
	err := pqfile.VerifyChecksums("tried", bytes.Replace(w.ReadFile("f"), []byte("healthy"), []byte("wealthy"), 1))
	pqtest.RequireDamaged(t, err, "")
	require.ErrorIs(t, err, pqfile.ErrChecksum)
}

func TestTruncatedFileIsDamaged(t *testing.T) {
	w := pqtest.NewWorkbench(t, pqtest.MappedField(1, "n", columns.Int))
	w.Python(`pq.write_table(pa.table({"n": range(1000)}), "f")`)
	sound := w.ReadFile("f")
	for name, damaged := range map[string][]byte{"empty": nil, "no end": sound[:len(sound)-1], "no start": sound[len(sound)/2:]} {
		_, err := w.TryReading(storage.Local{}, damaged, 1<<30)
		pqtest.RequireDamaged(t, err, name)
	}
}

func TestUnknownCodecIsNotRetried(t *testing.T) {
	w := pqtest.NewWorkbench(t, pqtest.MappedField(1, "n", columns.Int))
	w.Python(`pq.write_table(pa.table({"n": [1]}), "tried")`)
	source := w.Open("tried")
	source.Parquet.MetaData().RowGroups[0].Columns[0].MetaData.Codec = 3
	_, err := pqtest.FormatAll(t, source)
	pqtest.RequireDamaged(t, err, "")
	require.ErrorContains(t, err, "LZO")
}

// failingStore makes each file's reads fail, starting with the read of the given number.
type failingStore struct {
	storage.Local
	from int
}

type failingFile struct {
	storage.File
	left *int
}

var errReset = fmt.Errorf("connection reset: %w", io.ErrUnexpectedEOF)

func (s failingStore) Open(ctx context.Context, path string) (storage.File, error) {
	opened, err := s.Local.Open(ctx, path)
	return failingFile{opened, new(s.from)}, err
}

func (f failingFile) ReadAt(into []byte, offset int64) (int, error) {
	*f.left--
	if *f.left < 0 {
		return 0, errReset
	}
	return f.File.ReadAt(into, offset)
}

func TestFailureOfTheStoreIsNotTakenForDamage(t *testing.T) {
	for _, codec := range []string{"snappy", "zstd", "gzip"} {
		w := pqtest.NewWorkbench(t, pqtest.MappedField(1, "s", columns.Text))
		w.Python(`pq.write_table(pa.table({"s": [os.urandom(500).hex() for _ in range(60)]}), "f", compression="` + codec + `")`)
		for _, memory := range []int64{1 << 30, 4 << 10} {
			for from := 0; ; from++ {
				_, err := w.TryReading(failingStore{from: from}, w.ReadFile("f"), memory)
				if err == nil {
					require.Greater(t, from, 2)
					break
				}
				require.True(t, errors.Is(err, errReset) && engines.IsRetryable(err), "%s, read %d: %v", codec, from, err)
			}
		}
	}
}

func TestBatchesStaySmallWhateverTheValues(t *testing.T) {
	const memory = 1 << 20
	for name, table := range map[string]string{
		"hidden by a dictionary": `{"s": ["x" * 20_000] * 500}`,
		"a few among many":       `{"s": ["a"] * 200_000 + [str(i) * 10_000 for i in range(300)]}`,
		"in lists":               `{"s": [["x" * 2_000] * 5] * 500}`,
		"many columns":           `{f"c{c}": [f"{row:030}" for row in range(2000)] for c in range(100)}`,
	} {
		w := pqtest.NewWorkbench(t)
		w.Python(pqtest.DescribeInPython + `table = pa.table(` + table + `)
pq.write_table(table, "f", write_batch_size=10)
pq.write_table(table.slice(0, 1), "first")`)
		w.ReadWithPyArrow("first")
		source, rows := w.OpenWithBudget("f", memory), int64(0)
		reader, err := source.NewReader(source.RowGroups()[0], pqtest.AllColumns(w.Schema))
		require.NoError(t, err)
		for rows < source.Rows() {
			batch, err := reader.Next()
			require.NoError(t, err)
			var held int64
			for _, vector := range batch.Vectors {
				held += int64(len(vector.Data))
			}
			for _, open := range reader.Leaves {
				held += int64(len(open.Pages.Body)) + open.Pages.DictionarySize
			}
			require.Less(t, held, int64(3*memory), name)
			rows += int64(batch.Rows)
		}
		reader.Close()
		require.Nil(t, source.Scratch.File, "the scratch file outlives its columns")
	}
}

func TestRowOrPagePastTheLimitIsRefused(t *testing.T) {
	for table, advice := range map[string]string{
		`{"s": ["x" * 200_000]}`:                       "a row may take",
		`{"s": [list(range(50_000))]}`:                 "a row may take",
		`{f"c{c}": ["x" * 30_000] for c in range(10)}`: "a row may take",
		`{"n": [i * 7919 for i in range(20_000)]}`:     "a page may take",
	} {
		w := pqtest.NewWorkbench(t)
		w.Python(`pq.write_table(pa.table(` + table + `), "f")`)
		w.ReadWithPyArrow("f")
		source := w.OpenWithBudget("f", 64<<10)
		if strings.Contains(advice, "row") {
			source.Limits.MaxRowBytes = 100_000
		} else {
			source.Limits.MaxPageBytes = 100_000
		}
		_, err := pqtest.FormatAll(t, source)
		require.Equal(t, engines.Refused, engines.KindOf(err), table)
		require.ErrorContains(t, err, advice)
	}
}

func TestUnknownLogicalTypeIsReadAsItsPhysicalType(t *testing.T) {
	w := pqtest.NewWorkbench(t, pqtest.MappedField(1, "s", columns.Text))
	w.Python(`pq.write_table(pa.table({"s": ["a", "b"]}), "f", store_schema=False)`)
	// The union's field 1, STRING, becomes field 100.
	const known, unknown = "\x4c\x1c\x00\x00", "\x4c\x0c\xc8\x01\x00\x00"
	sound := w.ReadFile("f")
	require.Equal(t, 1, bytes.Count(sound, []byte(known)))
	newer := bytes.Replace(sound, []byte(known), []byte(unknown), 1)
	length := newer[len(newer)-8:]
	binary.LittleEndian.PutUint32(length, binary.LittleEndian.Uint32(length)+2)
	got, err := w.TryReading(storage.Local{}, newer, 1<<30)
	require.NoError(t, err)
	require.Equal(t, [][]string{{"a", "b"}}, got)
}
