package lake

import (
	"context"
	"slices"

	"github.com/onerow/onerow/engines/internal/columns"
)

// boundsOf returns each file's bounds on a column. For text, where the table's metadata has none
// that can be relied on, the footer is read: that costs far less than ranking the file.
func (s *step) boundsOf(ctx context.Context, snapshot Snapshot, files []*surveyed, path columns.Path) ([]columns.Bounds, error) {
	field := path.Leaf()
	bounds := make([]columns.Bounds, len(files))
	for i, file := range files {
		bounds[i] = snapshot.Bounds(file.file, field)
	}
	unbounded := slices.DeleteFunc(indexes(len(files)), func(i int) bool {
		return field.Kind != columns.Text && field.Kind != columns.Binary || bounds[i].Max != nil || bounds[i].AllNull
	})
	return bounds, eachWaiting(ctx, unbounded, func(ctx context.Context, i int) error {
		source, err := open(ctx, s.info, files[i].file)
		if err != nil {
			return err
		}
		defer source.Close()
		bounds[i] = source.FileBounds(path)
		return nil
	})
}
