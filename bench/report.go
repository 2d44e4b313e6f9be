package main

import (
	"fmt"
	"html"
	"math"
	"runtime"
	"slices"
	"strings"
)

func heading(o options) string {
	return fmt.Sprintf("# Benchmark\n\nSeed %d; cap %d; %d connections; %d cores; %s. Postgres commits are synchronous and Redis keeps nothing on disk. "+
		"Figures are medians of %d interleaved rounds, with their range. Feeds are checked against a model after each round.\n",
		o.seed, o.cap, o.connections, runtime.NumCPU(), runtime.Version(), o.rounds)
}

// number writes three significant digits.
func number(value float64) string {
	switch {
	case value >= 999_500:
		return fmt.Sprintf("%.3gM", value/1e6)
	case value >= 999.5:
		return fmt.Sprintf("%.3gk", value/1e3)
	default:
		return fmt.Sprintf("%.3g", value)
	}
}

func table(header []string, rows [][]string) string {
	var text strings.Builder
	for _, row := range slices.Concat([][]string{header, slices.Repeat([]string{"---"}, len(header))}, rows) {
		fmt.Fprintf(&text, "| %s |\n", strings.Join(row, " | "))
	}
	return text.String()
}

func resultTable(s scenario, w *world, r results) string {
	first := r[s.systems[0]][0]
	header, rows := []string{"System"}, [][]string{}
	for _, f := range first.figures {
		header = append(header, f.metric.name)
	}
	for _, system := range s.systems {
		row := []string{system}
		for _, f := range first.figures {
			values := r.values(system, f.metric)
			row = append(row, fmt.Sprintf("%s (%s–%s)", number(median(values)), number(values[0]), number(values[len(values)-1])))
		}
		rows = append(rows, row)
	}
	text := fmt.Sprintf("\n## %s: %s\n\n%s.\n\n%s", s.name, s.about, w, table(header, rows))
	if first.cpu == nil {
		return text
	}
	return text + "\n" + cpuTable(s, r)
}

func cpuTable(s scenario, r results) string {
	header, rows := []string{"CPU µs per " + s.unit}, [][]string{}
	for _, c := range systemComponents {
		header = append(header, string(c))
	}
	for _, system := range s.systems {
		cell := func(c component) string {
			return number(median(r.sorted(system, func(s sample) float64 { return s.cpu[c] })))
		}
		row := []string{system}
		for _, c := range systemComponents {
			row = append(row, cell(c))
		}
		rows = append(rows, append(row, number(median(r.sorted(system, sample.systemCPU))), cell(generator)))
	}
	return table(append(header, "total", "load generator"), rows)
}

func verdictTable(verdicts []verdict) string {
	if len(verdicts) == 0 {
		return ""
	}
	var rows [][]string
	for _, v := range verdicts {
		met := "**no**"
		if v.margin() >= 1 {
			met = "yes"
		}
		rows = append(rows, []string{v.scenario, v.system, v.measure(), v.amount(v.reached), v.goal(), met})
	}
	return "\n## Targets\n\n" + table([]string{"Scenario", "System", "Measure", "Reached", "Target", "Met"}, rows)
}

// chart draws each result's distance from its target, on a logarithmic scale
// that ends at four times better or worse.
func chart(verdicts []verdict) string {
	const (
		width, rowHeight, top = 920, 22, 34
		axis, doubling        = 620, 70
	)
	height := top + rowHeight*len(verdicts) + 8
	var svg strings.Builder
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="sans-serif" font-size="12">`+"\n", width, height)
	svg.WriteString(`<rect width="100%" height="100%" fill="white"/>` + "\n")
	for i, label := range []string{"4× worse", "2× worse", "target", "2× better", "4× better"} {
		fmt.Fprintf(&svg, `<text x="%[1]d" y="20" text-anchor="middle">%[2]s</text><path d="M%[1]d 26V%[3]d" stroke="#ccc"/>`+"\n", axis+(i-2)*doubling, label, height-4)
	}
	for i, v := range verdicts {
		y, length, colour := top+i*rowHeight, doubling*max(-2, min(2, math.Log2(v.margin()))), "#1b7f5c"
		if length < 0 {
			colour = "#c4501b"
		}
		fmt.Fprintf(&svg, `<text x="8" y="%[1]d">%[2]s</text><rect x="%.1[3]f" y="%[4]d" width="%.1[5]f" height="14" fill="%[6]s"/><text x="%[7]d" y="%[1]d">%[8]s (%[9]s)</text>`+"\n",
			y+11, html.EscapeString(v.scenario+": "+v.measure()), axis+min(0, length), y, math.Abs(length), colour, axis+2*doubling+16, v.amount(v.reached), v.goal())
	}
	return svg.String() + "</svg>\n"
}
