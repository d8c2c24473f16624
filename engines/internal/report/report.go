// Package report writes the list of every row of every duplicated key, as CSV or Parquet.
package report

import (
	"context"
	"io"
	"strconv"
	"strings"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/datatype"
	"github.com/onerow/onerow/engines/internal/storage"
)

// Row is one line of a report.
type Row struct {
	// Group is the same for the rows of one key.
	Group  int64
	IsKept bool
	// Values holds each column's value as text, and nil for NULL. Times are in UTC, and start with the year.
	Values [][]byte
}

// encoder is one file format.
type encoder interface {
	// add keeps no reference to the values.
	add(values [][]byte) error
	close() error
}

// Write replaces the file with the rows that fill adds, and returns their number. The file appears whole or not at all.
func Write(ctx context.Context, path string, table []datatype.Column, resources engines.Resources, fill func(add func(Row) error) error) (rows int64, err error) {
	opener := storage.NewOpener(resources.Memory)
	defer opener.Close()
	store, err := opener.At(path, storage.Settings{}, nil)
	if err != nil {
		return 0, err
	}
	columns := append([]datatype.Column{{Name: "onerow_group", Kind: datatype.Integer}, {Name: "onerow_outcome", Kind: datatype.Text}}, table...)
	_, err = storage.Create(ctx, store, path, func(out io.Writer) (err error) {
		var file encoder
		if strings.HasSuffix(strings.ToLower(path), ".csv") {
			file, err = newCSV(out, columns)
		} else {
			file, err = newParquet(out, columns, resources.Memory.Limit())
		}
		if err != nil {
			return err
		}
		line, outcomes := make([][]byte, len(columns)), map[bool][]byte{true: []byte("kept"), false: []byte("removed")}
		rows = 0
		err = fill(func(row Row) error {
			line[0], line[1], rows = strconv.AppendInt(line[0][:0], row.Group, 10), outcomes[row.IsKept], rows+1
			copy(line[2:], row.Values)
			return file.add(line)
		})
		if err != nil {
			return err
		}
		return file.close()
	})
	return rows, err
}
