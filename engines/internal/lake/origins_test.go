package lake

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
)

type placedRow struct {
	Origin
	position uint32
}

func readAll(t *testing.T, reader *OriginReader, rows int) (placed []placedRow) {
	t.Helper()
	read, err := reader.AppendRows(nil, 0, int64(rows))
	require.NoError(t, err)
	for _, row := range read {
		placed = append(placed, placedRow{reader.Origins[row>>32], uint32(row)})
	}
	return placed
}

func parsed(t *testing.T, stored []byte) *OriginReader {
	t.Helper()
	reader := &OriginReader{path: "file.parquet"}
	require.NoError(t, reader.parse(stored))
	return reader
}

func TestOriginsSurviveRepeatedRewrites(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	var tracker OriginTracker
	var want []placedRow
	for i := range 3 {
		plain := &OriginReader{Origins: []Origin{{Written: int64(i), Name: fmt.Sprint("part-", i)}}}
		tracker.Open(plain)
		rows, err := tracker.Origins(nil, math.MaxUint32-50_000, 50_000)
		require.NoError(t, err)
		tracker.Add(rows)
		for position := range uint32(50_000) {
			want = append(want, placedRow{plain.Origins[0], math.MaxUint32 - 50_000 + position})
		}
	}
	stored := tracker.writer.finish()
	require.Less(t, len(stored), 300, "rows that stay in order cost next to nothing")
	packed := parsed(t, stored)
	require.Equal(t, want, readAll(t, packed, len(want)))

	var shuffled []placedRow
	tracker.Open(packed)
	rows, err := tracker.Origins(nil, 0, int64(len(want)))
	require.NoError(t, err)
	for _, row := range random.Perm(len(want)) {
		tracker.Add(rows[row : row+1])
		shuffled = append(shuffled, want[row])
	}
	stored = tracker.writer.finish()
	require.Less(t, len(stored), 4*len(want))
	require.Equal(t, shuffled, readAll(t, parsed(t, stored), len(want)))
}

func TestDamagedOriginsAreRefused(t *testing.T) {
	var writer originWriter
	writer.add([]RowOrigin{0, 1, 2, 3, 4, 5, 6, 7, 8, 9}, []Origin{{Name: "a"}})
	stored := writer.finish()
	for length := 1; length < len(stored); length++ {
		err := (&OriginReader{path: "file.parquet"}).parse(stored[:length])
		require.Equal(t, engines.CodeDamagedFile, engines.CodeOf(err), length)
	}
	_, err := parsed(t, stored).AppendRows(nil, 5, 6)
	require.ErrorContains(t, err, "file.parquet is damaged")
	require.ErrorContains(t, new(OriginReader).parse([]byte{originsFormat + 1}), "newer onerow")
}

func TestFilesAreOrderedByCommitAndThenByName(t *testing.T) {
	files := []*File{
		{Path: "t/onerow-a1b2c3d4-x-0-restored-1.parquet", Written: 9},
		{Path: "t/00000-9-b.parquet", Written: 1},
		{Path: "t/b/00000-10-a.parquet", Written: 1},
		{Path: "t/c/00000-10-a.parquet", Written: 1},
		{Path: "t/00000-100-a.parquet", Written: 1},
		{Path: "t/onerow-a1b2c3d4-x-0-kept-2.parquet", Written: 8},
		{Path: "t/z-compacted.parquet", Written: 3, Unordered: true},
		{Path: "t/a.parquet", Written: 3},
		{Path: "t/not-ours-kept-1.parquet", Written: 4},
	}
	backwards := slices.Clone(files)
	slices.Reverse(backwards)
	require.Equal(t, files, InWriteOrder(backwards))
	require.False(t, OriginOf(files[5]).Unordered)
	require.True(t, OriginOf(&File{Path: "t/onerow-a1b2c3d4-x-packed-s1-o2-1-kept-2.parquet"}).Unordered)
}

func TestNamesHaveOneOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 0))
	names := make([]string, 200)
	for i := range names {
		for range random.IntN(5) {
			names[i] += string("019-a"[random.IntN(5)])
		}
	}
	slices.SortFunc(names, compareNames)
	for i, name := range names {
		for _, later := range names[i:] {
			require.Equal(t, name != later, compareNames(name, later) < 0, "%q and %q", name, later)
		}
	}
}
