package engines

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/xhit/go-str2duration/v2"
)

// Day is 24 hours.
const Day = 24 * time.Hour

// ParseDuration reads a duration that may have days and weeks, such as 14d, 36h or 1h30m.
func ParseDuration(text string) (time.Duration, error) {
	duration, err := str2duration.ParseDuration(strings.ToLower(strings.TrimSpace(text)))
	if err != nil || duration < 0 {
		return 0, Invalid.Errorf("%q is not a duration. Write a number and a unit, such as 90s, 5m, 12h or 14d.", text)
	}
	return duration, nil
}

// FormatDuration formats a duration for a message, such as "14 days", rounding down.
func FormatDuration(duration time.Duration) string {
	unit, name := time.Second, "second"
	switch {
	case duration >= 2*Day || duration == Day:
		unit, name = Day, "day"
	case duration >= 2*time.Hour || duration == time.Hour:
		unit, name = time.Hour, "hour"
	case duration >= 2*time.Minute || duration == time.Minute:
		unit, name = time.Minute, "minute"
	}
	if duration/unit != 1 {
		name += "s"
	}
	return fmt.Sprintf("%d %s", duration/unit, name)
}

// Size is a number of bytes. In JSON it may be written with a unit, as "512MB".
type Size int64

func (s Size) String() string { return humanize.IBytes(uint64(s)) }

// UnmarshalJSON reads a number of bytes, or a text with a unit.
func (s *Size) UnmarshalJSON(data []byte) (err error) {
	var text string
	if data[0] != '"' || json.Unmarshal(data, &text) != nil {
		return json.Unmarshal(data, (*int64)(s))
	}
	*s, err = ParseSize(text)
	return err
}

// ParseSize reads a size such as 512MB or 1GiB.
func ParseSize(text string) (Size, error) {
	bytes, err := humanize.ParseBytes(text)
	if err != nil || bytes == 0 || bytes > 1<<62 {
		return 0, Invalid.Errorf("%q is not a size. Write a number and a unit, such as 512MB or 2GiB.", text)
	}
	return Size(bytes), nil
}
