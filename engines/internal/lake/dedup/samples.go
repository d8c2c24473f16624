package dedup

import (
	"cmp"
	"context"
	"slices"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/columns"
	"github.com/onerow/onerow/engines/internal/lake"
	"github.com/onerow/onerow/engines/internal/lake/keyscan"
	"github.com/onerow/onerow/engines/internal/rank"
)

// sampledKey is one of the keys with the most rows.
type sampledKey struct {
	copies int64
	rows   []*sampledRow
}

type sampledRow struct {
	file     *lake.File
	position int64
	values   []*string
}

// mergeTopKeys merges the top keys of one more ranking into those found so far, and keeps the n with the most
// rows.
func mergeTopKeys(topKeys []sampledKey, more []rank.Key, files []*keyscan.FileScan, n int) []sampledKey {
	for _, key := range more {
		sampled := sampledKey{copies: key.Copies}
		for _, row := range key.Rows {
			file := keyscan.FileAt(files, row)
			sampled.rows = append(sampled.rows, &sampledRow{file: file.File(), position: row - file.FirstRow})
		}
		topKeys = append(topKeys, sampled)
	}
	slices.SortStableFunc(topKeys, func(a, b sampledKey) int { return cmp.Compare(b.copies, a.copies) })
	return topKeys[:min(len(topKeys), n, engines.MaxSamples)]
}

func (s *step) samples(ctx context.Context, keys []sampledKey) ([]engines.Sample, error) {
	if len(keys) == 0 {
		return nil, nil
	}
	shown := s.Info.Schema.Readable()
	wanted := map[*lake.File][]*sampledRow{}
	for _, key := range keys {
		for _, row := range key.rows {
			wanted[row.file] = append(wanted[row.file], row)
		}
	}
	progress := lake.NewProgressMeter(s.Attempt, "reading samples", int64(len(wanted)), "files")
	for file, rows := range wanted {
		if err := s.readRows(ctx, file, shown, rows); err != nil {
			return nil, err
		}
		progress.Add(1)
	}

	var samples []engines.Sample
	for _, key := range keys {
		sample := engines.Sample{Copies: key.copies}
		for i, column := range shown {
			values := make([]*string, len(key.rows))
			for at, row := range key.rows {
				values[at] = row.values[i]
			}
			sample.Columns = append(sample.Columns, engines.NewSampleColumn(column.Path.Leaf().Name, values))
		}
		samples = append(samples, sample)
	}
	return samples, nil
}

func (s *step) readRows(ctx context.Context, file *lake.File, shown []columns.Column, rows []*sampledRow) error {
	source, err := lake.OpenFile(ctx, s.Info, file)
	if err != nil {
		return err
	}
	defer source.Close()
	for _, group := range source.RowGroups() {
		inGroup := func(row *sampledRow) bool {
			return row.position >= group.First && row.position < group.First+group.Rows
		}
		if !slices.ContainsFunc(rows, inGroup) {
			continue
		}
		err := source.Each(ctx, group, shown, func(batch columns.Batch) error {
			for _, row := range rows {
				if at := int(row.position - batch.First); at >= 0 && at < batch.Rows {
					row.values = formatRow(shown, batch, at)
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func formatRow(shown []columns.Column, batch columns.Batch, row int) []*string {
	values := make([]*string, len(shown))
	for i, vector := range batch.Vectors {
		if !vector.IsNull(row) {
			values[i] = new(shown[i].Path.Leaf().Format(vector.Value(row)))
		}
	}
	return values
}
