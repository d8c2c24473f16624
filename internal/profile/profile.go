// Package profile proposes a table's key. It reads the table once to sample it, looks for sets of columns that are nearly
// unique and whose repeats look like copies or versions of one thing, and counts the best of them with a scan.
package profile

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/datatype"
)

const (
	// maxScans keeps a profile within three times the cost of a scan of whole rows.
	maxScans      = 2
	maxCandidates = 3
	samplesToRead = 30
)

// Engine is an engine whose tables can be profiled.
type Engine interface {
	engines.Engine
	engines.RowHasher
}

type profiler struct {
	*search
	engine  Engine
	run     engines.Run
	attempt engines.Attempt
	scans   int
}

// Table profiles a table, and writes nothing. Its samples take about this much memory.
func Table(ctx context.Context, engine Engine, run engines.Run, attempt engines.Attempt, memory int64) (engines.Profile, error) {
	table, err := engine.Describe(ctx, run.Table)
	if err != nil || len(table.Columns) == 0 {
		return engines.Profile{Table: run.Table.String(), Verdict: engines.HasNoKey, Summary: "It has no columns."}, err
	}
	run.TableID = table.ID
	p := &profiler{search: newSearch(table, run.Table.Name, memory), engine: engine, run: run, attempt: attempt}
	if err := engine.HashRows(ctx, run, attempt, p.add); err != nil {
		return engines.Profile{}, err
	}
	profile := engines.Profile{Table: run.Table.String(), Rows: p.rows, Candidates: []engines.Candidate{}}
	if p.rows == 0 {
		profile.Verdict, profile.Summary = engines.IsClean, "It has no rows."
		return profile, nil
	}
	attempt.Report(engines.Progress{Doing: "weighing keys"})
	p.measure(p.columns)
	for _, name := range table.PrimaryKey {
		if at := p.indexOf(name); len(table.PrimaryKey) == 1 && !p.columns[at].role.isID() && p.columns[at].Kind == datatype.Integer {
			p.columns[at].role = reference
		}
	}
	p.search.run()
	if profile.Candidates, err = p.propose(ctx); err != nil {
		return engines.Profile{}, err
	}
	profile.Verdict, profile.Summary = conclude(profile)
	return profile, nil
}

func newSearch(table engines.Description, name string, memory int64) *search {
	s := &search{subsets: map[subsetID]*subset{}}
	for _, each := range table.Columns {
		s.columns = append(s.columns, column{Column: each, role: roleOf(each.Name, name)})
	}
	for _, name := range slices.Concat(table.Identifier, table.PrimaryKey) {
		s.declared = append(s.declared, s.indexOf(name))
	}
	if slices.Contains(s.declared, -1) || len(s.declared) > maxKeyColumns { // Fields inside a struct are not profiled.
		s.declared = nil
	}
	s.sampler = newSampler(len(s.columns), keyColumnsOf(s.columns, s.declared), memory)
	return s
}

func (s *search) indexOf(name string) int {
	return slices.IndexFunc(s.columns, func(each column) bool { return each.Name == name })
}

// propose counts the keys that have copies. If there are none, it confirms the unique keys, whose samples may have missed
// a few repeats.
func (p *profiler) propose(ctx context.Context) ([]engines.Candidate, error) {
	slices.SortStableFunc(p.found, func(a, b *candidate) int {
		return cmp.Or(min(len(b.pairs), 1)-min(len(a.pairs), 1), cmp.Compare(p.score(b), p.score(a)))
	})
	dirty, clean := []engines.Candidate{}, []engines.Candidate{}
	for i, found := range p.found {
		isUnique := len(found.pairs) == 0
		needsScan := !isUnique || found.sample.level > 0
		if len(dirty)+len(clean) == maxCandidates || needsScan && p.scans == maxScans || isUnique && len(dirty) > 0 || i > 0 && !p.looksLikeAKey(found) {
			continue
		}
		proposed := p.describe(found)
		if needsScan {
			if err := p.count(ctx, found, &proposed); err != nil {
				return nil, err
			}
		}
		switch proposed.Why = p.why(found, proposed); {
		case proposed.RowsToRemove > 0 && found.areCopies:
			dirty = append(dirty, proposed)
		case proposed.RowsToRemove == 0 && p.looksLikeAKey(found):
			clean = append(clean, proposed)
		}
	}
	if len(dirty) > 0 {
		return dirty, nil
	}
	return clean, nil
}

// looksLikeAKey leaves out the combinations that are unique only because there are so many of them.
func (p *profiler) looksLikeAKey(c *candidate) bool { return len(c.key) == 1 || p.score(c) >= 10 }

func (p *profiler) names(columns []int) engines.Names {
	names := engines.Names{}
	for _, i := range columns {
		names = append(names, p.columns[i].Name)
	}
	return names
}

func (p *profiler) describe(c *candidate) engines.Candidate {
	described := engines.Candidate{Keys: p.names(c.key), Except: p.names(c.except), OrderBy: p.orderOf(c)}
	if c.isWholeRow {
		described.Keys = engines.Names{engines.WholeRow}
	} else if slices.ContainsFunc(c.key, func(i int) bool { return p.columns[i].nullShare > 0 }) {
		described.NullKeys = engines.NullsDistinct
	}
	return described
}

// orderOf prefers a column that says when a row was updated to one that says when it was loaded, and that to any other time.
func (p *profiler) orderOf(c *candidate) engines.Names {
	rank := func(i int) int {
		switch column := p.columns[i]; {
		case !column.HasOrder() || column.Kind == datatype.UUID || c.agreement[i] > 0.999:
			return 0
		case column.role == updateMark:
			return 3
		case column.role == loadMark:
			return 2
		case column.Kind.IsTime() && c.agreement[i] < 0.5:
			return 1
		}
		return 0
	}
	best := 0
	for i := range c.agreement {
		if rank(i) > rank(best) {
			best = i
		}
	}
	if len(c.agreement) == 0 || rank(best) == 0 {
		return engines.Names{}
	}
	return p.names([]int{best})
}

// count scans the table by the key. If only the scan finds repeats, they are weighed by the rows that it shows.
func (p *profiler) count(ctx context.Context, c *candidate, proposed *engines.Candidate) error {
	action := engines.Action{Table: p.run.Table.String(), Keys: proposed.Keys, Except: proposed.Except}
	if !c.isWholeRow {
		action.NullKeys = engines.NullsDistinct
	}
	job := engines.Job{Run: p.run, Action: action, Now: time.Now(), Preview: true}
	if len(c.pairs) == 0 {
		job.Samples = samplesToRead
	}
	p.scans++
	found, err := p.engine.Scan(ctx, job, p.attempt)
	if engines.KindOf(err) == engines.Invalid && c.isWholeRow {
		c.areCopies, proposed.RowsToRemove = false, 1 // It has a column that cannot be compared.
		return nil
	} else if err != nil {
		return err
	}
	if len(found.Samples) > 0 {
		p.reweigh(c, found)
		proposed.OrderBy = p.orderOf(c)
	}
	if proposed.RowsToRemove = found.RowsToRemove; found.NullKeyRows > 0 && !c.isWholeRow {
		proposed.NullKeys = engines.NullsDistinct
	}
	return nil
}

// reweigh adds a scan's samples to the candidate's own, as pairs. The values are hashed here and go no further.
func (p *profiler) reweigh(c *candidate, found engines.ScanResult) {
	for _, shown := range found.Samples {
		for row := range 2 {
			hashes := make([]uint64, len(p.columns))
			for _, column := range shown.Columns {
				if at := p.indexOf(column.Name); at >= 0 && column.Values[row] != nil {
					hashes[at] = xxh3.HashString(*column.Values[row])
				}
			}
			c.sample.chosenBy, c.sample.hashes = append(c.sample.chosenBy, 0), append(c.sample.hashes, hashes...)
		}
		c.pairs = append(c.pairs, pair{int32(c.sample.len() - 2), int32(c.sample.len() - 1)})
	}
	// Most columns that seemed unique repeat in these rows too, and only the others can be surrogates.
	for i, share := range c.sample.agreement(c.pairs) {
		p.columns[i].isUnique = p.columns[i].isUnique && share == 0
	}
	c.evidence = p.weigh(c)
}
