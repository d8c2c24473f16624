package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/onerow/onerow/engines"
)

// The codes of the warnings that only PostgreSQL gives.
const (
	WarnRowSecurity     = "row_security"
	WarnPrivileges      = "privileges"
	WarnStandby         = "standby"
	WarnChildColumns    = "child_columns"
	WarnReplicaIdentity = "replica_identity"
	WarnPublication     = "publication"
	WarnSharedIdentity  = "shared_replica_identity"
	WarnNotDropped      = "not_dropped"
	WarnTriggers        = "triggers"
	WarnReferences      = "references"
)

func warn(code, format string, args ...any) engines.Warning {
	return engines.Warning{Code: code, Message: fmt.Sprintf(format, args...)}
}

func guard(code, format string, args ...any) engines.Warning {
	warning := warn(code, format, args...)
	warning.Refuses = true
	return warning
}

// refuseHiddenRows fails if row-level security hides rows. It is for steps that cannot defer that
// guard to a later step.
func (s *session) refuseHiddenRows(relations ...relation) error {
	return engines.Refusal(s.name, hiddenRows(relations...))
}

func hiddenRows(relations ...relation) []engines.Warning {
	at := slices.IndexFunc(relations, func(r relation) bool { return r.HidesRows })
	if at < 0 {
		return nil
	}
	return []engines.Warning{guard(WarnRowSecurity, "Row-level security may hide rows of %s from this role. "+
		"Connect as a role with BYPASSRLS, or as the owner of a table that does not force it.", relations[at].SQL)}
}

// guards returns the warnings and refusals that apply whichever rows are removed.
func (p *plan) guards(ctx context.Context) ([]engines.Warning, error) {
	warnings := slices.Concat(p.missingPrivileges(), p.childColumns())
	triggers, err := p.triggers(ctx, p.table.oids(), onDelete)
	if err != nil {
		return nil, err
	}
	if len(triggers) > 0 {
		warnings = append(warnings, warn(WarnTriggers, "Removing rows fires %s. "+
			"The run is rolled back if that keeps a row or removes another from the table.", triggerNames(triggers)))
	}
	var standby bool
	if err := p.QueryRow(ctx, "SELECT pg_is_in_recovery()").Scan(&standby); err != nil {
		return nil, err
	} else if standby {
		return append(warnings, guard(WarnStandby, "The server is a read-only standby. Connect to the primary.")), nil
	}
	unpublishable, err := p.checkReplication(ctx, p.table.root(), publishedDelete)
	return append(warnings, unpublishable...), err
}

func (p *plan) missingPrivileges() []engines.Warning {
	root := p.table.root()
	var grants []string
	if !root.MayDelete {
		grants = append(grants, "DELETE ON "+root.SQL)
	}
	if !root.MayUpdate {
		grants = append(grants, "UPDATE ON "+root.SQL+" (one column is enough; it locks the rows that stay)")
	}
	if len(grants) == 0 {
		return nil
	}
	return []engines.Warning{guard(WarnPrivileges, "This role needs %s. Grant that, or connect as the table's owner.",
		strings.Join(grants, " and "))}
}

func (p *plan) childColumns() []engines.Warning {
	at := slices.IndexFunc(p.table.tree, func(r relation) bool { return r.Columns > p.table.root().Columns })
	if at < 0 || !p.rule.WholeRow {
		return nil
	}
	return []engines.Warning{guard(WarnChildColumns, "The child table %s has columns of its own, which the key * would not compare. "+
		"Run on each child, or name the key's columns.", p.table.tree[at].SQL)}
}

// event is a kind of statement, as encoded in pg_trigger.tgtype and pg_rewrite.ev_type.
type event struct {
	triggerBit int
	ruleType   string
}

var (
	onInsert = event{1 << 2, "3"}
	onDelete = event{1 << 3, "4"}
	onUpdate = event{1 << 4, "2"}
)

// trigger is a user's trigger or rule.
type trigger struct {
	Name string
	// PerStatement ones fire only for the relation that the statement names.
	PerStatement bool
}

// triggers looks at every relation, since a partition can have triggers that its parent lacks.
func (s *session) triggers(ctx context.Context, relations []uint32, on event) ([]trigger, error) {
	return collect[trigger](ctx, s, `
		SELECT format('the trigger %I on %s', tgname, tgrelid::regclass) AS name, tgtype & 1 = 0 AS per_statement
		FROM pg_trigger t WHERE tgrelid = ANY ($1) AND tgtype & $2::int <> 0 AND tgenabled <> 'D' AND NOT tgisinternal
			AND NOT EXISTS (SELECT FROM pg_trigger parent WHERE parent.oid = t.tgparentid AND parent.tgrelid = ANY ($1))
		UNION ALL
		SELECT format('the rule %I on %s', rulename, ev_class::regclass), true
		FROM pg_rewrite WHERE ev_class = ANY ($1) AND ev_type::text = $3 AND ev_enabled <> 'D'
		ORDER BY 1`, relations, on.triggerBit, on.ruleType)
}

func triggerNames(triggers []trigger) string {
	const maxNamed = 10
	names := commas(each(triggers[:min(len(triggers), maxNamed)], func(t trigger) string { return t.Name }))
	if len(triggers) > maxNamed {
		names += fmt.Sprintf(" and %d more", len(triggers)-maxNamed)
	}
	if names == "" {
		return "a trigger on a related table"
	}
	return names
}
