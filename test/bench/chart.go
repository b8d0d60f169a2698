package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
)

const ourColour, asanColour = "#1a66c2", "#d9822b"

// draw charts each side's speed as a multiple of AFL++ plain's.
func (r results) draw(path string) error {
	if !slices.ContainsFunc(r.sides, func(s side) bool { return s.name == defaultSide.name }) {
		return errors.New("the chart needs the default side")
	}
	const left, width, top, bar, group = 90, 560, 64, 12, 48
	series := []struct {
		side          side
		label, colour string
	}{{defaultSide, "sanshift, every input checked", ourColour}, {plainSide, "AFL++, unchecked", "#8a929c"}, {asanSide, "AFL++ with ASan", asanColour}}
	shown := slices.DeleteFunc(slices.Clone(r.targets), func(t target) bool { return t.extra })
	longest := 1.0
	for _, t := range shown {
		longest = max(longest, median(r.ratios(t, defaultSide, plainSide)))
	}
	var svg strings.Builder
	add := func(format string, args ...any) { fmt.Fprintf(&svg, format+"\n", args...) }
	add(`<svg xmlns="http://www.w3.org/2000/svg" width="720" height="%d" font-family="sans-serif" font-size="12">`, top+group*len(shown))
	add(`<rect width="100%%" height="100%%" fill="white"/>`)
	add(`<text x="%d" y="22" font-size="15">Executions per second under afl-fuzz, as a multiple of an unchecked build's</text>`, left)
	for i, s := range series {
		x := left + []int{0, 220, 380}[i]
		add(`<rect x="%d" y="36" width="10" height="10" fill="%s"/><text x="%d" y="45">%s</text>`, x, s.colour, x+15, s.label)
		for row, t := range shown {
			ratio, y := median(r.ratios(t, s.side, plainSide)), top+row*group+i*(bar+1)
			add(`<rect x="%d" y="%d" width="%.1f" height="%d" fill="%s"/><text x="%.1f" y="%d">%.2f</text>`, left, y, width*ratio/longest, bar, s.colour, left+5+width*ratio/longest, y+10, ratio)
		}
	}
	for row, t := range shown {
		add(`<text x="%d" y="%d" text-anchor="end">%s</text>`, left-8, top+row*group+23, t.name)
	}
	add("</svg>")
	return os.WriteFile(path, []byte(svg.String()), 0o644)
}
