//go:build linux

package main

import (
	"fmt"
	"html"
	"slices"
	"strings"
)

// The chart has a panel for the rows of each of these units.
const (
	startUnit = "ms to a response"
	rateUnit  = "requests/s"
)

// chart draws medians as bars, with a line from the least to the most. Rouse's are the darker ones.
func (r report) chart() []byte {
	const width, left, span, step = 720, 220, 420, 22
	var body strings.Builder
	y := 0
	for _, panel := range [][2]string{{startUnit, "Milliseconds to a response (less is better)"}, {rateUnit, "Requests a second, 64 connections (more is better)"}} {
		rows := slices.DeleteFunc(slices.Clone(r), func(row *row) bool { return row.unit != panel[0] })
		var most float64
		for _, row := range rows {
			most = max(most, slices.Max(row.samples))
		}
		y += 2 * step
		fmt.Fprintf(&body, "<text x='12' y='%d' font-weight='bold'>%s</text>\n", y-step/2, panel[1])
		for _, row := range rows {
			x := func(value float64) float64 { return left + span*value/most }
			fill, high := "#b8c0c8", x(slices.Max(row.samples))
			if strings.HasPrefix(row.name, "wake") || strings.HasPrefix(row.name, "warm") || strings.Contains(row.name, "gateway") {
				fill = "#2b6cb0"
			}
			fmt.Fprintf(&body, "<text x='%d' y='%d' text-anchor='end'>%s</text>", left-8, y+12, html.EscapeString(row.name))
			fmt.Fprintf(&body, "<rect x='%d' y='%d' width='%.1f' height='16' fill='%s'/>", left, y, x(row.samples.median())-left, fill)
			fmt.Fprintf(&body, "<path d='M%.1f %dH%.1f' stroke='#222'/>", x(slices.Min(row.samples)), y+8, high)
			fmt.Fprintf(&body, "<text x='%.1f' y='%d'>%s</text>\n", high+6, y+12, figure(row.samples.median()))
			y += step
		}
	}
	return fmt.Appendf(nil, "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' font-family='sans-serif' font-size='13' fill='#222'>\n"+
		"<rect width='100%%' height='100%%' fill='#fff'/>\n%s</svg>\n", width, y+step/2, &body)
}
