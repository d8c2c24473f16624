package iceberg

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/apache/iceberg-go"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/columns"
	"github.com/onerow/onerow/engines/internal/lake"
)

// partitionCache interns partitions, so that a snapshot's files in the same partition share one *lake.Partition.
type partitionCache struct {
	table  *loadedTable
	specs  map[int32][]partitionField
	byName map[string]*lake.Partition
}

type partitionField struct {
	iceberg.PartitionField
	// source is the type of the field's source column.
	source columns.Type
}

func (p *partitionCache) fields(specID int32) ([]partitionField, error) {
	if fields, known := p.specs[specID]; known {
		return fields, nil
	}
	spec := p.table.metadata.PartitionSpecByID(int(specID))
	if spec == nil {
		return nil, engines.Refused.Errorf("%s has files of partition spec %d, which its metadata lacks.", p.table.name, specID)
	}
	var fields []partitionField
	for _, field := range spec.Fields() {
		if _, isVoid := field.Transform.(iceberg.VoidTransform); isVoid {
			continue
		}
		result := partitionField{PartitionField: field}
		if path := p.table.findField(field.SourceID()); path != nil {
			result.source = path.Leaf().Type
		}
		fields = append(fields, result)
	}
	if p.specs == nil {
		p.specs, p.byName = map[int32][]partitionField{}, map[string]*lake.Partition{}
	}
	p.specs[specID] = fields
	return fields, nil
}

func (p *partitionCache) of(stored iceberg.DataFile) (*lake.Partition, error) {
	fields, err := p.fields(stored.SpecID())
	if err != nil {
		return nil, err
	}
	result := &lake.Partition{Scheme: strconv.Itoa(int(stored.SpecID())), Values: map[int]*columns.Value{}}
	name := []byte(result.Scheme)
	if len(fields) > 0 {
		values := stored.Partition()
		for _, field := range fields {
			// The sign tells -0.0 from 0.0, which are one value and two partitions.
			name = fmt.Appendf(name, "/%x %d", valueOf(values[field.FieldID], columns.Type{}), signClass(values[field.FieldID]))
			result.Sources = append(result.Sources, field.SourceIDs...)
			if _, isIdentity := field.Transform.(iceberg.IdentityTransform); isIdentity {
				result.Values[field.SourceID()] = valueOf(values[field.FieldID], field.source)
			}
		}
	}
	if known := p.byName[string(name)]; known != nil {
		return known, nil
	}
	p.byName[string(name)] = result
	return result, nil
}

// eachPartitionValue calls visit with the transform and the file's value of each partition field whose source is
// this column.
func (s *snapshot) eachPartitionValue(file *lake.File, field columns.Field, visit func(iceberg.Transform, *columns.Value)) {
	stored := s.data[file.ID()].DataFile()
	for _, part := range s.partitions.specs[stored.SpecID()] {
		if len(part.SourceIDs) == 1 && part.SourceID() == field.ID {
			visit(part.Transform, valueOf(stored.Partition()[part.FieldID], columns.Type{}))
		}
	}
}

func (s *snapshot) Bounds(file *lake.File, field columns.Field) columns.Bounds {
	if value, shared := file.Partition.Values[field.ID]; shared {
		return columns.Bounds{Min: value, Max: value, NoNulls: value != nil, AllNull: value == nil}
	}
	if field.Kind > columns.UUID {
		return columns.Bounds{}
	}
	bounds := recordedBounds(s.data[file.ID()].DataFile(), field)
	if bounds.Min == nil && bounds.Max == nil {
		s.eachPartitionValue(file, field, func(transform iceberg.Transform, value *columns.Value) {
			if from, to, isTime := partitionTimeRange(transform, value); isTime {
				bounds.Min, bounds.Max = new(instantValue(from, field.Type)), new(instantValue(to.Add(-1), field.Type))
			}
		})
	}
	return bounds
}

// partitionTimeRange returns the time range that a year, month, day or hour partition covers.
func partitionTimeRange(transform iceberg.Transform, value *columns.Value) (from, to time.Time, isTime bool) {
	// Early writers rounded times before 1970 the wrong way.
	if value == nil || value.Int <= 0 {
		return from, to, false
	}
	epoch, n := time.Unix(0, 0).UTC(), int(value.Int)
	switch transform.(type) {
	case iceberg.YearTransform:
		return epoch.AddDate(n, 0, 0), epoch.AddDate(n+1, 0, 0), true
	case iceberg.MonthTransform:
		return epoch.AddDate(0, n, 0), epoch.AddDate(0, n+1, 0), true
	case iceberg.DayTransform:
		return epoch.AddDate(0, 0, n), epoch.AddDate(0, 0, n+1), true
	case iceberg.HourTransform:
		return time.Unix(value.Int*3600, 0), time.Unix((value.Int+1)*3600, 0), true
	}
	return from, to, false
}

func (s *snapshot) PartitionMayContain(file *lake.File, field columns.Field, values []columns.Value) bool {
	mayHold := true
	s.eachPartitionValue(file, field, func(transform iceberg.Transform, partition *columns.Value) {
		switch transform.(type) {
		case iceberg.BucketTransform, iceberg.TruncateTransform:
			mayHold = mayHold && slices.ContainsFunc(values, func(value columns.Value) bool {
				result := applyTransform(transform, value, field.Type)
				return result == nil || partition != nil && result.Compare(*partition) == 0
			})
		}
	})
	return mayHold
}

func describePartitioning(spec iceberg.PartitionSpec, schema *iceberg.Schema) (fields []string) {
	for i := range spec.NumFields() {
		field := spec.Field(i)
		switch column, _ := schema.FindColumnName(field.SourceID()); field.Transform.(type) {
		case iceberg.VoidTransform:
		case iceberg.IdentityTransform:
			fields = append(fields, column)
		default:
			fields = append(fields, fmt.Sprintf("%s(%s)", field.Transform, column))
		}
	}
	return fields
}
