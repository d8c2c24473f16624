package lake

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
)

// The checks of a table's files.
const (
	CheckFiles      = "files"
	CheckStatistics = "statistics"
	CheckDeletes    = "deletes"
	CheckFieldIDs   = "field ids"
)

// Fault is something wrong in one of a table's files, of any sort.
type Fault struct {
	Check, Path string
	// Problem is a phrase without row values, and so without bounds.
	Problem string
}

// AuditedSnapshot is a Snapshot that shows its metadata as other engines read it.
type AuditedSnapshot interface {
	// StatisticsProblem compares what is recorded of a field in a file with its live rows. It returns "" if that holds.
	StatisticsProblem(file *File, actual Measured) string
	// MetadataFaults lists what is wrong whatever the rows are.
	MetadataFaults() []Fault
}

// Measured is a field in a file's live rows.
type Measured struct {
	Field columns.Field
	columns.ColumnSummary
}

// ProblemWith returns the way in which recorded bounds would hide some of the rows, or "".
func (m Measured) ProblemWith(recorded columns.Bounds) string {
	switch {
	case recorded.NoNulls && m.Nulls > 0:
		return "has NULLs, and is recorded as having none"
	case recorded.AllNull && (m.Bounded || m.NaNs > 0):
		return "has values, and is recorded as all NULL"
	case m.Bounded && recorded.Min != nil && recorded.Min.Compare(m.Min) > 0:
		return "has values below its lower bound"
	case m.Bounded && recorded.Max != nil && recorded.Max.Compare(m.Max) < 0:
		return "has values above its upper bound"
	}
	return ""
}

// ExamineFiles implements engines.FileExaminer.
func (e *Engine) ExamineFiles(ctx context.Context, name engines.TableName, attempt engines.Attempt) ([]engines.Finding, error) {
	table, err := e.load(ctx, name)
	if err != nil {
		return nil, err
	}
	s := e.stepOn(table, engines.Job{Table: name}, attempt)
	attempt.Report(engines.Progress{Doing: "listing files"})
	snapshot, err := table.Snapshot(ctx, s.info.Current)
	if err != nil {
		return nil, err
	}
	audit := &fileAudit{info: s.info, snapshot: snapshot, plain: s.info.Schema.Primitives(), faults: map[string]*faultTally{}}
	audit.audited, _ = snapshot.(AuditedSnapshot)
	var rows int64
	for _, file := range snapshot.Files() {
		rows += file.Rows
	}
	audit.progress = newMeter(attempt, "checking files", rows*int64(len(audit.plain)), "values")
	if audit.audited != nil {
		for _, fault := range audit.audited.MetadataFaults() {
			audit.add(fault)
		}
	}
	if err := inParallel(ctx, snapshot.Files(), func() func(context.Context, *File) error { return audit.examine }); err != nil {
		return nil, err
	}
	return audit.findings(name), nil
}

type fileAudit struct {
	info     Info
	snapshot Snapshot
	audited  AuditedSnapshot
	plain    []columns.Path
	progress *meter

	mu     sync.Mutex
	faults map[string]*faultTally
}

// faultTally keeps a finding short, however many files are at fault.
type faultTally struct {
	files int
	// examples are the first by path.
	examples []Fault
}

func (a *fileAudit) add(fault Fault) {
	const mostExamples = 3
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.faults[fault.Check] == nil {
		a.faults[fault.Check] = new(faultTally)
	}
	tally := a.faults[fault.Check]
	tally.files, tally.examples = tally.files+1, append(tally.examples, fault)
	slices.SortFunc(tally.examples, func(a, b Fault) int { return strings.Compare(a.Path, b.Path) })
	tally.examples = tally.examples[:min(len(tally.examples), mostExamples)]
}

// examine notes a file that cannot be read, and goes on. It fails only where a retry may succeed.
func (a *fileAudit) examine(ctx context.Context, file *File) error {
	err := a.read(ctx, file)
	if err == nil || ctx.Err() != nil {
		return err
	}
	if errors.Is(err, fs.ErrNotExist) || !engines.IsRetryable(err) {
		a.add(Fault{CheckFiles, file.Path, err.Error()})
		return nil
	}
	return err
}

func (a *fileAudit) read(ctx context.Context, file *File) error {
	source, err := open(ctx, a.info, file)
	if err != nil {
		return err
	}
	defer source.Close()
	if field, lacks := source.FieldWithoutID(); lacks {
		a.add(Fault{CheckFieldIDs, file.Path, fmt.Sprintf("%q has no field id while other columns do", field.Name)})
	}
	dead, err := a.snapshot.Deleted(ctx, file)
	if err != nil {
		return err
	}
	// One column at a time takes the least memory.
	var problem string
	for _, path := range a.plain {
		if _, shared := file.Partition.Values[path.Leaf().ID]; shared {
			a.progress.add(file.Rows)
			continue
		}
		actual, err := source.Measure(ctx, path, dead, a.progress.add)
		if err != nil {
			return err
		}
		if a.audited == nil || problem != "" {
			continue
		}
		if problem = a.audited.StatisticsProblem(file, Measured{path.Leaf(), actual}); problem != "" {
			a.add(Fault{CheckStatistics, file.Path, fmt.Sprintf("%q %s", path.Leaf().Name, problem)})
		}
	}
	return source.VerifyUnmeasured()
}

func (a *fileAudit) findings(name engines.TableName) (findings []engines.Finding) {
	repair := fmt.Sprintf("To repair: onerow optimize %s --rewrite-all", name)
	files := len(a.snapshot.Files())
	for _, check := range []struct{ name, sound, effect string }{
		{CheckFiles, fmt.Sprintf("%s %s read whole, with any deletes.", humanize.Comma(int64(files)), english.PluralWord(files, "data file", "")), ""},
		{CheckStatistics, "Bounds and counts hold for the rows that were read.", "Other engines' filters can miss rows, and their deletes can take too many. " + repair},
		{CheckDeletes, "Deletes are stored as other engines expect.", "Trino cannot read the table. " + repair},
		{CheckFieldIDs, "No file has field ids on only some columns.", "Java engines read such a column as NULL. " + repair},
	} {
		tally := a.faults[check.name]
		if tally == nil {
			findings = append(findings, engines.Finding{Check: check.name, OK: true, Message: check.sound})
			continue
		}
		parts := []string{fmt.Sprintf("Wrong in %s.", english.Plural(tally.files, "file", ""))}
		for _, fault := range tally.examples {
			if strings.Contains(fault.Problem, fault.Path) {
				parts = append(parts, strings.TrimSuffix(fault.Problem, ".")+".")
			} else {
				parts = append(parts, fmt.Sprintf("In %s, %s.", fault.Path, strings.TrimSuffix(fault.Problem, ".")))
			}
		}
		findings = append(findings, engines.Finding{Check: check.name, Message: strings.TrimSpace(strings.Join(append(parts, check.effect), " "))})
	}
	return findings
}
