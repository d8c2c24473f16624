package pqcopy

import (
	"bytes"
	"context"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/onerow/onerow/engines/internal/parquet/pqfile"
	"github.com/onerow/onerow/engines/internal/parquet/pqread"
)

// WithChecksums rewrites an in-memory Parquet file from another library so that its pages have checksums. The
// path names it in errors.
func WithChecksums(ctx context.Context, path string, data []byte) ([]byte, error) {
	opened, err := pqfile.OpenBytes(ctx, path, data)
	if err != nil {
		return nil, err
	}
	defer opened.Close()
	rows := roaring.New()
	rows.AddRange(0, uint64(opened.Rows()))
	var out bytes.Buffer
	err = CopyTo(ctx, pqread.Source{File: opened}, &out, CopyOptions{Rows: rows})
	return out.Bytes(), err
}
