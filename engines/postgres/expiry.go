package postgres

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/onerow/onerow/engines"
)

// keptRun is the backup of one run, or its removed and moved rows, or the tombstones that it last wrote.
type keptRun struct {
	OID     uint32
	Name    string
	Comment string
	MayDrop bool

	record runRecord
	// own is false for a run on another partition of the same table, or on a table that has been
	// dropped.
	own    bool
	tables []keptTable
}

// keptTable is one of the tables or materialized views of a keptRun.
type keptTable struct {
	relation

	Bytes int64
}

// expired is always false for tables that the user asked to keep, since they have no expiry time.
func (k keptRun) expired(now time.Time) bool {
	return !k.record.Expires.IsZero() && !k.record.Expires.After(now)
}

// dropStatements drops views before the tables that they read, and children before their parents.
func (k keptRun) dropStatements() []string {
	return each(k.tables, func(t keptTable) string { return "DROP " + t.keyword() + " " + t.SQL })
}

func tableOID(tableID string) (database string, oid uint32) {
	cut := strings.LastIndex(tableID, "/") + 1
	number, _ := strconv.ParseUint(tableID[cut:], 10, 32) // No table has the OID 0.
	return tableID[:cut], uint32(number)
}

// keptRuns lists what runs have kept for the table and for the rest of its partition tree. It includes
// what they kept for dropped tables, which nothing else would ever clean up.
func (s *session) keptRuns(ctx context.Context, tableID string) ([]keptRun, error) {
	runs, err := collect[keptRun](ctx, s, `
		SELECT c.oid, relname AS name, description AS comment, pg_has_role(relowner, 'USAGE') AS may_drop
		FROM pg_class c JOIN pg_description ON objoid = c.oid AND classoid = 'pg_class'::regclass AND objsubid = 0
		WHERE relkind IN ('r', 'm') AND relname ~ '_(removed|backup|deleted)_[0-9a-f]{8,32}$' ORDER BY c.oid`)
	if err != nil || len(runs) == 0 {
		return nil, err
	}
	database, target := tableOID(tableID)
	var ours []keptRun
	var originals []uint32
	for _, run := range runs {
		unreadable := json.Unmarshal([]byte(run.Comment), &run.record) != nil || run.record.Format < recordFormat || run.record.Format > mergingFormat
		// A comment that was copied to another table, or restored from a dump, refers to different OIDs.
		copied := len(run.record.Parts) > 0 && run.record.Parts[0].Copy != run.OID
		if in, original := tableOID(run.record.TableID); !unreadable && !copied && in == database && strings.Contains(run.Name, "_"+run.record.RunID) {
			ours, originals = append(ours, run), append(originals, original)
		}
	}
	relationships, err := collect[struct{ Own, Related bool }](ctx, s, `
		SELECT original = $2 OR $2 IN (SELECT relid::oid FROM pg_partition_ancestors(original)) AS own,
			NOT EXISTS (SELECT FROM pg_class WHERE oid = original) OR (pg_partition_root(original) = pg_partition_root($2::oid)) IS TRUE AS related
		FROM unnest($1::oid[]) WITH ORDINALITY given(original, place) ORDER BY place`, originals, target)
	runs = nil
	for i, relationship := range relationships {
		ours[i].own = relationship.Own
		if relationship.Own || relationship.Related && ours[i].MayDrop {
			runs = append(runs, ours[i])
		}
	}
	return runs, err
}

// findTables fills in the run's tables. Any user can write a comment, so a table counts only if
// it has the name that the run would have given it, and the same owner as the comment.
func (s *session) findTables(ctx context.Context, run *keptRun) (err error) {
	oids := []uint32{run.OID}
	for _, created := range run.record.copies() {
		oids = append(oids, created.Copy, created.Source)
	}
	run.tables, err = collect[keptTable](ctx, s, `
		SELECT c.oid, nspname AS schema, relname AS name, format('%I.%I', nspname, relname) AS sql, relkind::text AS kind,
			coalesce(pg_total_relation_size(c.oid), 0) AS bytes
		FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
		WHERE c.oid = ANY ($1) AND relkind IN ('r', 'm') AND relowner = (SELECT relowner FROM pg_class WHERE oid = $2)
			AND relname ~ $3
		ORDER BY relkind, c.oid DESC`, oids, run.OID, "_(removed|moved|backup|deleted)_"+regexp.QuoteMeta(run.record.RunID)+`[0-9a-f]*(_\d+)?(_source)?$`)
	return err
}

// inShortTransaction runs work in a transaction with a short lock timeout, and commits it.
func (s *session) inShortTransaction(ctx context.Context, work func() error) error {
	defer s.rollBack(ctx)
	err := s.begin(ctx, "", fmt.Sprintf("SET LOCAL lock_timeout = %d", minLockTimeout.Milliseconds()))
	if err == nil {
		err = work()
	}
	if err != nil {
		return err
	}
	return s.run(ctx, "COMMIT")
}

// drop drops all of a run's tables or none. It returns a warning if the server refuses, for example
// because a view depends on one of them or another session is reading it.
func (s *session) drop(ctx context.Context, run keptRun) ([]engines.Warning, error) {
	err := s.inShortTransaction(ctx, func() error {
		// DROP works by name, so read the current names again.
		if err := s.findTables(ctx, &run); err != nil {
			return err
		}
		return s.run(ctx, run.dropStatements()...)
	})
	if server, ok := errors.AsType[*pgconn.PgError](err); ok && (statementError(err) != nil || server.Code == lockNotAvailable) {
		return []engines.Warning{warn(WarnNotDropped, "%s is no longer needed for an undo, and cannot be dropped: %s.", quoteName(run.Name), causeOf(server))}, nil
	}
	return nil, err
}

// dropExpired is the last step of a run. A failure is only a warning, since the next run or a vacuum
// will try again.
func (s *session) dropExpired(ctx context.Context, job engines.Job) []engines.Warning {
	var warnings []engines.Warning
	runs, err := s.keptRuns(ctx, job.TableID)
	for i := 0; err == nil && i < len(runs); i++ {
		if runs[i].expired(job.Now) {
			s.reportStep("dropping the expired rows of earlier runs")
			var refusal []engines.Warning
			refusal, err = s.drop(ctx, runs[i])
			warnings = append(warnings, refusal...)
		}
	}
	if err != nil {
		return []engines.Warning{warn(WarnNotDropped, "The expired rows of earlier runs were not dropped: %v", Explain(s.name, err))}
	}
	return warnings[:min(len(warnings), 1)]
}
