package rank

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/budget"
	"github.com/onerow/onerow/internal/faults"
)

// testRow has a key and an order that can be encoded in any layout.
type testRow struct {
	key, order       int64
	nullKey, noOrder bool
}

func randomRows(random *rand.Rand, rows, keys int) []testRow {
	result := make([]testRow, rows)
	for i := range result {
		result[i] = testRow{key: random.Int64N(int64(keys)), order: random.Int64N(4), nullKey: random.IntN(50) == 0}
		if random.IntN(9) == 0 {
			result[i].order, result[i].noOrder = 0, true
		}
	}
	return result
}

func (r testRow) addTo(t testing.TB, writer *Writer, layout Layout, number int) {
	row := Row(number)
	if r.nullKey {
		row |= NullKey
	}
	var wideOrder []byte
	if layout.WideOrder && !r.noOrder {
		wideOrder = bytes.Repeat([]byte{0}, 1+9*int(r.order))
	} else if !layout.WideOrder && r.noOrder {
		row |= NoOrder
	}
	if !layout.WideKey {
		require.NoError(t, writer.AddNarrow([]Row{row}, []int64{r.key}, []uint64{uint64(r.order)}))
		return
	}
	// Keys differ in their length alone, or in their last byte alone, a few outgrow a chunk, and some are UUIDs.
	key := fmt.Sprint(r.key/3) + strings.Repeat("\x00", int(r.key%3))
	if r.key%5000 == 7 {
		key = strings.Repeat("x", 10*8*maxChunkWords) + key
	} else if r.key%4 == 0 {
		key = fmt.Sprintf("%s%012x", someUUID[:24], r.key)
	}
	require.NoError(t, writer.AddWide(row, []byte(key), uint64(r.order), wideOrder))
}

func modelLosers(rows []testRow, firstWins bool) map[int64]bool {
	orderOf := func(r testRow) int64 {
		if r.noOrder {
			return -1
		}
		return r.order
	}
	best, losers := map[testRow]int{}, map[int64]bool{}
	for number, row := range rows {
		key := testRow{key: row.key, nullKey: row.nullKey}
		holder, seen := best[key]
		switch lead := cmp.Compare(orderOf(row), orderOf(rows[holder])); {
		case !seen:
			best[key] = number
		case lead > 0 || lead == 0 && !firstWins:
			best[key], losers[int64(holder)] = number, true
		default:
			losers[int64(number)] = true
		}
	}
	return losers
}

func resources(t testing.TB, memory int64) engines.Resources {
	return engines.Resources{Memory: budget.NewMemory(memory), ScratchDir: t.TempDir()}
}

func fill(t testing.TB, ranker *Ranker, layout Layout, rows []testRow) {
	writers := []*Writer{ranker.NewWriter(), ranker.NewWriter()}
	for number, row := range rows {
		row.addTo(t, writers[number/7%2], layout, number)
	}
}

func rankInto(ctx context.Context, t testing.TB, ranker *Ranker, losers map[int64]bool) engines.Stats {
	var mu sync.Mutex
	result, err := ranker.Rank(ctx, 0, func(members []Member) {
		mu.Lock()
		defer mu.Unlock()
		for _, member := range members {
			if member.Role.IsRemoved() {
				losers[member.Row.Number()] = true
			}
		}
	})
	require.NoError(t, err)
	require.NoError(t, ranker.Close())
	return result.Stats
}

var layouts = []Layout{{Ordered: true}, {Ordered: true, WideKey: true, FirstWins: true}, {Ordered: true, WideKey: true, WideOrder: true}}

func TestLosersMatchAPlainMap(t *testing.T) {
	for name, setup := range map[string]struct {
		rows, keys int
		memory     int64
		collide    bool
	}{
		"in memory": {rows: 40_000, keys: 20_000, memory: 1 << 30},
		"spilling":  {rows: 40_000, keys: 20_000, memory: 300 << 10},
		// One bucket, with more keys than a table may hold.
		"in passes":             {rows: 150_000, keys: 120_000, memory: 1},
		"with one key":          {rows: 20_000, keys: 1, memory: 1},
		"with all hashes alike": {rows: 3000, keys: 1000, memory: 1 << 20, collide: true},
	} {
		t.Run(name, func(t *testing.T) {
			ctx := t.Context()
			if setup.collide {
				ctx = faults.WithCollidingHashes(ctx)
			}
			for seed, layout := range layouts {
				rows, limits := randomRows(rand.New(rand.NewPCG(uint64(seed), 0)), setup.rows, setup.keys), resources(t, setup.memory)
				ranker := New(ctx, layout, int64(len(rows)), limits)
				fill(t, ranker, layout, rows)
				losers := map[int64]bool{}
				stats := rankInto(ctx, t, ranker, losers)
				require.True(t, maps.Equal(modelLosers(rows, layout.FirstWins), losers), "%+v", layout)
				require.EqualValues(t, len(losers), stats.RowsToRemove)

				require.True(t, limits.Memory.TryAcquire(setup.memory), "all memory was given back")
				left, err := os.ReadDir(limits.ScratchDir)
				require.NoError(t, err)
				require.Empty(t, left)
			}
		})
	}
}

func TestShufflePartitionsRankedSeparatelyFindTheSameLosers(t *testing.T) {
	const partitions = 3
	for seed, layout := range layouts {
		rows := randomRows(rand.New(rand.NewPCG(uint64(seed), 1)), 20_000, 8000)
		partitioner := NewPartitioner(t.Context(), layout, partitions, resources(t, 100<<10))
		fill(t, partitioner, layout, rows)
		losers := map[int64]bool{}
		for partition := range partitions {
			var shuffled bytes.Buffer
			require.NoError(t, partitioner.WritePartition(partition, &shuffled))
			require.NotZero(t, shuffled.Len())
			ranker := New(t.Context(), layout, 100_000, resources(t, 1<<30))
			require.NoError(t, ranker.NewWriter().AddPartition(io.NewSectionReader(bytes.NewReader(shuffled.Bytes()), 0, int64(shuffled.Len()))))
			rankInto(t.Context(), t, ranker, losers)
		}
		require.NoError(t, partitioner.Close())
		require.True(t, maps.Equal(modelLosers(rows, layout.FirstWins), losers), "%+v", layout)
	}
}

func TestSpillThatFailsSaysWhatToDo(t *testing.T) {
	ranker := New(t.Context(), Layout{}, 1000, engines.Resources{Memory: budget.NewMemory(1), ScratchDir: "/nowhere"})
	defer ranker.Close()
	require.ErrorContains(t, ranker.NewWriter().AddNarrow(make([]Row, 1000), make([]int64, 1000), make([]uint64, 1000)), "--memory-limit")
}

// BenchmarkRank adds and ranks 10 M rows, of which a tenth are duplicates, on one writer.
func BenchmarkRank(b *testing.B) {
	const rows, batch = 10_000_000, 4096
	for _, layout := range []Layout{{}, {WideKey: true}} {
		b.Run(fmt.Sprint("wide=", layout.WideKey), func(b *testing.B) {
			numbers, keys, orders, text := make([]Row, batch), make([]int64, batch), make([]uint64, batch), make([]byte, 36)
			for b.Loop() {
				ranker := New(b.Context(), layout, rows, resources(b, 4<<30))
				writer := ranker.NewWriter()
				for first := 0; first < rows; first += batch {
					for i := range batch {
						numbers[i], keys[i] = Row(first+i), int64((first+i)%(rows*9/10))
						if layout.WideKey {
							binary.LittleEndian.PutUint64(text, uint64(keys[i]))
							_ = writer.AddWide(numbers[i], text, 0, nil)
						}
					}
					if !layout.WideKey {
						_ = writer.AddNarrow(numbers, keys, orders)
					}
				}
				result, err := ranker.Rank(b.Context(), 0, func([]Member) {})
				require.NoError(b, err)
				require.GreaterOrEqual(b, result.Stats.RowsToRemove, int64(rows/10))
				require.NoError(b, ranker.Close())
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N)/rows, "ns/row")
		})
	}
}
