package keyscan

import (
	"context"
	"slices"

	"github.com/onerow/onerow/engines/internal/columns"
	"github.com/onerow/onerow/engines/internal/lake"
	"github.com/onerow/onerow/engines/internal/parquet/pqstats"
	"github.com/onerow/onerow/internal/parallel"
)

// boundsOf returns each file's bounds on a column. If the table's metadata has no reliable bounds for a text or
// binary column, it reads them from the file's footer, which costs far less than ranking the file.
func (s *Scanner) boundsOf(ctx context.Context, snapshot lake.Snapshot, files []*FileScan, path columns.Path) ([]columns.Bounds, error) {
	field := path.Leaf()
	bounds := make([]columns.Bounds, len(files))
	for i, file := range files {
		bounds[i] = snapshot.Bounds(file.file, field)
	}
	unbounded := slices.DeleteFunc(parallel.Indexes(len(files)), func(i int) bool {
		return field.Kind != columns.Text && field.Kind != columns.Binary || bounds[i].Max != nil || bounds[i].AllNull
	})
	return bounds, parallel.ForIO(ctx, unbounded, func(ctx context.Context, i int) error {
		source, err := lake.OpenFile(ctx, s.Info, files[i].file)
		if err != nil {
			return err
		}
		defer source.Close()
		bounds[i] = pqstats.FileBounds(source, path)
		return nil
	})
}
