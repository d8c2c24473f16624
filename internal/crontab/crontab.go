// Package crontab reads cron expressions as a crontab does, and turns them into Temporal's schedule specs.
package crontab

import (
	"cmp"
	"regexp"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
	temporal "go.temporal.io/sdk/client"

	"github.com/onerow/onerow/engines"
)

const (
	cronHelp = `Write minute, hour, day of the month, month and day of the week, as in "0 2 * * *" for 02:00 each day, ` +
		`or @hourly, @daily, @weekly, @monthly or "@every 15m".`
	// maxCronLength is what Temporal allows for a calendar's comment, in which the text is kept.
	maxCronLength = 200
	everyPrefix   = "@every "
	// starBit is how the parser marks a field that was written as *.
	starBit = 1 << 63
)

// NextTimes returns the first n times after the given one at which a schedule would fire, in its
// zone. The empty zone is UTC. Temporal may differ within the hours at which summer time ends.
func NextTimes(expression, timeZone string, after time.Time, n int) ([]time.Time, error) {
	timing, err := ParseTiming(expression, timeZone)
	if err != nil {
		return nil, err
	}
	var times []time.Time
	for at := timing.next(after); len(times) < n && !at.IsZero(); at = timing.next(at) {
		times = append(times, at)
	}
	return times, nil
}

// Timing is when a schedule runs: by the calendar, or at an interval.
type Timing struct {
	text     string
	zone     *time.Location
	calendar *cron.SpecSchedule
	every    time.Duration
}

// ParseTiming parses a cron expression or an "@every" interval. The empty zone is UTC.
func ParseTiming(expression, timeZone string) (t Timing, err error) {
	t.text = strings.Join(strings.Fields(expression), " ")
	if t.zone, err = time.LoadLocation(strings.TrimSpace(timeZone)); err != nil || t.zone == time.Local {
		return t, engines.Invalid.Errorf("%.60q is not a time zone. Write its name in the tz database, such as Europe/Berlin or UTC.", timeZone)
	}
	lowered := strings.ToLower(t.text)
	switch interval, isInterval := strings.CutPrefix(lowered, everyPrefix); {
	case len(t.text) > maxCronLength:
		return t, engines.Invalid.Errorf("The cron expression is longer than %d characters.", maxCronLength)
	case strings.Contains(lowered, "tz="):
		return t, engines.Invalid.Errorf("%q names a time zone. Give that by itself, with --tz.", t.text)
	case isInterval:
		if t.every, err = engines.ParseDuration(interval); err == nil && (t.every == 0 || t.every%time.Second != 0) {
			err = engines.Invalid.Errorf("%q must be a whole number of seconds, and at least one.", t.text)
		}
		return t, err
	}
	parsed, err := cron.ParseStandard(sundayAsZero(lowered))
	if err != nil {
		return t, engines.Invalid.Errorf("%q is not a cron expression: %w. %s", t.text, err, cronHelp)
	}
	t.calendar = parsed.(*cron.SpecSchedule)
	t.calendar.Location = t.zone
	if t.next(time.Now()).IsZero() {
		return t, engines.Invalid.Errorf("%q never comes. %s", t.text, cronHelp)
	}
	return t, nil
}

var sunday = regexp.MustCompile(`^(?:([0-6])-)?7$`)

// sundayAsZero lets a day of the week be 7, as in a crontab. The parser knows only 0 to 6.
func sundayAsZero(expression string) string {
	at := strings.LastIndex(expression, " ") + 1
	days := strings.Split(expression[at:], ",")
	for i, day := range days {
		if from := sunday.FindStringSubmatch(day); from != nil && from[1] != "" {
			days[i] = from[1] + "-6,0"
		} else if from != nil {
			days[i] = "0"
		}
	}
	return expression[:at] + strings.Join(days, ",")
}

func (t Timing) next(after time.Time) time.Time {
	if t.calendar != nil {
		return t.calendar.Next(after.In(t.zone))
	}
	seconds := int64(t.every / time.Second) // Temporal counts intervals from 1970.
	return time.Unix((after.Unix()/seconds+1)*seconds, 0).In(t.zone)
}

// Spec returns an explicit calendar spec instead of the cron text. Given the text, Temporal would run only
// when the day of the month and the day of the week both match, whereas a crontab and a workflow's cron string
// need only one of them to.
func (t Timing) Spec() temporal.ScheduleSpec {
	spec := temporal.ScheduleSpec{TimeZoneName: t.zone.String()}
	if t.calendar == nil {
		spec.Intervals = []temporal.ScheduleIntervalSpec{{Every: t.every}}
		return spec
	}
	on := func(monthDays, weekDays uint64) temporal.ScheduleCalendarSpec {
		return temporal.ScheduleCalendarSpec{
			Minute: ranges(t.calendar.Minute, 0, 59), Hour: ranges(t.calendar.Hour, 0, 23), Month: ranges(t.calendar.Month, 1, 12),
			DayOfMonth: ranges(monthDays, 1, 31), DayOfWeek: ranges(weekDays, 0, 6), Comment: t.text,
		}
	}
	const anyDay = ^uint64(0)
	if monthDays, weekDays := t.calendar.Dom, t.calendar.Dow; (monthDays|weekDays)&starBit != 0 {
		spec.Calendars = []temporal.ScheduleCalendarSpec{on(monthDays, weekDays)}
	} else {
		spec.Calendars = []temporal.ScheduleCalendarSpec{on(monthDays, anyDay), on(anyDay, weekDays)}
	}
	return spec
}

func ranges(bits uint64, low, high int) (set []temporal.ScheduleRange) {
	for value := low; value <= high; value++ {
		switch last := len(set) - 1; {
		case bits>>value&1 == 0:
		case last >= 0 && set[last].End == value-1:
			set[last].End = value
		default:
			set = append(set, temporal.ScheduleRange{Start: value, End: value})
		}
	}
	return set
}

// TimingText is the reverse of Timing.Spec. The expression is empty for a calendar that was edited outside
// onerow.
func TimingText(spec *temporal.ScheduleSpec) (expression, timeZone string) {
	if len(spec.Calendars) > 0 {
		expression = spec.Calendars[0].Comment
	} else if len(spec.Intervals) > 0 {
		expression = everyPrefix + zeroUnits.ReplaceAllString(spec.Intervals[0].Every.String(), "$1")
	}
	return expression, cmp.Or(spec.TimeZoneName, "UTC")
}

var zeroUnits = regexp.MustCompile(`([hm])(?:0m)?0s$`)
