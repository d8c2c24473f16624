package stream

import (
	"bytes"
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func FuzzDatesAgreeWithTimeParse(f *testing.F) {
	f.Add("2026-08-05T12:34:56.789+02:00")
	f.Add("1969-02-28T23:59:59Z")
	f.Fuzz(func(t *testing.T, text string) {
		got, ok := parseDate([]byte(text))
		want, err := time.Parse(time.RFC3339Nano, text)
		// time.Parse also takes hours of one digit, and offsets past a day.
		if err != nil || want.UTC().Year() < 1900 || want.UTC().Year() > 2199 || !ok && want.Format(time.RFC3339Nano) != text {
			return
		}
		if _, offset := want.Zone(); max(offset, -offset) < 24*3600 {
			require.True(t, ok)
			require.Equal(t, want.UnixNano(), got)
		}
	})
}

func FuzzAnyTimeIsRefusedOrWithinTheSupportedYears(f *testing.F) {
	for _, seed := range []string{`1e400`, `-12.50e+3`, `""`, `"2026-08-05"`, `"1767225600"`, `{}`, `null`, `0`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, value []byte) {
		if value = bytes.TrimSpace(value); !json.Valid(value) {
			return
		}
		if nanoseconds, ok := parseTime(value, guessUnit); ok {
			year := time.Unix(0, nanoseconds).UTC().Year()
			require.True(t, year >= 1900 && year <= 2199, "%s is in %d", value, year)
		}
	})
}
