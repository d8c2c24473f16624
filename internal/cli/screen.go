package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"
	"golang.org/x/text/width"
)

// screen is stdout or stderr. Whatever came from a table, a user or an error goes through
// printable or oneLine before it gets here.
type screen struct {
	// progressAsJSON is for a program that shows the progress itself.
	progressAsJSON bool
	file           *os.File
	terminal       bool
	coloured       bool
	// used is set once anything has been written.
	used bool
	// failure is the first error in writing.
	failure error
}

func newScreen(file *os.File) *screen {
	terminal := term.IsTerminal(int(file.Fd()))
	return &screen{file: file, terminal: terminal, coloured: terminal && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"}
}

func (s *screen) printf(format string, args ...any) {
	_, err := fmt.Fprintf(s.file, format, args...)
	s.used, s.failure = true, cmp.Or(s.failure, err)
}

func printJSON[T any](s *screen, value T) {
	encoder := json.NewEncoder(s.file)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	s.used, s.failure = true, cmp.Or(s.failure, encoder.Encode(value))
}

// columns is the terminal's width, or 0 where lines may be of any length.
func (s *screen) columns() int {
	columns, _, _ := term.GetSize(int(s.file.Fd()))
	return columns
}

// wrap breaks text between words where it is wider than the terminal.
func (s *screen) wrap(text, indent string) string {
	columns, used := s.columns(), 0
	var wrapped strings.Builder
	for word := range strings.SplitAfterSeq(text, " ") {
		used += displayWidth(word)
		if columns > 0 && used > columns {
			wrapped.WriteString("\n" + indent)
			used = len(indent) + displayWidth(word)
		}
		wrapped.WriteString(word)
	}
	return wrapped.String()
}

type style string

const (
	bold   style = "1"
	faint  style = "2"
	red    style = "31"
	green  style = "32"
	yellow style = "33"
)

func (s *screen) styled(style style, text string) string {
	if !s.coloured || style == "" {
		return text
	}
	return "\x1b[" + string(style) + "m" + text + "\x1b[0m"
}

// cell is an entry in a table.
type cell struct {
	text  string
	style style
}

// printTable aligns the cells, and escapes them.
func (s *screen) printTable(indent string, rows [][]cell) {
	var widths []int
	for _, row := range rows {
		for i, cell := range row {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], displayWidth(oneLine(cell.text)))
		}
	}
	for _, row := range rows {
		line := indent
		for i, cell := range row {
			text := oneLine(cell.text)
			line += s.styled(cell.style, text) + strings.Repeat(" ", widths[i]-displayWidth(text)+2)
		}
		s.printf("%s\n", strings.TrimRight(line, " "))
	}
}

func heading(titles ...string) []cell {
	row := make([]cell, len(titles))
	for i, title := range titles {
		row[i] = cell{title, faint}
	}
	return row
}

// oneLine escapes control and invisible characters, which a terminal would interpret or hide.
func oneLine(text string) string {
	var shown strings.Builder
	for _, letter := range strings.ToValidUTF8(text, string(utf8.RuneError)) {
		if unicode.IsGraphic(letter) {
			shown.WriteRune(letter)
		} else {
			shown.WriteString(strings.Trim(strconv.QuoteRune(letter), "'"))
		}
	}
	return shown.String()
}

// printable is oneLine for a message of several lines.
func printable(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = oneLine(line)
	}
	return strings.Join(lines, "\n")
}

func displayWidth(text string) (columns int) {
	for _, letter := range text {
		switch kind := width.LookupRune(letter).Kind(); {
		case unicode.Is(unicode.Mn, letter):
		case kind == width.EastAsianWide || kind == width.EastAsianFullwidth:
			columns += 2
		default:
			columns++
		}
	}
	return columns
}

// truncate shortens printable text to a number of columns. Zero means no limit.
func truncate(text string, columns int) string {
	if columns <= 0 || displayWidth(text) <= columns {
		return text
	}
	used := 0
	for at, letter := range text {
		used += displayWidth(string(letter))
		if used >= columns {
			return text[:at] + "…"
		}
	}
	return text
}
