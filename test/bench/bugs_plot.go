package main

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strings"
)

// plot draws a panel for each fuzzer: the bugs found over time in the median trial, and the range of all trials.
func (r bugRecord) plot() []byte {
	const left, top, width, height, gap, steps, ticks = 40.0, 72.0, 305.0, 200.0, 50.0, 100, 5
	sides := []struct{ label, colour string }{peerSide: {"with ASan", asanColour}, ourSide: {"with sanshift", ourColour}}
	most := 1.0
	for _, d := range duels {
		most = slices.Max(slices.Concat([]float64{most}, r.foundBy(d.fuzzer, peerSide, r.seconds), r.foundBy(d.fuzzer, ourSide, r.seconds)))
	}
	most = math.Ceil(most/ticks) * ticks
	var svg bytes.Buffer
	add := func(format string, args ...any) { fmt.Fprintf(&svg, format+"\n", args...) }
	add(`<svg xmlns="http://www.w3.org/2000/svg" width="720" height="%.0f" font-family="sans-serif" font-size="12">`, top+height+42)
	add(`<rect width="100%%" height="100%%" fill="white"/>`)
	add(`<text x="%.0f" y="22" font-size="15">Distinct real bugs found: the median of %d trials, and their range</text>`, left, r.trials)
	for i, s := range sides {
		add(`<rect x="%.0f" y="32" width="10" height="10" fill="%s"/><text x="%.0f" y="41">%s</text>`, left+100*float64(i), s.colour, left+100*float64(i)+15, s.label)
	}
	for panel, d := range duels {
		x := func(seconds float64) float64 { return left + float64(panel)*(width+gap) + width*seconds/r.seconds }
		y := func(bugs float64) float64 { return top + height*(1-bugs/most) }
		add(`<text x="%.1f" y="%.1f" font-weight="bold">%s</text>`, x(0), top-8, d.fuzzer)
		add(`<text x="%.1f" y="%.1f" text-anchor="middle">seconds for each program</text>`, x(r.seconds/2), y(0)+34)
		for tick := range ticks + 1 {
			seconds, bugs := r.seconds*float64(tick)/ticks, most*float64(tick)/ticks
			add(`<path d="M%.1f %.1fh%.0f" stroke="#e3e6ea"/><text x="%.1f" y="%.1f" text-anchor="end">%.0f</text>`, x(0), y(bugs), width, x(0)-6, y(bugs)+4, bugs)
			add(`<text x="%.1f" y="%.1f" text-anchor="middle">%.3g</text>`, x(seconds), y(0)+16, seconds)
		}
		for side, s := range sides {
			line := func(pick func([]float64) float64) (points []string) {
				for step := range steps + 1 {
					seconds := r.seconds * float64(step) / steps
					points = append(points, fmt.Sprintf("%.1f,%.1f", x(seconds), y(pick(r.foundBy(d.fuzzer, side, seconds)))))
				}
				return points
			}
			back := line(slices.Min)
			slices.Reverse(back)
			add(`<polygon points="%s" fill="%s" opacity="0.15"/>`, strings.Join(append(line(slices.Max), back...), " "), s.colour)
			add(`<polyline points="%s" fill="none" stroke="%s" stroke-width="2"/>`, strings.Join(line(median), " "), s.colour)
		}
	}
	add("</svg>")
	return svg.Bytes()
}
