package report

import (
	"cmp"
	"encoding/binary"
	"io"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/datatype"
	"github.com/onerow/onerow/engines/internal/columns"
	"github.com/onerow/onerow/engines/internal/parquet/pqfile"
	"github.com/onerow/onerow/engines/internal/parquet/pqwrite"
)

// parquetFile buffers one row group at a time.
type parquetFile struct {
	writer          *pqwrite.Writer
	columns         []*parquetColumn
	bytes, maxBytes int
}

type parquetColumn struct {
	datatype.Column
	parquetType
	batches []pqfile.PlainBatch
}

// parquetType is how a column is stored, and how its text is appended as a PLAIN value.
type parquetType struct {
	physical parquet.Type
	logical  schema.LogicalType
	length   int
	encode   func(to []byte, text string) ([]byte, error)
}

func newParquet(out io.Writer, table []datatype.Column, memoryLimit int64) (_ *parquetFile, err error) {
	f := &parquetFile{maxBytes: int(min(memoryLimit/16, 64<<20))}
	fields := make(schema.FieldList, len(table))
	for i, column := range table {
		as := typeOf(column)
		f.columns = append(f.columns, &parquetColumn{Column: column, parquetType: as})
		if fields[i], err = schema.NewPrimitiveNodeLogical(column.Name, parquet.Repetitions.Optional, as.logical, as.physical, as.length, -1); err != nil {
			return nil, err
		}
	}
	root, err := schema.NewGroupNode("schema", parquet.Repetitions.Required, fields, -1)
	if err == nil {
		f.writer, err = pqwrite.NewWriter(out, root, parquet.WithCompression(compress.Codecs.Zstd))
	}
	return f, err
}

func (f *parquetFile) add(values [][]byte) (err error) {
	for i, column := range f.columns {
		if last := len(column.batches) - 1; last < 0 || len(column.batches[last].Values) >= pqwrite.PageBytes/8 {
			column.batches = append(column.batches, pqfile.PlainBatch{})
		}
		batch := &column.batches[len(column.batches)-1]
		batch.DefLevels, f.bytes = append(batch.DefLevels, int16(columns.BoolAsInt(values[i] != nil))), f.bytes+len(values[i])+8
		if values[i] == nil {
			continue
		}
		if batch.Values, err = column.encode(batch.Values, columns.AsString(values[i])); err != nil {
			// The cause would quote the value.
			return engines.Invalid.Errorf("%s has a value that Parquet cannot hold, such as NaN or a year beyond 9999. Write the report as .csv.", column.Column)
		}
	}
	if f.bytes < f.maxBytes {
		return nil
	}
	return f.flush()
}

func (f *parquetFile) flush() error {
	if f.bytes == 0 {
		return nil
	}
	f.bytes = 0
	return f.writer.WriteRowGroup(func(column int, to *pqwrite.ChunkWriter) (err error) {
		for _, batch := range f.columns[column].batches {
			err = cmp.Or(err, to.Write(batch))
		}
		f.columns[column].batches = nil
		return err
	})
}

func (f *parquetFile) close() error {
	if err := f.flush(); err != nil {
		return err
	}
	return f.writer.Close()
}

var decimalPattern = regexp.MustCompile(`^(?:decimal|numeric)\((\d+), ?(\d+)\)$`)

// typeOf keeps numbers, booleans and times as they are. Everything else is text.
func typeOf(column datatype.Column) parquetType {
	switch column.Kind {
	case datatype.Boolean:
		return parquetType{physical: parquet.Types.Boolean, encode: func(to []byte, text string) ([]byte, error) {
			return append(to, byte(columns.BoolAsInt(text == "true"))), nil
		}}
	case datatype.Integer:
		return parquetType{physical: parquet.Types.Int64, encode: func(to []byte, text string) ([]byte, error) {
			number, err := strconv.ParseInt(text, 10, 64)
			return binary.LittleEndian.AppendUint64(to, uint64(number)), err
		}}
	case datatype.Float:
		return parquetType{physical: parquet.Types.Double, encode: func(to []byte, text string) ([]byte, error) {
			number, err := strconv.ParseFloat(text, 64)
			return binary.LittleEndian.AppendUint64(to, math.Float64bits(number)), err
		}}
	case datatype.Date:
		return parquetType{physical: parquet.Types.Int32, logical: schema.DateLogicalType{}, encode: func(to []byte, text string) ([]byte, error) {
			seconds, err := parseTicks(text, time.Time.Unix, math.MaxInt32*columns.SecondsPerDay, time.DateOnly)
			return binary.LittleEndian.AppendUint32(to, uint32(seconds/columns.SecondsPerDay)), err
		}}
	case datatype.Timestamp, datatype.TimestampTZ:
		return timestampType(column)
	}
	if parts := decimalPattern.FindStringSubmatch(column.Type); parts != nil {
		precision, _ := strconv.Atoi(parts[1])
		scale, _ := strconv.Atoi(parts[2])
		if precision <= decimal128.MaxPrecision && scale <= precision {
			return decimalType(int32(precision), int32(scale))
		}
	}
	return parquetType{physical: parquet.Types.ByteArray, logical: schema.StringLogicalType{}, encode: func(to []byte, text string) ([]byte, error) {
		text = strings.ToValidUTF8(text, string(utf8.RuneError))
		return append(binary.LittleEndian.AppendUint32(to, uint32(len(text))), text...), nil
	}}
}

func timestampType(column datatype.Column) parquetType {
	unit, ticksOf, layout := schema.TimeUnitMicros, time.Time.UnixMicro, time.DateTime
	if strings.HasSuffix(column.Type, "_ns") {
		unit, ticksOf = schema.TimeUnitNanos, time.Time.UnixNano
	}
	if column.Kind == datatype.TimestampTZ {
		layout += "Z07"
	}
	logical := schema.NewTimestampLogicalType(column.Kind == datatype.TimestampTZ, unit)
	return parquetType{physical: parquet.Types.Int64, logical: logical, encode: func(to []byte, text string) ([]byte, error) {
		ticks, err := parseTicks(text, ticksOf, math.MaxInt64, layout)
		return binary.LittleEndian.AppendUint64(to, uint64(ticks)), err
	}}
}

// parseTicks gives PostgreSQL's infinity the greatest value, as DuckDB does.
func parseTicks(text string, ticksOf func(time.Time) int64, infinity int64, layout string) (int64, error) {
	switch text {
	case "infinity":
		return infinity, nil
	case "-infinity":
		return -infinity, nil
	}
	instant, err := time.Parse(layout, text)
	return ticksOf(instant), err
}

func decimalType(precision, scale int32) parquetType {
	logical := schema.NewDecimalLogicalType(precision, scale)
	return parquetType{physical: parquet.Types.FixedLenByteArray, logical: logical, length: 16, encode: func(to []byte, text string) ([]byte, error) {
		// The text has exactly as many decimals as the scale.
		unscaled, isNumber := new(big.Int).SetString(strings.Replace(text, ".", "", 1), 10)
		if !isNumber || unscaled.BitLen() > 127 {
			return to, strconv.ErrSyntax
		}
		number := decimal128.FromBigInt(unscaled)
		return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(to, uint64(number.HighBits())), number.LowBits()), nil
	}}
}
