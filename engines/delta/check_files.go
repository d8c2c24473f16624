package delta

import (
	"strings"
	"unicode"

	"github.com/onerow/onerow/engines/internal/lake"
)

var _ lake.AuditedSnapshot = (*snapshot)(nil)

func (s *snapshot) StatisticsProblem(file *lake.File, actual lake.MeasuredField) string {
	bounds := s.schema.StatedBounds(s.filesByPath[file.Path].Add, actual.Field.ID)
	if actual.NaNs > 0 && bounds.Max != nil {
		return "has NaNs, which to Spark are above its upper bound"
	}
	return actual.ProblemWith(bounds)
}

// MetadataFaults finds the deletion vectors whose path prefix Trino rejects.
func (s *snapshot) MetadataFaults() (faults []lake.Fault) {
	const uuidInZ85 = 20
	isNotAlphanumeric := func(c rune) bool { return c > unicode.MaxASCII || !unicode.IsLetter(c) && !unicode.IsDigit(c) }
	for _, file := range s.files {
		vector := s.filesByPath[file.Path].DeletionVector
		if vector != nil && vector.StorageType == "u" && strings.ContainsFunc(vector.PathOrInlineDV[:max(len(vector.PathOrInlineDV)-uuidInZ85, 0)], isNotAlphanumeric) {
			faults = append(faults, lake.Fault{
				Check: lake.FaultInDeletes, Path: file.Path, Problem: "the deletion vector's prefix is more than letters and digits",
			})
		}
	}
	return faults
}
