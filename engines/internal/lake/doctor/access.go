// Package doctor checks the rights that onerow has on a lakehouse table, and the table's metadata against its files.
package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/lake"
	"github.com/onerow/onerow/engines/internal/storage"
)

// examination collects findings.
type examination []engines.Check

// note records a check, and reports whether it passed.
func (x *examination) note(check string, err error, format string, args ...any) bool {
	finding := engines.Check{Name: check, OK: err == nil, Message: fmt.Sprintf(format, args...)}
	if err != nil {
		finding.Message = err.Error()
	}
	*x = append(*x, finding)
	return finding.OK
}

// CheckCatalog checks that a catalog lists its tables.
func CheckCatalog(ctx context.Context, catalog lake.Catalog) []engines.Check {
	var x examination
	tables, err := catalog.Tables(ctx)
	x.note("catalog", err, "Tables listed: %d.", len(tables))
	return x
}

// CheckAccess checks that onerow has the rights that a run on the table needs.
func CheckAccess(ctx context.Context, name engines.TableName, load func(context.Context, engines.TableName) (lake.Table, error)) []engines.Check {
	var x examination
	table, err := load(ctx, name)
	if !x.note("catalog", err, "%s can be loaded.", name) {
		return x
	}
	info := table.Info()
	// The probe is named as scratch files are, so a vacuum takes one that is left behind.
	probe := lake.ScratchFor(info, lake.NewToken()[:8])
	_, err = info.Store.List(ctx, probe.Folder+"/")
	x.note("list", err, "Files under %s can be listed.", info.Location)
	seen, err := readOneFile(ctx, table)
	x.note("read", err, "%s", seen)
	if !engines.IsReadOnly(ctx) {
		x.tryChanging(ctx, table, probe)
	}
	return x
}

func readOneFile(ctx context.Context, table lake.Table) (string, error) {
	info := table.Info()
	snapshot, err := table.Snapshot(ctx, info.Current)
	if err != nil {
		return "", err
	} else if len(snapshot.Files()) == 0 {
		return "The table's metadata can be read, and it has no data files.", nil
	}
	source, err := lake.OpenFile(ctx, info, snapshot.Files()[0])
	if err != nil {
		return "", err
	}
	return "The table's metadata and a data file can be read.", source.Close()
}

func (x *examination) tryChanging(ctx context.Context, table lake.Table, probe lake.Scratch) {
	info, path := table.Info(), probe.Path("probe")
	err := storage.CreateFrom(ctx, info.Store, path, []byte("onerow doctor"))
	if x.note("write", withAdvice(err, info), "A file can be written under %s.", info.Location) {
		ctx := context.WithoutCancel(ctx)
		err = cmp.Or(info.Store.Remove(ctx, path), probe.Clear(ctx))
		if err != nil {
			err = fmt.Errorf("%w The probe %s is left, and can be deleted", withAdvice(err, info), path)
		}
		x.note("delete", err, "A file can be deleted.")
	}
	if at := slices.IndexFunc(info.Guards, func(guard engines.Warning) bool { return guard.Refuses }); at >= 0 {
		x.note("commit", errors.New(info.Guards[at].Message), "")
	} else if checker, checks := table.(lake.CommitChecker); checks {
		seen, err := checker.CheckCommit(ctx)
		x.note("commit", withAdvice(err, info), "%s", seen)
	}
}

// withAdvice adds the way out to the file system's errors. An object store's have their own.
func withAdvice(err error, info lake.Info) error {
	if err == nil || engines.KindOf(err) != "" || !storage.IsLocal(info.Location) {
		return err
	}
	return fmt.Errorf("%w. Run the worker as a user who may write to %s.", err, storage.LocalPath(info.Location))
}
