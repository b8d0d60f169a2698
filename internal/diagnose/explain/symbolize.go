package explain

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/sanshift/sanshift/internal/diagnose/symbols"
	"github.com/sanshift/sanshift/report"
)

// Symbolizer names the frames of reports, and remembers the names.
type Symbolizer struct {
	*files
	known  map[site][]symbols.Location
	lookUp func(site) []symbols.Location
}

// files are what a Symbolizer reads names from. Those that Former gives share them, and the mutex.
type files struct {
	mutex sync.Mutex
	// program is what reports call the variant, and variant a path at which it can be read.
	program, variant string
	modules          map[string]*symbols.Module
	former           formerNames
}

// NewSymbolizer serves the reports of one variant, which can be read at the path until Close. The tool is llvm-symbolizer, or empty: only Former uses it.
func NewSymbolizer(program, path, tool string) *Symbolizer {
	f := &files{program: program, variant: path, modules: map[string]*symbols.Module{}, former: formerNames{toolPath: tool}}
	return f.symbolizer(func(at site) []symbols.Location { return f.module(at.module).At(at.offset) })
}

func (f *files) symbolizer(lookUp func(site) []symbols.Location) *Symbolizer {
	return &Symbolizer{f, map[site][]symbols.Location{}, lookUp}
}

// Close says that the path is about to mean something else.
func (s *Symbolizer) Close() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.former.close()
	clear(s.modules)
	s.variant = ""
}

// SourceFrame is a frame with its function, file and line. Inlining makes several of one address. Its other fields are those of
// symbols.Location.
type SourceFrame struct {
	report.Frame
	StartLine int
	IsAmended bool
}

// String is the function and where it lies, as in a stack.
func (p SourceFrame) String() string {
	return strings.TrimSpace(inFunction(p.Frame) + " " + whereIs(p.Frame))
}

// A fault in one of these, or in generated code, is its caller's.
var systemLibrary = regexp.MustCompile(`^(libc|libm|libpthread|libgcc_s|libstdc\+\+|libc\+\+(abi)?|ld-linux[^.]*)\.so`)

// IsSystem reports whether the frame is none of the program's own.
func (p SourceFrame) IsSystem() bool {
	return (p.Module == "" && p.File == "") || systemLibrary.MatchString(filepath.Base(p.Module)) || strings.Contains(p.File, "/include/c++/") ||
		strings.Contains(p.File, "/bits/") || strings.Contains(p.File, "compiler-rt/") || strings.Contains(p.Function, "__interceptor_") ||
		symbols.IsOfRust(p.File) || p.Function == "__libc_start_main" // the runtime has its own
}

// TopStack names the frames of a report's first stack.
func (s *Symbolizer) TopStack(text string) []SourceFrame {
	stack, hidden := s.firstStack(text)
	return stack[hidden:]
}

// firstStack also counts the frames at the top that are not shown.
func (s *Symbolizer) firstStack(text string) (stack []SourceFrame, hidden int) {
	r, err := report.Parse(text)
	if err != nil {
		return nil, 0
	}
	stack = slices.Concat(s.SourceFrames(r.Stack)...)
	if r.Bug == report.Panic {
		hidden = framesOfPanic(stack)
	}
	return stack, hidden
}

// SourceFrames names each frame, with the functions that were inlined there.
func (s *Symbolizer) SourceFrames(frames []report.Frame) [][]SourceFrame {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	places := make([][]SourceFrame, len(frames))
	for i, frame := range frames {
		if frame.Function != "" && frame.Module == "" { // a saved report has its names already
			places[i] = []SourceFrame{{Frame: frame}}
			continue
		}
		places[i] = s.sourceFrames(frame)
	}
	return places
}

// locations gives at least one, which may be empty.
func (s *Symbolizer) locations(at site) []symbols.Location {
	if _, known := s.known[at]; !known && at.module != "" {
		s.known[at] = s.lookUp(at)
	}
	if len(s.known[at]) == 0 {
		return []symbols.Location{{}}
	}
	return s.known[at]
}

// sourceFrames leaves our own functions out.
func (s *Symbolizer) sourceFrames(frame report.Frame) (places []SourceFrame) {
	for _, src := range s.locations(site{frame.Module, frame.Offset}) {
		frame.Function, frame.File, frame.Line, frame.Column = src.Function, src.File, src.Line, src.Column
		if !isOurs(src.Function) {
			places = append(places, SourceFrame{frame, src.StartLine, src.IsAmended})
		}
	}
	return places
}

type site struct {
	module string
	offset uint64
}

var (
	summaryPlace = regexp.MustCompile(`^(SUMMARY: \w+: [A-Za-z]\S*) \(.*\+0x[0-9a-f]+\).*`)
	globalPlace  = regexp.MustCompile(`^(.* global variable '.*' defined in ')(.*)(' \(0x[0-9a-f]+\) of size \d+) \((.*)\+0x([0-9a-f]+)\)\n`)
	// A stock sanitizer knows the variant only as a file in memory.
	memoryFile = regexp.MustCompile(`/memfd:[^()+]* \(deleted\)`)
)

// Rename gives the variant the program's name in a stock sanitizer's report.
func (s *Symbolizer) Rename(text string) string {
	return memoryFile.ReplaceAllLiteralString(text, s.program)
}

// Symbolize replaces module and offset by function, file and line, where it can.
func (s *Symbolizer) Symbolize(text string) string {
	_, hidden := s.firstStack(text)
	s.mutex.Lock()
	defer s.mutex.Unlock()

	var out strings.Builder
	var top string
	depth := 0
	for line := range strings.Lines(text) {
		frame, ok := report.ParseFrame(line)
		if !ok || frame.Module == "" {
			if _, rest, _ := strings.Cut(line, " 0x"); ok {
				line, depth = fmt.Sprintf("    #%d 0x%s", depth, rest), depth+1
			} else {
				depth = 0
			}
			if match := summaryPlace.FindStringSubmatch(line); match != nil && top != "" {
				line = match[1] + " " + top + "\n"
			}
			out.WriteString(s.withGlobalLine(line))
			continue
		}
		for _, p := range s.sourceFrames(frame) {
			if hidden > 0 {
				hidden--
				continue
			}
			out.WriteString(lineOf(depth, p.Frame) + "\n")
			depth, top = depth+1, cmp.Or(top, summaryOf(p.Frame))
		}
	}
	return out.String()
}

// withGlobalLine gives the description of a global variable the line that defines it. It leaves other text alone.
func (s *Symbolizer) withGlobalLine(text string) string {
	match := globalPlace.FindStringSubmatch(text)
	if match == nil {
		return text
	}
	offset, _ := strconv.ParseUint(match[5], 16, 64) // the pattern has seen to that
	source := match[2]
	if v := s.module(match[4]).Variable(offset, source); v.Line != 0 {
		source = fmt.Sprint(v.File, ":", v.Line)
	}
	return match[1] + source + match[3] + "\n"
}

// isOurs knows the few functions of ours that lie outside the runtime.
func isOurs(function string) bool {
	return strings.HasPrefix(function, "__sanshift_") || strings.HasPrefix(function, "__asan_") || function == "enter_main"
}

// whereIs gives a frame's file and line, or else its module and offset.
func whereIs(f report.Frame) string {
	switch {
	case f.Line == 0 && !strings.Contains(f.File, "/"), f.File == "":
		if f.Module == "" {
			return "(<unknown module>)"
		}
		return fmt.Sprintf("(%s+%#x)", f.Module, f.Offset)
	case f.Line == 0:
		return f.File
	case f.Column == 0:
		return fmt.Sprintf("%s:%d", f.File, f.Line)
	default:
		return fmt.Sprintf("%s:%d:%d", f.File, f.Line, f.Column)
	}
}

// lineOf writes a frame of a stack.
func lineOf(depth int, f report.Frame) string {
	return fmt.Sprintf("    #%d %s %s %s", depth, address(f.PC), inFunction(f), whereIs(f))
}

// summaryOf writes the frame with which a report's summary ends.
func summaryOf(f report.Frame) string { return strings.TrimSpace(whereIs(f) + " " + inFunction(f)) }

func inFunction(f report.Frame) string {
	if f.Function == "" {
		return ""
	}
	return "in " + f.Function
}

func (f *files) path(module string) string {
	if module == f.program {
		return f.variant
	}
	return module
}

func (f *files) module(name string) *symbols.Module {
	if f.modules[name] == nil {
		f.modules[name] = symbols.Open(f.path(name))
	}
	return f.modules[name]
}

// startOfFunction finds where the function around a site begins, in a module without symbols too.
func (s *Symbolizer) startOfFunction(at site) uint64 {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.module(at.module).Start(at.offset)
}
