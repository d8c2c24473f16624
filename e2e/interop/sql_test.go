package interop

import (
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// null stands for NULL in a row.
const null = "null"

// row holds each value as the engine's client prints it.
type row []string

// sqlEngine is Spark or Trino.
type sqlEngine struct {
	run func(t *testing.T, statement string) ([]row, error)
	// printed caches the results of evaluate.
	printed sync.Map
}

func (e *sqlEngine) query(t *testing.T, statement string) []row {
	t.Helper()
	started := time.Now()
	rows, err := e.run(t, statement)
	t.Logf("%.1fs %.200s", time.Since(started).Seconds(), statement)
	require.NoError(t, err)
	return rows
}

// lines joins each row's values by spaces.
func lines(rows []row) []string {
	var joined []string
	for _, values := range rows {
		joined = append(joined, strings.Join(values, " "))
	}
	return joined
}

// evaluate replaces constant expressions by what the engine prints for them. No table is involved,
// so the result says what a table that holds those constants must return.
func (e *sqlEngine) evaluate(t *testing.T, expressions []row) []row {
	t.Helper()
	unknown := slices.Compact(slices.Sorted(slices.Values(slices.Concat(expressions...))))
	unknown = slices.DeleteFunc(unknown, func(expression string) bool {
		_, known := e.printed.Load(expression)
		return known
	})
	if len(unknown) > 0 {
		for i, value := range e.query(t, "SELECT "+strings.Join(unknown, ", "))[0] {
			e.printed.Store(unknown[i], value)
		}
	}
	rows := make([]row, len(expressions))
	for i := range expressions {
		for _, expression := range expressions[i] {
			value, _ := e.printed.Load(expression)
			rows[i] = append(rows[i], value.(string))
		}
	}
	return rows
}
