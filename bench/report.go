//go:build linux

package main

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"text/tabwriter"
)

type samples []float64

func (s samples) median() float64 {
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[(len(s)-1)/2] + sorted[len(s)/2]) / 2
}

// p99 is by nearest rank.
func (s samples) p99() float64 {
	return slices.Sorted(slices.Values(s))[int(math.Ceil(0.99*float64(len(s))))-1]
}

// A row is one measure.
type row struct {
	name, unit string
	samples    samples
	verdicts   []string
}

type report []*row

func (r *report) add(name, unit string, s ...float64) *row {
	*r = append(*r, &row{name: name, unit: unit, samples: s})
	return (*r)[len(*r)-1]
}

// note takes a format with a place for the value.
func (r *row) note(format string, value float64) *row {
	r.verdicts = append(r.verdicts, fmt.Sprintf(format, value))
	return r
}

func (r *row) atMost(target float64, format string, value float64) *row {
	return r.judge(value <= target, "at most", target, format, value)
}

func (r *row) atLeast(target float64, format string, value float64) *row {
	return r.judge(value >= target, "at least", target, format, value)
}

func (r *row) judge(met bool, bound string, target float64, format string, value float64) *row {
	verdict := "MISSED"
	if met {
		verdict = "met"
	}
	return r.note(fmt.Sprintf("%s (%s %v: %s)", format, bound, target, verdict), value)
}

func figure(value float64) string {
	if math.Abs(value) < 100 {
		return fmt.Sprintf("%.1f", value)
	}
	return fmt.Sprintf("%.0f", value)
}

func (r report) print(to io.Writer) error {
	table := tabwriter.NewWriter(to, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "MEASURE\tN\tMEDIAN\tLEAST\tMOST\tRATIO AND TARGET")
	for _, row := range r {
		s := row.samples
		fmt.Fprintf(table, "%s, %s\t%d\t%s\t%s\t%s\t", row.name, row.unit, len(s), figure(s.median()), figure(slices.Min(s)), figure(slices.Max(s)))
		fmt.Fprintln(table, strings.Join(row.verdicts, "; "))
	}
	return table.Flush()
}
