package iceberg_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/enginetest"
	"github.com/onerow/onerow/engines/iceberg/icebergtest"
	"github.com/onerow/onerow/internal/faults"
)

func TestACommitThatLosesARaceDoesNotRewriteItsManifestsAgain(t *testing.T) {
	t.Parallel()
	for _, version := range []int{1, 2, 3} {
		f := newFixture(t, icebergtest.Options{FormatVersion: version}, orders, "1|a|1", "2|b|1", "3|c|1", "4|d|1", "5|e|1")
		var written []int
		ctx := faults.With(t.Context(), func(point faults.Point) error {
			if point != faults.BeforeCommit {
				return nil
			}
			// Only onerow's manifests have 0 as the version digit of their UUID.
			own, err := filepath.Glob(filepath.Join(f.store.Folder(t, f.name), "metadata", "????????-????-0*-m*.avro"))
			if written = append(written, len(own)); len(written) < 3 {
				f.append(fmt.Sprint(5+len(written), "|f|1"))
			}
			return err
		})
		done, err := enginetest.Optimize(ctx, f.engine, engines.Optimize{Table: f.name.String()})
		require.NoError(t, err)
		require.EqualValues(t, 5, done.FilesRewritten)
		require.Equal(t, []int{2, 3, 4}, written, "one for all the removed files, and one in each try for the added file")
		f.requireIDs("1 2 3 4 5 6 7")
	}
}
