package report

import (
	"encoding/csv"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/onerow/onerow/engines/datatype"
	"github.com/onerow/onerow/engines/internal/columns"
)

type csvFile struct {
	out     *csv.Writer
	columns []datatype.Column
	line    []string
}

func newCSV(out io.Writer, columns []datatype.Column) (*csvFile, error) {
	f := &csvFile{out: csv.NewWriter(out), columns: columns}
	for _, column := range columns {
		f.line = append(f.line, asText(column.Name))
	}
	return f, f.out.Write(f.line)
}

// asText puts an apostrophe before what a spreadsheet would run as a formula. Some take the full-width signs too.
func asText(value string) string {
	if first, _ := utf8.DecodeRuneInString(strings.TrimLeft(value, " ")); strings.ContainsRune("=+-@\t\r\n＝＋－＠", first) {
		return "'" + value
	}
	return value
}

func (f *csvFile) add(values [][]byte) error {
	for i, value := range values {
		if f.line[i] = columns.AsString(value); !f.columns[i].Kind.IsNumber() {
			f.line[i] = asText(f.line[i])
		}
	}
	return f.out.Write(f.line)
}

func (f *csvFile) close() error {
	f.out.Flush()
	return f.out.Error()
}
