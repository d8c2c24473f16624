package extsort_test

import (
	"io"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines/internal/extsort"
)

func TestRecordsComeOutInOrderAndEqualKeysKeepTheirs(t *testing.T) {
	for _, memory := range []int64{1, 300, 1 << 20} {
		random, sorter := rand.New(rand.NewPCG(1, 2)), extsort.New(memory, t.TempDir())
		var want, got [][2]string
		for i := range 500 {
			key := strings.Repeat("\x00", random.IntN(11)) + strings.Repeat("k", random.IntN(3))
			want = append(want, [2]string{key, strconv.Itoa(i)})
			require.NoError(t, sorter.Add([]byte(key), []byte(want[i][1])))
		}
		slices.SortStableFunc(want, func(a, b [2]string) int { return strings.Compare(a[0], b[0]) })
		sorted, err := sorter.Sorted()
		require.NoError(t, err)
		key, value, err := sorted.Next()
		for ; err == nil; key, value, err = sorted.Next() {
			got = append(got, [2]string{string(key), string(value)})
		}
		require.ErrorIs(t, err, io.EOF)
		require.Equal(t, want, got)
		sorter.Close()
	}
}
