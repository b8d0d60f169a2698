// Package leaks reads the leaks of a report, and makes rules: the hashes of a frame or of a stack, by which the runtime ignores
// blocks without knowing any function's name. It is pure.
package leaks

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/sanshift/sanshift/internal/abi"
	"github.com/sanshift/sanshift/internal/bugs"
	"github.com/sanshift/sanshift/internal/diagnose/explain"
	"github.com/sanshift/sanshift/report"
)

// Leak is the lost blocks of one stack.
type Leak struct {
	// IsCause is false if they are lost only because another leak holds them.
	IsCause       bool
	Blocks, Bytes uint64
	// Allocator is the function that the stack has called, such as strdup, if the report says so apart.
	Allocator string
	Stack     []report.Frame
	// SourceFrames go with the frames.
	SourceFrames [][]explain.SourceFrame
	// HasUnknownModule is set if a frame has been left out that lies in no module, as after dlclose.
	HasUnknownModule bool
}

// AreIn reports whether a report is one of leaks.
func AreIn(text string) bool {
	return strings.Contains(text, "ERROR: LeakSanitizer: detected memory leaks")
}

// Parse reads the leaks of an unsymbolized report, and has their frames named.
func Parse(text string, name func([]report.Frame) [][]explain.SourceFrame) (all []Leak) {
	var frames []report.Frame
	for line := range strings.Lines(text) {
		frame, isFrame := report.ParseFrame(line)
		switch last := len(all) - 1; {
		case strings.HasPrefix(line, "Direct leak of "), strings.HasPrefix(line, "Indirect leak of "):
			l := Leak{IsCause: strings.HasPrefix(line, "Direct")}
			_, _ = fmt.Sscanf(line, "%s leak of %d byte(s) in %d", new(string), &l.Bytes, &l.Blocks) // only Tally needs them
			all = append(all, l)
		case last < 0:
		case strings.HasPrefix(line, explain.CycleNote):
			all[last].IsCause = true
		case frame.File == report.Replacement:
			all[last].Allocator = frame.Function
		case isFrame && frame.Module != "":
			all[last].Stack, frames = append(all[last].Stack, frame), append(frames, frame)
		case isFrame:
			all[last].HasUnknownModule = true
		}
	}
	places := name(frames)
	for i := range all {
		all[i].SourceFrames, places = places[:len(all[i].Stack)], places[len(all[i].Stack):]
	}
	// Stock LeakSanitizer does not point out a cycle.
	if len(all) > 0 && !slices.ContainsFunc(all, func(l Leak) bool { return l.IsCause }) {
		all[0].IsCause = true
	}
	return all
}

// Rules makes the rules for one variant. Each variant has its code at other offsets.
type Rules struct {
	Variant string
	// Program is what reports call the variant's module.
	Program string
}

// Salt begins each rule.
func (r Rules) Salt() uint64 { return xxh3.HashString(r.Variant) }

func (r Rules) site(f report.Frame) (name uint64) {
	if f.Module == "" {
		return 0
	}
	if f.Module != r.Program {
		for _, c := range []byte(filepath.Base(f.Module)) {
			name = abi.RuleStep(name, uint64(c))
		}
	}
	return abi.RuleStep(name, f.Offset)
}

// ForFrame is the rule for every stack that has the frame.
func (r Rules) ForFrame(f report.Frame) uint64 {
	return abi.RuleStep(abi.RuleStep(r.Salt(), abi.RuleAnywhere), r.site(f))
}

// ForStack is the rule for the stacks that begin as the leak's does, for as many frames as tell bugs apart.
func (r Rules) ForStack(l Leak) uint64 {
	rule, own := r.Salt(), 0
	for i, frame := range l.Stack {
		rule = abi.RuleStep(rule, r.site(frame))
		own += len(slices.DeleteFunc(slices.Clone(l.SourceFrames[i]), explain.SourceFrame.IsSystem))
		if own >= bugs.TopFrames {
			return rule
		}
	}
	return abi.RuleStep(rule, abi.RuleBottom)
}
