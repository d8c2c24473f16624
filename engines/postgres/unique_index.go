package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/onerow/onerow/engines"
)

const (
	maxIndexColumns = 32
	// maxIndexEntryBytes is the B-tree entry size limit, minus the entry's header and NULL bitmap.
	maxIndexEntryBytes    = 2704 - 16
	nullsNotDistinctSince = 15
)

// keyWidth returns SQL for an upper bound on the bytes that a row's key would take in an index.
func (p *plan) keyWidth() string {
	const padding, maxFixedBytes = 8, 16
	var fixed int
	var widths []string
	for _, key := range p.keys[:min(len(p.keys), maxIndexColumns)] {
		fixed += padding
		if key.fixedWidth() {
			fixed += maxFixedBytes
		} else {
			widths = append(widths, "coalesce(pg_column_size("+key.sql+"), 0)::bigint")
		}
	}
	return strings.Join(append(widths, fmt.Sprint(fixed)), " + ")
}

// uniqueIndex returns the statement that would keep duplicates out, or "" if the server would not run one.
// A change log gets none, since it must go on taking several rows for a key.
func (p *plan) uniqueIndex(ctx context.Context, maxKeyBytes int64) (string, error) {
	if p.rule.HasMarkers() || p.table.inherited() || len(p.keys) > maxIndexColumns || maxKeyBytes > maxIndexEntryBytes {
		return "", nil
	}
	// A unique index on a partitioned table must include every partition key column, with the same
	// collation.
	uncovered, err := p.count(ctx, `
		SELECT count(*) FROM pg_partitioned_table CROSS JOIN unnest(partattrs::int2[], partcollation::oid[]) split(number, collated)
			LEFT JOIN pg_attribute ON attrelid = partrelid AND attnum = number AND attcollation = collated
		WHERE partrelid = ANY ($1) AND (quote_ident(attname) = ANY ($2)) IS NOT TRUE`,
		p.table.oids(), each(p.keys, func(key expression) string { return key.sql }))
	if err != nil || uncovered > 0 {
		return "", err
	}
	root := p.table.root()
	definition, plain := p.indexDefinition()
	if !plain {
		// Only the server knows which expressions it will index, so it is asked with an empty table.
		rejection, err := p.probe(ctx, "CREATE TEMP TABLE onerow_probe (LIKE "+root.SQL+" INCLUDING GENERATED)",
			"CREATE UNIQUE INDEX ON pg_temp.onerow_probe "+definition)
		if err != nil || rejection != nil {
			return "", err
		}
	}
	statement := "CREATE UNIQUE INDEX"
	if !root.partitioned() {
		statement += " CONCURRENTLY"
	}
	return fmt.Sprintf("%s ON %s %s;", statement, root.SQL, definition), nil
}

// indexDefinition is what follows the table's name. It is plain if it only lists ordinary columns.
func (p *plan) indexDefinition() (definition string, plain bool) {
	conditions := p.table.conditions(p.rule.Filter, quoteText)
	if empty := hasEmptyKey(p.keys); empty != "" && p.rule.NullsDistinct {
		conditions = append(conditions, "NOT ("+empty+")")
	}
	plain = len(conditions) == 0
	keys := each(p.keys, func(key expression) string {
		at := slices.Index(columnList(p.table.attributes), key.sql)
		plain = plain && at >= 0 && !p.table.attributes[at].Generated
		if at < 0 {
			return "(" + key.sql + ")"
		}
		return key.sql
	})
	definition = "(" + commas(keys) + ")"
	if (p.rule.WholeRow || p.job.Action.NullKeys == engines.NullsEqual) && p.version() >= nullsNotDistinctSince {
		definition += " NULLS NOT DISTINCT"
	}
	return definition + whereClause(conditions), plain
}
