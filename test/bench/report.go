package main

import (
	"fmt"
	"io"
	"log"
	"math"
	"slices"
	"strconv"
	"strings"
)

// never is the time of something that did not happen within the benchmark's patience.
var never = math.Inf(1)

// measure is a row of the report. Values are in seconds, bytes or requests.
type measure struct {
	name string
	unit string
	// perUnit is the size of the unit.
	perUnit float64
	// whole values are shown without decimals.
	whole bool
}

func seconds(name string) measure      { return measure{name, " s", 1, false} }
func milliseconds(name string) measure { return measure{name, " ms", 1e-3, false} }
func mebibytes(name string) measure    { return measure{name, " MiB", 1 << 20, false} }
func count(name string) measure        { return measure{name, "", 1, true} }
func fraction(name string) measure     { return measure{name, "", 1, false} }
func percent(name string) measure      { return measure{name, "%", 1e-2, false} }

func (m measure) format(value float64) string {
	if value == never {
		return "never"
	}
	value /= m.perUnit
	decimals := 0
	if !m.whole && value < 100 {
		decimals = 1
		if value < 10 {
			decimals = 2
		}
	}
	return strconv.FormatFloat(value, 'f', decimals, 64) + m.unit
}

// report collects the figures of one scenario: a value for each measure, contender and run.
type report struct {
	// contenders are the columns. The first is compared with each of the others.
	contenders []string
	measures   []measure
	values     map[cell][]float64
}

type cell struct {
	measure   measure
	contender string
}

func newReport() *report { return &report{values: map[cell][]float64{}} }

func (r *report) add(m measure, contender string, value float64) {
	if !slices.Contains(r.contenders, contender) {
		r.contenders = append(r.contenders, contender)
	}
	if !slices.Contains(r.measures, m) {
		r.measures = append(r.measures, m)
	}
	r.values[cell{m, contender}] = append(r.values[cell{m, contender}], value)
}

// recorder returns a function that logs and adds a contender's figures.
func (r *report) recorder(contender string) func(measure, float64) {
	return func(m measure, value float64) {
		log.Printf("  %s: %s", m.name, m.format(value))
		r.add(m, contender, value)
	}
}

// print writes a Markdown table of medians, with their ranges and ratios.
func (r *report) print(out io.Writer) error {
	first, others := r.contenders[0], r.contenders[1:]
	header := append([]string{"Measure"}, r.contenders...)
	for _, other := range others {
		header = append(header, first+" / "+other)
	}
	rows := [][]string{header, slices.Repeat([]string{"---"}, len(header))}
	for _, m := range r.measures {
		row := []string{m.name}
		for _, contender := range r.contenders {
			row = append(row, summarize(m, r.values[cell{m, contender}]))
		}
		for _, other := range others {
			row = append(row, ratio(r.values[cell{m, first}], r.values[cell{m, other}]))
		}
		rows = append(rows, row)
	}
	for _, row := range rows {
		if _, err := fmt.Fprintf(out, "| %s |\n", strings.Join(row, " | ")); err != nil {
			return err
		}
	}
	return nil
}

func summarize(m measure, runs []float64) string {
	if len(runs) == 0 {
		return ""
	}
	least, most := m.format(slices.Min(runs)), m.format(slices.Max(runs))
	if least == most {
		return least
	}
	return fmt.Sprintf("%s (%s to %s)", m.format(median(runs)), least, most)
}

func ratio(dividend, divisor []float64) string {
	if len(dividend) == 0 || len(divisor) == 0 {
		return ""
	}
	a, b := median(dividend), median(divisor)
	if a == never || b == never || b == 0 {
		return ""
	}
	return strconv.FormatFloat(a/b, 'f', 2, 64)
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// p99 is by nearest rank, which makes it the worst of up to 99 values.
func p99(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return sorted[(len(sorted)*99+99)/100-1]
}
