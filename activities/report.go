package activities

import (
	"context"
	"path"
	"path/filepath"
	"strings"

	"github.com/onerow/onerow/engines"
)

// Reports says where a worker may write reports. The zero value allows none.
type Reports struct {
	// Folder is a local folder or an object store's URL. A report with a relative path goes there.
	Folder string
	// Anywhere also allows a full path outside it. It is for a worker that serves only the command that it is part of.
	Anywhere bool
}

// Locate returns the full path of an action's report.
func (r Reports) Locate(report string) (string, error) {
	folder := strings.TrimSuffix(filepath.ToSlash(r.Folder), "/") + "/"
	inside := strings.TrimPrefix(filepath.ToSlash(report), folder)
	switch isURL := strings.Contains(inside, "://"); {
	case r.Anywhere && (isURL || filepath.IsAbs(report)):
		return report, nil
	case r.Folder == "":
		return "", engines.Invalid.Errorf(`report: the worker's config names no place for reports. Add "reports: FOLDER" to it, with a folder or an object store's URL.`)
	case isURL || !filepath.IsLocal(inside):
		return "", engines.Invalid.Errorf("report: the worker writes reports only under %s, and %s is not there. Give just the file's name.", r.Folder, report)
	}
	return folder + path.Clean(inside), nil
}

// WriteReport lists every row of every duplicated key in the action's report. No row passes through Temporal.
func (a *Activities) WriteReport(ctx context.Context, step Step) (engines.Report, error) {
	return onEngine(ctx, a, step.Job.Table, "", func(ctx context.Context, engine engines.Engine, try *attempt) (report engines.Report, err error) {
		reporter, canReport := engine.(engines.Reporter)
		if !canReport {
			return report, engines.Invalid.Errorf("%s: its engine cannot write a report. Leave report out.", step.Job.Table)
		}
		if report.Path, err = a.Reports.Locate(step.Job.Action.Report); err == nil {
			report.Rows, err = reporter.WriteReport(ctx, step.Job, step.Found, report.Path, try)
		}
		return report, err
	})
}
