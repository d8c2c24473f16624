package engines

import (
	"fmt"
	"strings"
	"time"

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

// FormatDuration spells a duration for a sentence, such as "14 days", rounding down.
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
