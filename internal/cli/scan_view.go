package cli

import (
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/workflows"
)

const cardIndent = "  "

// printScanResult shows a scan's result.
func printScanResult(s *screen, scan workflows.ScanResult) {
	s.printf("%s\n\n", s.styled(bold, oneLine(scan.Table)))
	s.printTable(cardIndent, scanFacts(scan))
	if len(scan.Copies) > 0 {
		s.printf("\n")
		s.printTable(cardIndent, copiesChart(scan.Copies))
	}
	if len(scan.Warnings) > 0 {
		s.printf("\n")
		printWarnings(s, cardIndent, scan.Warnings)
	}
	for i, sample := range scan.Samples {
		s.printf("\n%s%s\n", cardIndent, s.styled(bold, fmt.Sprintf("Sample %d: a key with %s copies", i+1, humanize.Comma(sample.Copies))))
		s.printTable(cardIndent, sampleTable(sample, s.columns()))
	}
}

func scanFacts(scan workflows.ScanResult) (facts [][]cell) {
	add := func(name, value string, style style) { facts = append(facts, []cell{{name, faint}, {value, style}}) }
	add("Key", strings.Join(scan.Keys, ", "), "")
	add("Row to keep", survivorRule(scan.Survivor, scan.Snapshot != ""), "")
	if scan.Where != "" {
		add("Where", scan.Where, "")
	}
	if scan.DeleteWhen != "" {
		add("Delete when", scan.DeleteWhen, "")
	}
	if scan.Report != nil {
		add("Report", fmt.Sprintf("%s (%s)", scan.Report.Path, plural(scan.Report.Rows, "row")), "")
	}
	add("Rows", humanize.Comma(scan.Rows), "")
	if scan.NullKeyRows > 0 {
		add("With a NULL or empty key", humanize.Comma(scan.NullKeyRows), "")
	}
	if scan.RowsToRemove == 0 {
		add("Rows to remove", "0: nothing to remove", green)
		return facts
	}
	add("Rows to remove", fmt.Sprintf("%s (%s)", humanize.Comma(scan.RowsToRemove), percent(scan.RowsToRemove, scan.Rows)), bold)
	if scan.KeysDeleted > 0 {
		add("Keys to delete", fmt.Sprintf("%s, with %s", humanize.Comma(scan.KeysDeleted), plural(scan.DeletedKeyRows, "row")), "")
	}
	add("Keys with duplicates", humanize.Comma(scan.DuplicateKeys), "")
	add("Most copies of a key", humanize.Comma(scan.MaxCopies), "")
	switch {
	case !scan.Reversible:
		add("Can be undone", "no", yellow)
	case scan.KeptForSeconds > 0:
		add("Can be undone", "yes, for "+engines.FormatDuration(time.Duration(scan.KeptForSeconds)*time.Second), "")
	case scan.Snapshot != "":
		add("Can be undone", "only while the table happens to keep its snapshot", yellow)
	default:
		add("Can be undone", "yes: the removed rows are kept in a table", "")
	}
	return facts
}

func survivorRule(survivor engines.Survivor, knowsWriteOrder bool) string {
	var terms []string
	for _, term := range survivor.OrderBy {
		terms = append(terms, strings.TrimSpace(term))
	}
	switch {
	case survivor.Mode == engines.Prefer:
		return "prefer " + strings.Join(terms, ", then ")
	case len(terms) > 0:
		return fmt.Sprintf("the %s by %s", survivor.Mode, strings.Join(terms, ", "))
	case knowsWriteOrder:
		return "any (the one written last)"
	}
	return "any"
}

// percent never rounds to 0% or 100%.
func percent(part, whole int64) string {
	switch share := 100 * float64(part) / float64(whole); {
	case share < 0.1:
		return "under 0.1%"
	case share > 99.9:
		return "over 99.9%"
	default:
		return fmt.Sprintf("%.1f%%", share)
	}
}

func copiesChart(copies engines.Histogram) [][]cell {
	const chartWidth = 30
	var maxCount int64
	for _, bar := range copies {
		maxCount = max(maxCount, bar.Keys)
	}
	chart := [][]cell{heading("Copies", "Keys")}
	for _, bar := range copies {
		label := humanize.Comma(bar.From)
		if bar.To > bar.From {
			label += "-" + humanize.Comma(bar.To)
		}
		length := max(1, int(bar.Keys*chartWidth/max(maxCount, 1)))
		chart = append(chart, []cell{{text: label}, {text: humanize.Comma(bar.Keys)}, {strings.Repeat("■", length), faint}})
	}
	return chart
}

// sampleTable puts a key's rows side by side, one line for each of the table's columns. On a
// terminal it leaves out the last rows if that keeps the values of the others readable.
func sampleTable(sample engines.Sample, columns int) [][]cell {
	const readable = 27 // A timestamp with microseconds and a zone letter.
	if len(sample.Columns) == 0 {
		return nil
	}
	nameWidth, valueWidth := 0, 0
	for _, column := range sample.Columns {
		nameWidth = max(nameWidth, displayWidth(oneLine(column.Name)))
		for _, value := range column.Values {
			valueWidth = max(valueWidth, displayWidth(sampleValue(value)))
		}
	}
	rows := len(sample.Columns[0].Values)
	if room := columns - nameWidth - len("  * "); columns > 0 {
		rows = min(rows, max(2, room/(min(valueWidth, readable)+2)))
		valueWidth = max(room/max(rows, 1)-2, 8)
	}

	titles := heading("")
	for row := range rows {
		if row == 0 {
			titles = append(titles, cell{"stays", green})
		} else {
			titles = append(titles, cell{"goes", red})
		}
	}
	table := [][]cell{titles}
	for _, column := range sample.Columns {
		line := []cell{{"  " + column.Name, faint}}
		if column.Differs {
			line[0] = cell{"≠ " + column.Name, yellow}
		}
		for _, value := range column.Values[:rows] {
			line = append(line, cell{text: truncate(sampleValue(value), valueWidth)})
		}
		table = append(table, line)
	}
	return table
}

// sampleValue quotes the values that would otherwise look like another.
func sampleValue(value *string) string {
	switch {
	case value == nil:
		return "NULL"
	case *value == "" || *value == "NULL" || *value != strings.TrimSpace(*value):
		return `"` + oneLine(*value) + `"`
	}
	return oneLine(*value)
}
