package pqcopy

import (
	"bytes"
	"context"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/onerow/onerow/engines/internal/parquet/pqfile"
	"github.com/onerow/onerow/engines/internal/parquet/pqread"
)

// WithChecksums returns a Parquet file that another library wrote in memory, written again with checksums.
// The path names it in errors.
func WithChecksums(ctx context.Context, path string, data []byte) ([]byte, error) {
	held, err := pqfile.OpenBytes(ctx, path, data)
	if err != nil {
		return nil, err
	}
	defer held.Close()
	rows := roaring.New()
	rows.AddRange(0, uint64(held.Rows()))
	var out bytes.Buffer
	err = CopyTo(ctx, pqread.Source{File: held}, &out, Copy{Rows: rows})
	return out.Bytes(), err
}
