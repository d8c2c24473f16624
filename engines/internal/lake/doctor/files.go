package doctor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/columns"
	"github.com/onerow/onerow/engines/internal/lake"
	"github.com/onerow/onerow/engines/internal/parquet/pqstats"
	"github.com/onerow/onerow/internal/parallel"
)

// CheckFiles reads every file of the table's current snapshot, and checks the table's metadata against the rows.
func CheckFiles(ctx context.Context, s *lake.Step) ([]engines.Check, error) {
	s.Attempt.Report(engines.Progress{Doing: "listing files"})
	snapshot, err := s.Table.Snapshot(ctx, s.Info.Current)
	if err != nil {
		return nil, err
	}
	audit := &fileAudit{info: s.Info, snapshot: snapshot, primitives: s.Info.Schema.Primitives(), faults: map[string]*faultSummary{}}
	audit.audited, _ = snapshot.(lake.AuditedSnapshot)
	var rows int64
	for _, file := range snapshot.Files() {
		rows += file.Rows
	}
	audit.progress = lake.NewProgressMeter(s.Attempt, "checking files", rows*int64(len(audit.primitives)), "values")
	if audit.audited != nil {
		for _, fault := range audit.audited.MetadataFaults() {
			audit.add(fault)
		}
	}
	if err := parallel.OnCores(ctx, snapshot.Files(), audit.checkFile); err != nil {
		return nil, err
	}
	return audit.checks(s.Run.Table), nil
}

type fileAudit struct {
	info       lake.Info
	snapshot   lake.Snapshot
	audited    lake.AuditedSnapshot
	primitives []columns.Path
	progress   *lake.ProgressMeter

	mu     sync.Mutex
	faults map[string]*faultSummary
}

// faultSummary keeps a count and a few examples, so that a check's message stays short however many files fail it.
type faultSummary struct {
	files int
	// examples are the first by path.
	examples []lake.Fault
}

func (a *fileAudit) add(fault lake.Fault) {
	const maxExamples = 3
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.faults[fault.Check] == nil {
		a.faults[fault.Check] = new(faultSummary)
	}
	summary := a.faults[fault.Check]
	summary.files, summary.examples = summary.files+1, append(summary.examples, fault)
	slices.SortFunc(summary.examples, func(a, b lake.Fault) int { return strings.Compare(a.Path, b.Path) })
	summary.examples = summary.examples[:min(len(summary.examples), maxExamples)]
}

// checkFile records an unreadable file as a fault and carries on. It returns an error only if a retry may succeed.
func (a *fileAudit) checkFile(ctx context.Context, file *lake.File) error {
	err := a.read(ctx, file)
	if err == nil || ctx.Err() != nil {
		return err
	}
	if errors.Is(err, fs.ErrNotExist) || !engines.IsRetryable(err) {
		a.add(lake.Fault{Check: lake.FaultInFile, Path: file.Path, Problem: err.Error()})
		return nil
	}
	return err
}

func (a *fileAudit) read(ctx context.Context, file *lake.File) error {
	source, err := lake.OpenFile(ctx, a.info, file)
	if err != nil {
		return err
	}
	defer source.Close()
	if field, lacks := source.FieldWithoutID(); lacks {
		a.add(lake.Fault{Check: lake.FaultInFieldIDs, Path: file.Path, Problem: fmt.Sprintf("%q has no field id while other columns do", field.Name)})
	}
	deleted, err := a.snapshot.Deleted(ctx, file)
	if err != nil {
		return err
	}
	// One column at a time takes the least memory.
	var problem string
	for _, path := range a.primitives {
		if _, shared := file.Partition.Values[path.Leaf().ID]; shared {
			a.progress.Add(file.Rows)
			continue
		}
		actual, err := pqstats.ScanColumn(ctx, source, path, deleted, a.progress.Add)
		if err != nil {
			return err
		}
		if a.audited == nil || problem != "" {
			continue
		}
		if problem = a.audited.StatisticsProblem(file, lake.MeasuredField{Field: path.Leaf(), ColumnSummary: actual}); problem != "" {
			a.add(lake.Fault{Check: lake.FaultInStatistics, Path: file.Path, Problem: fmt.Sprintf("%q %s", path.Leaf().Name, problem)})
		}
	}
	return source.VerifyNonPrimitiveChecksums()
}

func (a *fileAudit) checks(name engines.TableName) (checks []engines.Check) {
	repair := fmt.Sprintf("To repair: onerow optimize %s --rewrite-all", name)
	files := len(a.snapshot.Files())
	for _, check := range []struct{ name, okMessage, effect string }{
		{lake.FaultInFile, fmt.Sprintf("%s %s read whole, with any deletes.", humanize.Comma(int64(files)), english.PluralWord(files, "data file", "")), ""},
		{lake.FaultInStatistics, "Bounds and counts hold for the rows that were read.", "Other engines' filters can miss rows, and their deletes can take too many. " + repair},
		{lake.FaultInDeletes, "Deletes are stored as other engines expect.", "Trino cannot read the table. " + repair},
		{lake.FaultInFieldIDs, "No file has field ids on only some columns.", "Java engines read such a column as NULL. " + repair},
	} {
		summary := a.faults[check.name]
		if summary == nil {
			checks = append(checks, engines.Check{Name: check.name, OK: true, Message: check.okMessage})
			continue
		}
		parts := []string{fmt.Sprintf("Wrong in %s.", english.Plural(summary.files, "file", ""))}
		for _, fault := range summary.examples {
			if strings.Contains(fault.Problem, fault.Path) {
				parts = append(parts, strings.TrimSuffix(fault.Problem, ".")+".")
			} else {
				parts = append(parts, fmt.Sprintf("In %s, %s.", fault.Path, strings.TrimSuffix(fault.Problem, ".")))
			}
		}
		checks = append(checks, engines.Check{Name: check.name, Message: strings.TrimSpace(strings.Join(append(parts, check.effect), " "))})
	}
	return checks
}
