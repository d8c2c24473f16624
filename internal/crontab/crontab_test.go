package crontab_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/crontab"
)

func TestCronIsReadAsInACrontab(t *testing.T) {
	monday := time.Date(2026, 3, 9, 12, 0, 0, 0, time.UTC)
	for cron, want := range map[string]string{
		" 0  2 * * *\r\n": "Tue 10 02:00, Wed 11 02:00",
		"0 2 * * 7":       "Sun 15 02:00, Sun 22 02:00",
		"0 2 * * 6-7":     "Sat 14 02:00, Sun 15 02:00",
		"0 2 11 * FRI":    "Wed 11 02:00, Fri 13 02:00",
		"@Daily":          "Tue 10 00:00, Wed 11 00:00",
		"@every 1d":       "Tue 10 01:00, Wed 11 01:00",
	} {
		times, err := crontab.NextTimes(cron, "Europe/Berlin", monday, 2)
		require.NoError(t, err, cron)
		assert.Equal(t, want, times[0].Format("Mon 02 15:04, ")+times[1].Format("Mon 02 15:04"), cron)
	}
}

func TestErrorInACronOrAZoneIsNamed(t *testing.T) {
	for given, want := range map[[2]string]string{
		{"", ""}:                        "not a cron expression",
		{"0 0 2 * * *", ""}:             "expected exactly 5 fields",
		{"0 24 * * *", ""}:              "above maximum",
		{"0 0 30 2 *", ""}:              "never comes",
		{"TZ=UTC", ""}:                  "--tz",
		{"@every 0s", ""}:               "at least one",
		{"@every often", ""}:            "not a duration",
		{strings.Repeat("1,", 200), ""}: "longer than",
		{"@daily", "Berlin"}:            "not a time zone",
		{"@daily", "Local"}:             "not a time zone",
	} {
		_, err := crontab.NextTimes(given[0], given[1], time.Now(), 1)
		require.ErrorContains(t, err, want)
		assert.Equal(t, engines.Invalid, engines.KindOf(err))
	}
}
