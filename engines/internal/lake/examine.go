package lake

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/storage"
)

// CommitChecker is a Table that can tell, without changing, whether a commit would be allowed.
type CommitChecker interface {
	// CheckCommit says what it has seen to work.
	CheckCommit(ctx context.Context) (string, error)
}

// examination collects findings.
type examination []engines.Finding

// note records a check, and reports whether it passed.
func (x *examination) note(check string, err error, format string, args ...any) bool {
	finding := engines.Finding{Check: check, OK: err == nil, Message: fmt.Sprintf(format, args...)}
	if err != nil {
		finding.Message = err.Error()
	}
	*x = append(*x, finding)
	return finding.OK
}

// Examine implements engines.Examiner.
func (e *Engine) Examine(ctx context.Context, name *engines.TableName) ([]engines.Finding, error) {
	var x examination
	if name == nil {
		tables, err := e.catalog.Tables(ctx)
		x.note("catalog", err, "Tables listed: %d.", len(tables))
		return x, ctx.Err()
	}
	table, err := e.load(ctx, *name)
	if !x.note("catalog", err, "%s can be loaded.", name) {
		return x, ctx.Err()
	}
	info := table.Info()
	// The probe is named as scratch files are, so a vacuum takes one that is left behind.
	probe := scratchFor(info, newToken()[:8])
	_, err = info.Store.List(ctx, probe.folder+"/")
	x.note("list", err, "Files under %s can be listed.", info.Location)
	seen, err := readOneFile(ctx, table)
	x.note("read", err, "%s", seen)
	if !engines.IsReadOnly(ctx) {
		x.tryChanging(ctx, table, probe)
	}
	return x, ctx.Err()
}

func readOneFile(ctx context.Context, table Table) (string, error) {
	info := table.Info()
	snapshot, err := table.Snapshot(ctx, info.Current)
	if err != nil {
		return "", err
	} else if len(snapshot.Files()) == 0 {
		return "The table's metadata can be read, and it has no data files.", nil
	}
	source, err := open(ctx, info, snapshot.Files()[0])
	if err != nil {
		return "", err
	}
	return "The table's metadata and a data file can be read.", source.Close()
}

func (x *examination) tryChanging(ctx context.Context, table Table, probe scratch) {
	info, path := table.Info(), probe.path("probe")
	err := storage.CreateFrom(ctx, info.Store, path, []byte("onerow doctor"))
	if x.note("write", withAdvice(err, info), "A file can be written under %s.", info.Location) {
		ctx := context.WithoutCancel(ctx)
		err = cmp.Or(info.Store.Remove(ctx, path), probe.clear(ctx))
		if err != nil {
			err = fmt.Errorf("%w The probe %s is left, and can be deleted", withAdvice(err, info), path)
		}
		x.note("delete", err, "A file can be deleted.")
	}
	if at := slices.IndexFunc(info.Guards, func(guard engines.Warning) bool { return guard.Refuses }); at >= 0 {
		x.note("commit", errors.New(info.Guards[at].Message), "")
	} else if checker, checks := table.(CommitChecker); checks {
		seen, err := checker.CheckCommit(ctx)
		x.note("commit", withAdvice(err, info), "%s", seen)
	}
}

// withAdvice adds the way out to the file system's errors. An object store's have their own.
func withAdvice(err error, info Info) error {
	if err == nil || engines.KindOf(err) != "" || !storage.IsLocal(info.Location) {
		return err
	}
	return fmt.Errorf("%w. Run the worker as a user who may write to %s.", err, storage.LocalPath(info.Location))
}
