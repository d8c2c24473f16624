package main

import (
	"fmt"
	"html"
	"strings"
)

// drawChart draws a pair of bars for each outcome.
func drawChart(outcomes []outcome) []byte {
	const width, labelWidth, barsWidth, top, rowHeight, barHeight = 760, 200, 490, 44, 46, 16
	const ours, peer = "#1f6feb", "#b0b7c0"
	longest := 0.0
	for _, each := range outcomes {
		longest = max(longest, each.peer.seconds(), each.ours.seconds())
	}
	svg := fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="13" fill="#1f2328">
<rect width="100%%" height="100%%" fill="#fff"/>
`, width, top+rowHeight*len(outcomes))
	bar := func(x, y int, length float64, colour, label string) {
		svg = fmt.Appendf(svg, `<rect x="%d" y="%d" width="%.0f" height="%d" fill="%s"/><text x="%.0f" y="%d">%s</text>`+"\n",
			x, y, length, barHeight, colour, float64(x+6)+length, y+barHeight-3, label)
	}
	bar(labelWidth, 10, barHeight, ours, "onerow, the whole command")
	bar(labelWidth+240, 10, barHeight, peer, "DuckDB, only finding the rows")
	for i, each := range outcomes {
		y := top + i*rowHeight
		svg = fmt.Appendf(svg, `<text x="%d" y="%d" text-anchor="end">%s</text>`+"\n",
			labelWidth-10, y+barHeight+5, html.EscapeString(strings.ReplaceAll(each.name, "`", "")))
		bar(labelWidth, y, barsWidth*each.ours.seconds()/longest, ours, fmt.Sprintf("%.1f s", each.ours.seconds()))
		bar(labelWidth, y+barHeight+2, barsWidth*each.peer.seconds()/longest, peer, fmt.Sprintf("%.1f s", each.peer.seconds()))
	}
	return append(svg, "</svg>\n"...)
}
