package postgres

import (
	"context"
	"slices"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/faults"
)

// Scan implements engines.Engine. A preview writes nothing, so it also works on a standby.
//
// Only a preview counts ties here. A run leaves that to Delete, which ranks the rows anyway.
func (e *Engine) Scan(ctx context.Context, job engines.Job, attempt engines.Attempt) (engines.ScanResult, error) {
	return withSession(ctx, e, job.Table, func(s *session) (engines.ScanResult, error) {
		s.runID, s.attempt = job.RunID, attempt
		found, err := withPlan(ctx, s, job, readAccess, (*plan).scan)
		// Delete normally drops the expired tables, but it will not run.
		if err == nil && !job.Preview && found.RowsToRemove == 0 {
			found.Warnings = append(found.Warnings, s.dropExpired(ctx, job)...)
		}
		return found, err
	})
}

func (p *plan) scan(ctx context.Context) (engines.ScanResult, error) {
	if err := faults.At(ctx, faults.Scanning); err != nil {
		return engines.ScanResult{}, err
	}
	// A run that finds no duplicates ends before the guards are checked, so check for hidden rows now.
	if err := p.refuseHiddenRows(p.table.tree...); err != nil && !p.job.Preview {
		return engines.ScanResult{}, err
	}
	references, err := p.references(ctx)
	if err != nil {
		return engines.ScanResult{}, err
	}
	// Delete checks the references too, but by then a backup would have been made in vain.
	ranks := p.job.Preview || p.rule.HasMarkers() || p.job.Action.Backup && len(references) > 0
	byValue := !ranks && p.keysCompareAsBytes()
	hashFilter, stats, err := p.findCandidates(ctx, byValue)
	if err != nil {
		return engines.ScanResult{}, err
	}
	if !p.job.Preview {
		p.engine.hashFilters.put(p.job.Run, hashFilter)
	}
	if ranks {
		return p.scanByRanking(ctx, hashFilter, stats, references)
	}
	counted := stats
	counted.Add(hashFilter.duplicates)
	found, err := p.scanResult(ctx, counted)
	// Delete compares the values and counts again, so a count of hashes, which may be too high, is good enough to go on
	// with. It is not good enough to refuse a run, or to make a backup.
	hashesSuffice := engines.Refusal(p.name, found.Warnings) == nil && !p.job.Action.Backup &&
		!slices.ContainsFunc(p.keys, func(key expression) bool { return !key.hashable })
	if err != nil || byValue || hashesSuffice {
		return found, err
	}
	if stats, err = p.countDuplicates(ctx, hashFilter, stats); err != nil {
		return engines.ScanResult{}, err
	}
	return p.scanResult(ctx, stats)
}

func (p *plan) scanByRanking(ctx context.Context, hashFilter hashFilter, stats engines.Stats, references []*reference) (engines.ScanResult, error) {
	ranked, err := p.rank(ctx, hashFilter, stats)
	if err != nil {
		return engines.ScanResult{}, err
	}
	defer ranked.pairs.close()
	found, err := p.checkRanking(ctx, ranked, references)
	if err != nil {
		return engines.ScanResult{}, err
	}
	found.Samples, err = p.samples(ctx, ranked.topGroups)
	return found, err
}

// scanResult returns the result with every warning that does not depend on which rows are losers.
func (p *plan) scanResult(ctx context.Context, stats engines.Stats) (engines.ScanResult, error) {
	found := p.rule.NewScanResult(stats)
	found.Warnings = append(found.Warnings, hiddenRows(p.table.tree...)...)
	if err := p.planUndo(ctx, &found); err != nil || stats.RowsToRemove == 0 {
		return found, err
	}
	guards, err := p.guards(ctx)
	found.Warnings = append(found.Warnings, guards...)
	return found, err
}

// checkRanking returns scanResult plus the warnings that depend on the losers: foreign keys and
// replica identities.
func (p *plan) checkRanking(ctx context.Context, ranked *ranking, references []*reference) (engines.ScanResult, error) {
	found, err := p.scanResult(ctx, ranked.stats)
	if err != nil || ranked.stats.RowsToRemove == 0 {
		return found, err
	}
	warnings, err := p.checkReferences(ctx, references, ranked.pairs)
	found.Warnings = append(found.Warnings, warnings...)
	if err != nil || engines.Refusal(p.name, warnings) != nil {
		return found, err
	}
	warnings, err = p.checkSharedIdentities(ctx, ranked, references)
	if found.Warnings = append(found.Warnings, warnings...); err != nil {
		return found, err
	}
	warnings, err = p.checkFills(ctx, ranked)
	found.Warnings = append(found.Warnings, warnings...)
	return found, err
}

// samples reads the rows of all the keys in one statement, which is planned once for each partition.
func (p *plan) samples(ctx context.Context, keys []group) ([]engines.Sample, error) {
	if len(keys) == 0 {
		return nil, nil
	}
	var rows [][]*string
	shown := addresses(slices.Concat(each(keys, func(key group) []address { return key.first })...))
	err := p.readAsText(ctx, shown, func(_ int, values [][]byte) error {
		rows = append(rows, each(values, func(value []byte) *string {
			if value == nil {
				return nil
			}
			return new(string(value))
		}))
		return nil
	})
	if engines.KindOf(err) == engines.Failed {
		return nil, nil // The rows of a distributed table cannot be addressed.
	} else if err != nil {
		return nil, err
	}
	samples := make([]engines.Sample, len(keys))
	for k, key := range keys {
		samples[k].Copies = key.copies
		for i, column := range p.table.attributes {
			values := each(rows[:len(key.first)], func(row []*string) *string { return row[i] })
			samples[k].Columns = append(samples[k].Columns, engines.NewSampleColumn(column.Name, values))
		}
		rows = rows[len(key.first):]
	}
	return samples, nil
}
