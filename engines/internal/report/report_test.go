package report_test

import (
	"bytes"
	"errors"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/datatype"
	"github.com/onerow/onerow/engines/internal/parquet/pqtest"
	"github.com/onerow/onerow/engines/internal/report"
	"github.com/onerow/onerow/internal/budget"
)

func TestAParquetReportKeepsTheColumnsTypes(t *testing.T) {
	w := pqtest.NewWorkbench(t)
	table := []datatype.Column{
		{Name: "paid", Kind: datatype.Boolean}, {Name: "x", Kind: datatype.Float}, {Name: "day", Kind: datatype.Date}, {Name: "at", Kind: datatype.TimestampTZ},
		{Name: "amount", Kind: datatype.Decimal, Type: "numeric(9,2)"}, {Name: "any", Kind: datatype.Decimal, Type: "numeric"}, {Name: "note", Kind: datatype.Text},
	}
	write := func(lines ...string) error {
		_, err := report.Write(t.Context(), filepath.Join(w.Folder, "r.parquet"), table, engines.Resources{Memory: budget.NewMemory(1 << 10)}, func(add func(report.Row) error) error {
			err := add(report.Row{Group: 1, IsKept: true, Values: make([][]byte, len(table))})
			for _, line := range lines {
				err = errors.Join(err, add(report.Row{Group: 1, Values: bytes.Split([]byte(line), []byte("|"))}))
			}
			return err
		})
		return err
	}
	require.NoError(t, write("true|-1.5|1969-12-31|2026-03-04 12:00:00.5+00|-0.25|1.10|=1", "false|Infinity|2026-01-01|2026-03-04 12:00:00Z|3.00|2|"))
	require.ErrorContains(t, write("true|1|2026-01-01|2026-03-04 12:00:00Z|NaN|1|"), "Write the report as .csv")
	w.Python(`
same([[str(value) for value in row.values()] for row in read("r.parquet").to_pylist()], [["1", "kept"] + ["None"] * 7,
    ["1", "removed", "True", "-1.5", "1969-12-31", "2026-03-04 12:00:00.500000+00:00", "-0.25", "1.10", "=1"],
    ["1", "removed", "False", "inf", "2026-01-01", "2026-03-04 12:00:00+00:00", "3.00", "2", ""]])
same(str(read("r.parquet").schema.field("amount").type), "decimal128(9, 2)")`)
}
