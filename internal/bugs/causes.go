package bugs

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/sanshift/sanshift/report"
)

// Frame is one of the program's own, with the line at which its function begins. That is 0 if it is not known.
type Frame struct {
	report.Frame
	StartLine int
	// IsAmended is set if the user's flags would have left StartLine out.
	IsAmended bool
}

// Circumstances are what a report tells of where a bug's fix may lie.
type Circumstances struct {
	Stack []Frame
	// IsDeliberate is set for an abort or a trap that is no assertion.
	IsDeliberate bool
	Object       Object
	// Source gives the lines of a file, or nil.
	Source func(path string) []string
}

// Object is the memory that was misused. All of it is empty if the report names none.
type Object struct {
	Allocated, Freed []report.Frame
	// Global is a variable's name. Local is one too, in a frame of the function Owner.
	Global, Local, Owner string
	// IsNamedThere is set if the faulting function itself has picked the array, as a field or from a container.
	IsNamedThere bool
}

const (
	// helperLines is how far into a function an access may lie, for that to pass for one that trusts its caller.
	helperLines = 6
	maxHelpers  = 2
	// stretchLines is the longest run of lines that one test of a length is taken to cover.
	stretchLines = 12
)

// CausesOf gives the keys of a bug's fault. Two bugs that share a key are likely to be cured by one fix.
// In doubt the keys differ, since a bug that is listed under another's entry is easily missed.
func CausesOf(kind string, c Circumstances) (keys []string) {
	frames := make([]report.Frame, len(c.Stack))
	for i, f := range c.Stack {
		frames[i] = f.Frame
	}
	switch {
	case len(frames) == 0:
		return nil
	case kind == StackOverflow: // these are the functions that recur
		for _, f := range frames {
			keys = append(keys, "recursion of "+NameOf(f))
		}
		return keys
	case kind == Hang:
		return []string{"time in " + NameOf(frames[0])}
	case kind == Leak || kind == OutOfMemory:
		return []string{kind + " at " + pastWrappers(frames, 2)}
	case c.IsDeliberate: // all of a program's errors may end in one helper
		return []string{placesOf(frames, 2)}
	case isArithmetic(kind):
		return []string{placesOf(frames, 1)}
	}
	blamed := c.blamed()
	// A wild index reaches other objects, in other ways, from one place.
	keys = []string{placesOf(frames, blamed+2)}
	if object := c.Object.name(); object != "" {
		// Which accessor a stretch of lines reads through makes no difference.
		user := 0
		if blamed > 0 && c.isAccessor(c.Stack[0]) {
			user = 1
		}
		keys = append(keys, object+" in "+c.stretchOf(c.Stack[user])+" < "+placesOf(frames[user+1:], blamed-user))
	} else {
		keys = append(keys, "from "+placesOf(frames, blamed+1))
	}
	if len(c.Object.Freed) > 0 {
		keys = append(keys, c.Object.name()+" freed at "+pastWrappers(c.Object.Freed, 2))
	}
	return keys
}

// isArithmetic is true of the bugs that lie in the faulting line's own operation, whoever has called it.
func isArithmetic(kind string) bool {
	return kind == "FPE" || (undefinedChecks[kind] != "" && !strings.Contains(kind, "null") && !strings.Contains(kind, "pointer-overflow"))
}

// blamed is the index of the innermost frame that is no mere helper.
func (c *Circumstances) blamed() (at int) {
	for at < min(maxHelpers, len(c.Stack)-1) && c.isHelper(c.Stack[at]) && !c.Object.IsNamedThere {
		at++
	}
	return at
}

// isHelper is true of a short function that was handed the object, and so cannot know its size.
func (c *Circumstances) isHelper(f Frame) bool {
	if f.StartLine != 0 && f.Line-f.StartLine > helperLines {
		return false
	}
	o := &c.Object
	isAllocator := slices.ContainsFunc(o.Allocated, func(a report.Frame) bool { return a.Function != "" && a.Function == f.Function })
	namesGlobal := o.Global != "" && regexp.MustCompile(`\b`+regexp.QuoteMeta(o.Global[strings.LastIndexAny(o.Global, ".:")+1:])+`\b`).
		MatchString(strings.Join(c.linesOf(f, f.StartLine+min(1, f.Line-f.StartLine)), "\n"))
	return !isAllocator && !namesGlobal && (o.Owner == "" || o.Owner != f.Function)
}

// linesOf gives the source from a line up to a frame's own, or nil.
func (c *Circumstances) linesOf(f Frame, from int) []string {
	if source := c.Source(f.File); from >= 1 && from <= f.Line && f.Line <= len(source) {
		return source[from-1 : f.Line]
	}
	return nil
}

var (
	decision  = regexp.MustCompile(`\b(if|else|case|default|switch|for|while|do|goto)\b|\?`)
	branching = regexp.MustCompile(decision.String() + `|\b(return|break|continue)\b|[{}]`)
)

// isAccessor is true of a helper that has decided nothing before its access.
func (c *Circumstances) isAccessor(f Frame) bool {
	lines := c.linesOf(f, f.StartLine)
	return lines != nil && !slices.ContainsFunc(lines, decision.MatchString)
}

// stretchOf names the run of lines without a branch in which a frame lies.
func (c *Circumstances) stretchOf(f Frame) string {
	lines := c.linesOf(f, max(f.StartLine, f.Line-stretchLines, 1))
	for back := range lines {
		if branching.MatchString(lines[len(lines)-1-back]) {
			f.Line -= back
			break
		}
	}
	return placesOf([]report.Frame{f.Frame}, 1)
}

// Allocation names the frames that look like an allocator's, and two more, since one that does not look it may be one too.
func (o *Object) Allocation() string { return pastWrappers(o.Allocated, 2) }

func (o *Object) name() string {
	switch {
	case len(o.Allocated) > 0:
		return "block of " + pastWrappers(o.Allocated, 1)
	case o.Local != "":
		return o.Local + " of " + o.Owner
	default:
		return o.Global
	}
}

// placesOf names so many frames. Workers build in different folders, so a file goes by its base name.
func placesOf(frames []report.Frame, count int) string {
	var places []string
	for _, f := range frames[:min(count, len(frames))] {
		if f.Line == 0 {
			places = append(places, fmt.Sprintf("%s+%#x", filepath.Base(f.Module), f.Offset))
		} else {
			places = append(places, fmt.Sprintf("%s:%d", filepath.Base(f.File), f.Line))
		}
	}
	return strings.Join(places, " < ")
}

var wrapper = regexp.MustCompile(`(?i)alloc|new|dup|grow|resize|reserve|clone|copy|free|delete|release|destroy|~`)

// pastWrappers names the frames that look like an allocator's, and so many more.
func pastWrappers(stack []report.Frame, more int) string {
	isWrapper := func(f report.Frame) bool {
		name, _, _ := strings.Cut(f.Function, "(")
		return wrapper.MatchString(name)
	}
	wrappers := 0
	for wrappers < len(stack) && isWrapper(stack[wrappers]) {
		wrappers++
	}
	return placesOf(stack, wrappers+more)
}
