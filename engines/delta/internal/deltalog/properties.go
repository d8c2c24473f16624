package deltalog

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/onerow/onerow/engines"
)

// forever caps intervals, so that they cannot overflow a Duration.
const forever = 36500 * engines.Day

// Property returns a table property, whose name may be in any letter case, or "".
func (s *State) Property(name string) string {
	if value, set := s.Metadata.Configuration[name]; set {
		return strings.TrimSpace(value)
	}
	for key, value := range s.Metadata.Configuration {
		if strings.EqualFold(key, name) {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

func (s *State) isOn(property string) bool { return strings.EqualFold(s.Property(property), "true") }

func (s *State) isOff(property string) bool { return strings.EqualFold(s.Property(property), "false") }

// AppendOnly reports whether rows must not be removed.
func (s *State) AppendOnly() bool { return s.isOn("delta.appendOnly") }

// DeletionVectorsEnabled reports whether new deletion vectors are allowed.
func (s *State) DeletionVectorsEnabled() bool {
	return s.Protocol.HasFeature("deletionVectors") && s.isOn("delta.enableDeletionVectors")
}

// ChangeDataFeedEnabled reports whether a commit must write change data for the rows that it removes.
func (s *State) ChangeDataFeedEnabled() bool {
	const firstWriter = 4
	legacy := s.Protocol.MinWriterVersion >= firstWriter && s.Protocol.MinWriterVersion < featuresWriterVersion
	return (legacy || s.Protocol.HasFeature("changeDataFeed")) && s.isOn("delta.enableChangeDataFeed")
}

// RowTrackingEnabled reports whether a row must keep its id when it is copied.
func (s *State) RowTrackingEnabled() bool {
	return s.Protocol.HasFeature("rowTracking") && s.isOn("delta.enableRowTracking")
}

// RowTrackingColumns returns the names under which a rewritten file stores each row's id and commit version. ok is false
// unless row tracking is on, and the table names both.
func (s *State) RowTrackingColumns() (id, version string, ok bool) {
	id, version = s.Property("delta.rowTracking.materializedRowIdColumnName"), s.Property("delta.rowTracking.materializedRowCommitVersionColumnName")
	return id, version, s.RowTrackingEnabled() && id != "" && version != ""
}

// LogRetention is how long a commit stays in the log.
func (s *State) LogRetention() (time.Duration, error) {
	return s.interval("delta.logRetentionDuration", 30*engines.Day)
}

var sizePattern = regexp.MustCompile(`^(\d{1,12}) *([kmg]?)b?$`)

// TargetSize is the size that the table wants its data files to have, or 0.
func (s *State) TargetSize() int64 {
	match := sizePattern.FindStringSubmatch(strings.ToLower(s.Property("delta.targetFileSize")))
	if match == nil {
		return 0
	}
	count, _ := strconv.ParseFloat(match[1], 64) // The pattern admits only digits.
	return int64(min(count*map[string]float64{"": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30}[match[2]], 1<<40))
}

// DefaultFileRetention applies to a table that does not set delta.deletedFileRetentionDuration.
const DefaultFileRetention = 7 * engines.Day

// FileRetention is how long a file is kept after its removal from the table.
func (s *State) FileRetention() (time.Duration, error) {
	return s.interval("delta.deletedFileRetentionDuration", DefaultFileRetention)
}

// Retention returns how long a commit can be found by its key and its parent version can be read: the shortest of
// the file, log and transaction retention periods.
func (s *State) Retention() (time.Duration, error) {
	shortest, err := s.FileRetention()
	if err != nil {
		return 0, err
	}
	log, err := s.LogRetention()
	if err != nil {
		return 0, err
	}
	txns, err := s.interval("delta.setTransactionRetentionDuration", forever)
	return min(shortest, log, txns), err
}

var intervalUnits = map[string]time.Duration{
	"nanosecond": time.Nanosecond, "microsecond": time.Microsecond, "millisecond": time.Millisecond,
	"second": time.Second, "minute": time.Minute, "hour": time.Hour, "day": engines.Day, "week": 7 * engines.Day,
}

// interval reads a property such as "interval 1 week" or "2 days 12 hours".
func (s *State) interval(property string, otherwise time.Duration) (time.Duration, error) {
	text := s.Property(property)
	if text == "" {
		return otherwise, nil
	}
	words := strings.Fields(strings.TrimPrefix(strings.ToLower(text), "interval"))
	var nanos float64
	for len(words) >= 2 {
		count, err := strconv.ParseFloat(strings.Trim(words[0], "'"), 64)
		unit, known := intervalUnits[strings.TrimSuffix(words[1], "s")]
		if err != nil || !known || !(count >= 0) {
			break
		}
		nanos, words = nanos+count*float64(unit), words[2:]
		if len(words) == 0 {
			return time.Duration(min(nanos, float64(forever))), nil
		}
	}
	return 0, fmt.Errorf("The table property %s is %q, which is not an interval. Set it to one such as \"interval 7 days\".", property, text)
}

func (s *State) number(property string, otherwise int64) int64 {
	if number, err := strconv.ParseInt(s.Property(property), 10, 64); err == nil {
		return number
	}
	return otherwise
}
