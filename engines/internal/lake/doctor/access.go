// Package doctor checks onerow's permissions on a lakehouse table, and checks the table's metadata against its
// files.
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

// checkList collects the results of checks.
type checkList []engines.Check

// record records a check, and reports whether it passed.
func (results *checkList) record(check string, err error, format string, args ...any) bool {
	result := engines.Check{Name: check, OK: err == nil, Message: fmt.Sprintf(format, args...)}
	if err != nil {
		result.Message = err.Error()
	}
	*results = append(*results, result)
	return result.OK
}

// CheckCatalog checks that a catalog lists its tables.
func CheckCatalog(ctx context.Context, catalog lake.Catalog) []engines.Check {
	var results checkList
	tables, err := catalog.Tables(ctx)
	results.record("catalog", err, "Tables listed: %d.", len(tables))
	return results
}

// CheckAccess checks that onerow has the permissions that a run on the table needs.
func CheckAccess(ctx context.Context, name engines.TableName, load func(context.Context, engines.TableName) (lake.Table, error)) []engines.Check {
	var results checkList
	table, err := load(ctx, name)
	if !results.record("catalog", err, "%s can be loaded.", name) {
		return results
	}
	info := table.Info()
	// The probe is named like a scratch file, so that vacuum deletes it if it is left behind.
	probe := lake.ScratchFor(info, lake.NewToken()[:8])
	_, err = info.Store.List(ctx, probe.Folder+"/")
	results.record("list", err, "Files under %s can be listed.", info.Location)
	seen, err := readOneFile(ctx, table)
	results.record("read", err, "%s", seen)
	if !engines.IsReadOnly(ctx) {
		results.checkWriteAccess(ctx, table, probe)
	}
	return results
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

func (results *checkList) checkWriteAccess(ctx context.Context, table lake.Table, probe lake.Scratch) {
	info, path := table.Info(), probe.Path("probe")
	err := storage.CreateFrom(ctx, info.Store, path, []byte("onerow doctor"))
	if results.record("write", withAdvice(err, info), "A file can be written under %s.", info.Location) {
		ctx := context.WithoutCancel(ctx)
		err = cmp.Or(info.Store.Remove(ctx, path), probe.Clear(ctx))
		if err != nil {
			err = fmt.Errorf("%w The probe %s is left, and can be deleted", withAdvice(err, info), path)
		}
		results.record("delete", err, "A file can be deleted.")
	}
	if at := slices.IndexFunc(info.Guards, func(guard engines.Warning) bool { return guard.Refuses }); at >= 0 {
		results.record("commit", errors.New(info.Guards[at].Message), "")
	} else if checker, checks := table.(lake.CommitChecker); checks {
		seen, err := checker.CheckCommit(ctx)
		results.record("commit", withAdvice(err, info), "%s", seen)
	}
}

// withAdvice adds a suggested fix to local file system errors. Object store errors already include one.
func withAdvice(err error, info lake.Info) error {
	if err == nil || engines.KindOf(err) != "" || !storage.IsLocal(info.Location) {
		return err
	}
	return fmt.Errorf("%w. Run the worker as a user who may write to %s.", err, storage.LocalPath(info.Location))
}
