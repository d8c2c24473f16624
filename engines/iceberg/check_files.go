package iceberg

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/google/uuid"

	"github.com/onerow/onerow/engines/internal/columns"
	"github.com/onerow/onerow/engines/internal/lake"
	"github.com/onerow/onerow/engines/internal/storage"
)

var _ lake.AuditedSnapshot = (*snapshot)(nil)

func (s *snapshot) StatisticsProblem(file *lake.File, actual lake.MeasuredField) string {
	stored, field := s.data[file.ID()].DataFile(), actual.Field
	lower, upper := stored.LowerBoundValues()[field.ID], stored.UpperBoundValues()[field.ID]
	bounds := recordedBounds(stored, field)
	bounds.Min, bounds.Max = decodeBound(lower, field.Type), decodeBound(upper, field.Type)
	switch nans, counted := stored.NaNValueCounts()[field.ID]; {
	case field.Kind == columns.UUID:
		// Check only onerow's files. Java's own writers also produce such bounds, so their files would never pass.
		if strings.HasPrefix(storage.Base(file.Path), "onerow-") && compareSigned(lower, upper) > 0 {
			return "has bounds that do not hold in Java's order of UUIDs"
		}
	case !field.Kind.IsFloat():
	case actual.NaNs > 0 && nans == 0 && (counted || upper != nil):
		return "has NaNs that are not counted"
	case actual.HasBounds && nans >= file.Rows:
		return "has numbers, and is recorded as all NaN"
	default:
		bounds.Min, bounds.Max = decodeFloatBound(lower), decodeFloatBound(upper)
	}
	return actual.ProblemWith(bounds)
}

func decodeFloatBound(stored []byte) *columns.Value {
	number := math.NaN()
	if len(stored) == 4 {
		number = float64(math.Float32frombits(binary.LittleEndian.Uint32(stored)))
	} else if len(stored) == 8 {
		number = math.Float64frombits(binary.LittleEndian.Uint64(stored))
	}
	if math.IsNaN(number) {
		return nil // Readers ignore it.
	}
	return new(columns.FloatValue(number))
}

// compareSigned compares UUIDs as Java does, with each half signed. It returns 0 if either value is not a UUID.
func compareSigned(a, b []byte) int {
	if len(a) != len(uuid.Nil) || len(b) != len(uuid.Nil) {
		return 0
	}
	a, b = slices.Clone(a), slices.Clone(b)
	a[0], a[8], b[0], b[8] = a[0]^0x80, a[8]^0x80, b[0]^0x80, b[8]^0x80
	return bytes.Compare(a, b)
}

// MetadataFaults finds manifests whose partition summaries make Iceberg Java wrongly skip them for some
// partitions.
func (s *snapshot) MetadataFaults() (faults []lake.Fault) {
	for _, each := range s.manifests {
		spec := s.table.metadata.PartitionSpecByID(int(each.PartitionSpecID()))
		for i, summary := range each.Partitions() {
			if spec == nil || i >= spec.NumFields() {
				break
			}
			if problem := s.summaryProblem(each, spec.Field(i), summary); problem != "" {
				problem = fmt.Sprintf("the summary of the partition field %q %s", spec.Field(i).Name, problem)
				faults = append(faults, lake.Fault{Check: lake.FaultInStatistics, Path: each.FilePath(), Problem: problem})
				break
			}
		}
	}
	return faults
}

func (s *snapshot) summaryProblem(of manifest, field iceberg.PartitionField, summary iceberg.FieldSummary) string {
	path := s.table.findField(field.SourceID())
	if path == nil {
		return ""
	}
	kind := path.Leaf().Kind
	for _, entry := range of.entries {
		switch value := valueOf(entry.DataFile().Partition()[field.FieldID], columns.Type{}); {
		case value == nil || kind.IsFloat() && value.Int == columns.NaN:
		case summary.LowerBound == nil || summary.UpperBound == nil:
			return "lacks a bound, which Java takes to mean that all are NULL"
		case kind == columns.UUID && (compareSigned(*summary.LowerBound, value.Bytes) > 0 || compareSigned(*summary.UpperBound, value.Bytes) < 0):
			return "does not hold in Java's order of UUIDs"
		}
	}
	return ""
}
