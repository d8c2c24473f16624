package memory

import (
	"cmp"
	"context"
	"slices"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/faults"
)

// Scan implements engines.Engine. Guards come back as warnings, and it is the caller that refuses.
func (e *Engine) Scan(ctx context.Context, job engines.Job, attempt engines.Attempt) (engines.ScanResult, error) {
	table, err := e.read(job.Run)
	if err != nil {
		return engines.ScanResult{}, err
	}
	if err := faults.At(ctx, faults.Scanning); err != nil {
		return engines.ScanResult{}, err
	}
	attempt.Report(engines.Progress{Doing: "reading keys", Total: int64(len(table.Rows)), Unit: "rows"})
	ranked, err := rank(job, table)
	if err != nil {
		return engines.ScanResult{}, err
	}
	found := ranked.rule.NewScanResult(ranked.stats)
	found.Reversible, found.Samples = true, samples(table, ranked.duplicates, job.Samples)
	return found, nil
}

// samples shows the keys that have the most copies.
func samples(table Table, duplicates [][]*Row, count int) (shown []engines.Sample) {
	worst := slices.SortedStableFunc(slices.Values(duplicates), func(a, b []*Row) int { return cmp.Compare(len(b), len(a)) })
	for _, rows := range worst[:min(len(worst), count, engines.MaxSamples)] {
		sample := engines.Sample{Copies: int64(len(rows))}
		for at, column := range table.Columns {
			var values []*string
			for _, row := range rows[:min(len(rows), engines.MaxSampleRows)] {
				values = append(values, (*row)[at])
			}
			sample.Columns = append(sample.Columns, engines.NewSampleColumn(column.Name, values))
		}
		shown = append(shown, sample)
	}
	return shown
}
