package stream

import (
	"bytes"
	"math"
	"time"

	"github.com/onerow/onerow/internal/jsonkey"
)

// An event's time is from 1900 up to 2200, which leaves room to add spans in 64 bits of nanoseconds.
const (
	firstSecond = -2_208_988_800
	endSecond   = 7_258_118_400
	// minTime is before every time.
	minTime = math.MinInt64
)

// unitDigits is the power of ten that converts each epoch unit to nanoseconds.
var unitDigits = map[string]int64{"s": 9, "ms": 6, "us": 3, "ns": 0}

// guessUnit means that the unit is inferred from the number's magnitude.
const guessUnit = -1

func instant(seconds, nanoseconds int64) (int64, bool) {
	return seconds*int64(time.Second) + nanoseconds, seconds >= firstSecond && seconds < endSecond
}

// parseTime reads a valid JSON value.
func parseTime(value []byte, unit int64) (int64, bool) {
	if value[0] != '"' {
		return parseEpoch(value, unit)
	}
	text := value[1 : len(value)-1]
	if bytes.IndexByte(text, '\\') >= 0 {
		text = jsonkey.AppendUnescaped(nil, text)
	}
	text = bytes.TrimSpace(text)
	if separator := jsonkey.At(text, 4); separator == '-' || separator == '/' {
		return parseDate(text)
	}
	if len(text) == len("20260805") && jsonkey.SkipDigits(text, 0) == len(text) && unit == guessUnit {
		return 0, false // It is likelier to be a date than a second in 1970.
	}
	return parseEpoch(text, unit)
}

// parseEpoch tells units apart by size, which is right for every time since March 1973.
func parseEpoch(text []byte, unit int64) (int64, bool) {
	if jsonkey.SkipNumber(text, 0) != len(text) {
		return 0, false
	}
	var buffer [40]byte
	number, ok := jsonkey.ParseDecimal(text, buffer[:0])
	whole := int64(len(number.Digits)) + number.Exponent
	if unit == guessUnit {
		unit = 9 - 3*min(max(whole-9, 0)/3, 3)
	}
	whole += unit
	if !ok || whole > 19 {
		return 0, false
	}
	var nanoseconds uint64
	for i := range whole {
		nanoseconds *= 10
		if i < int64(len(number.Digits)) {
			nanoseconds += uint64(number.Digits[i] - '0')
		}
	}
	seconds, rest := int64(nanoseconds/1e9), int64(nanoseconds%1e9)
	if number.Negative {
		return instant(-seconds, -rest)
	}
	return instant(seconds, rest)
}

// parseDate reads ISO 8601 as programs write it. time.Parse would need a try at each of a dozen
// layouts, and be most of the cost of an event.
func parseDate(text []byte) (int64, bool) {
	year, month, day := digits(text, 0, 4), digits(text, 5, 2), digits(text, 8, 2)
	if year < 0 || month < 1 || month > 12 || day < 1 || text[7] != text[4] {
		return 0, false
	}
	midnight := time.Date(int(year), time.Month(month), int(day), 0, 0, 0, 0, time.UTC)
	if day > 28 && midnight.Day() != int(day) {
		return 0, false
	}
	if len(text) == len("2026-08-05") {
		return instant(midnight.Unix(), 0)
	}
	seconds, nanoseconds, zone, ok := parseClock(text[11:])
	offset, known := parseZone(zone)
	if !ok || !known || text[10] != ' ' && text[10]|0x20 != 't' {
		return 0, false
	}
	return instant(midnight.Unix()+seconds-offset, nanoseconds)
}

func parseClock(text []byte) (seconds, nanoseconds int64, rest []byte, ok bool) {
	hour, minute := digits(text, 0, 2), digits(text, 3, 2)
	if hour < 0 || hour > 23 || minute < 0 || minute > 59 || text[2] != ':' {
		return 0, 0, nil, false
	}
	seconds = hour*3600 + minute*60
	if jsonkey.At(text, 5) != ':' {
		return seconds, 0, text[5:], true
	}
	second, end := digits(text, 6, 2), 8
	if second < 0 || second > 60 {
		return 0, 0, nil, false
	}
	if mark := jsonkey.At(text, end); (mark == '.' || mark == ',') && jsonkey.IsDigit(jsonkey.At(text, end+1)) {
		end++
		for scale := int64(1e8); jsonkey.IsDigit(jsonkey.At(text, end)); end, scale = end+1, scale/10 {
			nanoseconds += int64(text[end]-'0') * scale
		}
	}
	return seconds + second, nanoseconds, text[end:], true
}

// parseZone returns the seconds east of UTC. A time without a zone is taken as UTC.
func parseZone(text []byte) (int64, bool) {
	if jsonkey.At(text, 0) == ' ' {
		text = text[1:]
	}
	switch string(text) {
	case "", "Z", "z", "UTC", "GMT":
		return 0, true
	}
	hours, minutes := digits(text, 1, 2), int64(-1)
	switch {
	case len(text) == len("+02"):
		minutes = 0
	case len(text) == len("+0200"), len(text) == len("+02:00") && text[3] == ':':
		minutes = digits(text, len(text)-2, 2)
	}
	offset := hours*3600 + minutes*60
	if text[0] == '-' {
		offset = -offset
	}
	return offset, (text[0] == '+' || text[0] == '-') && hours >= 0 && hours <= 23 && minutes >= 0 && minutes <= 59
}

// digits parses count decimal digits at start, or returns -1.
func digits(text []byte, start, count int) (number int64) {
	for i := start; i < start+count; i++ {
		if !jsonkey.IsDigit(jsonkey.At(text, i)) {
			return -1
		}
		number = number*10 + int64(text[i]-'0')
	}
	return number
}
