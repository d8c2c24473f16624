package deltalog

import (
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/onerow/onerow/engines/internal/columns"
)

// PartitionValues returns a file's value in each partition column, by field id. Nil is NULL.
func (s *Schema) PartitionValues(stored StringMap) (map[int]*columns.Value, error) {
	values := make(map[int]*columns.Value, len(s.Partitions))
	for _, column := range s.Partitions {
		text := stored.find(column.Physical[0])
		if text == "" || text == "__HIVE_DEFAULT_PARTITION__" && column.Kind != columns.Text {
			values[column.ID] = nil
		} else if values[column.ID] = parseValue(text, column.Type); values[column.ID] == nil {
			return nil, fmt.Errorf("its value for the partition column %q is no %s", column.Name, column.Type.Name)
		}
	}
	return values, nil
}

func (s StringMap) find(name string) string {
	for key, value := range s {
		if value != nil && strings.EqualFold(key, name) {
			return *value
		}
	}
	return ""
}

// parseValue reads a partition value or a statistic. It returns nil for text that is not of the type.
func parseValue(text string, as columns.Type) *columns.Value {
	var value columns.Value
	var err error
	switch as.Kind {
	case columns.Bool:
		var truth bool
		truth, err = strconv.ParseBool(text)
		if truth {
			value.Int = 1
		}
	case columns.Int:
		value.Int, err = strconv.ParseInt(text, 10, 64)
	case columns.Float32:
		value, err = parseFloat(text, 32)
	case columns.Float64:
		value, err = parseFloat(text, 64)
	case columns.Decimal:
		return parseDecimal(text, as.Scale)
	case columns.Date:
		var day time.Time
		day, err = time.Parse(time.DateOnly, text)
		value.Int = day.Unix() / (24 * 60 * 60)
	case columns.Timestamp, columns.TimestampTZ:
		return parseTimestamp(text)
	case columns.Text, columns.Binary:
		value.Bytes = []byte(text)
	default:
		return nil
	}
	if err != nil {
		return nil
	}
	return &value
}

func parseFloat(text string, bits int) (columns.Value, error) {
	number, err := strconv.ParseFloat(text, bits)
	return columns.FloatValue(number), err
}

func parseDecimal(text string, scale int) *columns.Value {
	number, isNumber := new(big.Rat).SetString(text)
	if !isNumber {
		return nil
	}
	number.Mul(number, new(big.Rat).SetInt(decimal128.GetScaleMultiplier(scale).BigInt()))
	if !number.IsInt() || number.Num().BitLen() > 127 {
		return nil
	}
	return new(columns.DecimalValue(decimal128.FromBigInt(number.Num())))
}

// parseTimestamp treats a time without a zone as UTC, because the log does not record the writer's zone. A bare
// date was written before the column was widened to a timestamp.
func parseTimestamp(text string) *columns.Value {
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", time.DateOnly} {
		if instant, err := time.Parse(layout, strings.Replace(text, " ", "T", 1)); err == nil {
			return &columns.Value{Int: instant.UnixMicro()}
		}
	}
	return nil
}
