package enginetest

import (
	"encoding/csv"
	"os"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/testbed"
)

// WeatherCase is an action on the weather table, with DuckDB's counts for it.
type WeatherCase struct {
	Name string
	// Action lacks only its table.
	Action                                 engines.Action
	RowsToRemove, DuplicateKeys, MaxCopies int64
}

// WeatherCases are runs on real data. Each starts from the whole table.
var WeatherCases = []WeatherCase{
	{"the hour that repeats when clocks go back", Latest(By("origin", "year", "month", "day", "hour"), "time_hour"), 3, 3, 2},
	{"a key without duplicates", By("origin", "time_hour"), 0, 0, 1},
	{"a key that is too coarse", By("origin", "year", "month", "day"), 25_023, 1_092, 24},
	{"a key that is mostly NULL", withNulls(By("wind_gust"), engines.NullsEqual), 26_077, 33, 20_778},
}

// LoadWeather reads the hourly weather at New York's airports in 2013, from tidyverse's
// nycflights13 (Hadley Wickham, CC0). The test is skipped without it.
func LoadWeather(t testing.TB) (Layout, []Row) {
	t.Helper()
	file, err := os.Open(testbed.SharedData(t, "nycflights13/weather.csv"))
	require.NoError(t, err)
	defer file.Close()
	records, err := csv.NewReader(file).ReadAll()
	require.NoError(t, err)

	layout := Columns("origin text, year int, month int, day int, hour int, temp float, dewp float, humid float, wind_dir int, " +
		"wind_speed float, wind_gust float, precip float, pressure float, visib float, time_hour timestamp")
	var rows []Row
	for _, row := range records[1:] {
		for i, column := range layout.Columns {
			if row[i] == "NA" {
				row[i] = Null
			} else if column.Type == Float {
				row[i] = strconv.FormatFloat(must(strconv.ParseFloat(row[i], 64)), 'g', -1, 64)
			}
		}
		rows = append(rows, row)
	}
	return layout, rows
}

// Verify checks the rows that the case's run left, out of those that LoadWeather returned.
func (c WeatherCase) Verify(t testing.TB, loaded Model, left []Row) {
	t.Helper()
	require.Len(t, left, len(loaded.Rows)-int(c.RowsToRemove))
	c.Action.Table = newName().String()
	expected, err := loaded.Expect(c.Action)
	require.NoError(t, err)
	require.NoError(t, expected.Verify(left, false))
	if c.Action.Survivor.Mode != engines.Latest {
		return
	}
	temperatures := map[string]string{}
	for _, row := range left {
		if slices.Equal(row[1:5], Row{"2013", "11", "3", "1"}) {
			temperatures[row[0]] = row[5]
		}
	}
	require.Equal(t, map[string]string{"EWR": "50", "JFK": "51.98", "LGA": "53.96"}, temperatures)
}

// RunWeather checks every one of WeatherCases.
func RunWeather(t *testing.T, store Store) {
	layout, rows := LoadWeather(t)
	for _, weather := range WeatherCases {
		t.Run(weather.Name, func(t *testing.T) {
			f := newFixture(t, store, layout, rows)
			if weather.Action.NullKeys != "" {
				RequireKind(t, engines.Refused, f.start(withNulls(weather.Action, "")).Finish(t.Context()), "--null-keys")
			}
			found := f.deduplicate(weather.Action).Found
			require.Equal(t, []int64{weather.RowsToRemove, weather.DuplicateKeys, weather.MaxCopies},
				[]int64{found.RowsToRemove, found.DuplicateKeys, found.MaxCopies})
			weather.Verify(t, f.model, f.rows())
		})
	}
}
