package explain

import (
	"debug/elf"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/sanshift/sanshift/report"
)

// Symbolizer names the frames of reports, and remembers the names.
type Symbolizer struct {
	mutex sync.Mutex
	// program is what reports call the variant, and variant a path at which it can be read.
	program, variant string
	known            map[site][]source
	toolPath         string
	tool             *tool
	tables           map[string][]elf.Symbol
	starts           map[string][]uint64
}

// NewSymbolizer serves the reports of one variant, which can be read at the path until Close. The tool is llvm-symbolizer, or empty.
func NewSymbolizer(program, path, tool string) *Symbolizer {
	return &Symbolizer{program: program, variant: path, known: map[site][]source{}, toolPath: tool, tables: map[string][]elf.Symbol{}, starts: map[string][]uint64{}}
}

// Close says that the path is about to mean something else.
func (s *Symbolizer) Close() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.variant, s.toolPath = "", ""
	s.tool.stop()
	s.tool = nil
}

// source is one function that an address lies in; inlining makes several.
type source struct {
	FunctionName, FileName  string
	Line, Column, StartLine int
}

// Place is a frame with all that is known of it. StartLine is its function's first.
type Place struct {
	report.Frame
	StartLine int
}

// A fault in one of these, or in generated code, is its caller's.
var systemLibrary = regexp.MustCompile(`^(libc|libm|libpthread|libgcc_s|libstdc\+\+|libc\+\+(abi)?|ld-linux[^.]*)\.so`)

// IsSystem reports whether the place is none of the program's own.
func (p Place) IsSystem() bool {
	return (p.Module == "" && p.File == "") || systemLibrary.MatchString(filepath.Base(p.Module)) || strings.Contains(p.File, "/include/c++/") ||
		strings.Contains(p.File, "/bits/") || strings.Contains(p.File, "compiler-rt/") || strings.Contains(p.Function, "__interceptor_") ||
		p.Function == "__libc_start_main" // the runtime has its own
}

// TopFrames is how many of the program's own places tell bugs apart.
const TopFrames = 3

// Places names the frames of a report's first stack.
func (s *Symbolizer) Places(text string) []Place {
	r, err := report.Parse(text)
	if err != nil {
		return nil
	}
	return slices.Concat(s.PlacesOf(r.Stack)...)
}

// PlacesOf gives each frame's places, of which inlining makes several.
func (s *Symbolizer) PlacesOf(frames []report.Frame) [][]Place {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.learn(frames)
	places := make([][]Place, len(frames))
	for i, frame := range frames {
		if frame.Function != "" && frame.Module == "" { // a saved report has its names already
			places[i] = []Place{{Frame: frame}}
			continue
		}
		for _, src := range s.sourcesOf(frame) {
			frame.Function, frame.File, frame.Line, frame.Column = src.FunctionName, src.FileName, src.Line, src.Column
			places[i] = append(places[i], Place{frame, src.StartLine})
		}
	}
	return places
}

// sourcesOf leaves our own functions out.
func (s *Symbolizer) sourcesOf(frame report.Frame) []source {
	sources := s.known[site{frame.Module, frame.Offset}]
	if len(sources) == 0 {
		return []source{{}}
	}
	return slices.DeleteFunc(slices.Clone(sources), func(src source) bool { return isOurs(src.FunctionName) })
}

func (s *Symbolizer) learn(frames []report.Frame) {
	for _, frame := range frames {
		at := site{frame.Module, frame.Offset}
		if _, known := s.known[at]; !known && at.module != "" {
			s.known[at] = s.lookUp(at)
		}
	}
}

type site struct {
	module string
	offset uint64
}

var (
	summaryPlace = regexp.MustCompile(`^(SUMMARY: \w+: [A-Za-z]\S*) \(.*\+0x[0-9a-f]+\).*`)
	// A stock sanitizer knows the variant only as a file in memory.
	memoryFile = regexp.MustCompile(`/memfd:[^()+]* \(deleted\)`)
)

// Rename gives the variant the program's name in a stock sanitizer's report.
func (s *Symbolizer) Rename(text string) string {
	return memoryFile.ReplaceAllLiteralString(text, s.program)
}

// Symbolize replaces module and offset by function, file and line, where it can.
func (s *Symbolizer) Symbolize(text string) string {
	var frames []report.Frame
	for line := range strings.Lines(text) {
		if frame, ok := report.ParseFrame(line); ok {
			frames = append(frames, frame)
		}
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.learn(frames)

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
			out.WriteString(line)
			continue
		}
		for _, src := range s.sourcesOf(frame) {
			place, function := src.place(frame), ""
			if src.FunctionName != "" {
				function = "in " + src.FunctionName
			}
			fmt.Fprintf(&out, "    #%d %s %s %s\n", depth, address(frame.PC), function, place)
			depth++
			if top == "" {
				top = strings.TrimSpace(place + " " + function)
			}
		}
	}
	return out.String()
}

// isOurs knows the few functions of ours that lie outside the runtime.
func isOurs(function string) bool {
	return strings.HasPrefix(function, "__sanshift_") || strings.HasPrefix(function, "__asan_") || function == "__wrap_main" || function == "enter_main"
}

func (s source) place(frame report.Frame) string {
	switch {
	case s.FileName == "" || (s.Line == 0 && !strings.Contains(s.FileName, "/")):
		return fmt.Sprintf("(%s+%#x)", frame.Module, frame.Offset)
	case s.Line == 0:
		return s.FileName
	case s.Column == 0:
		return fmt.Sprintf("%s:%d", s.FileName, s.Line)
	default:
		return fmt.Sprintf("%s:%d:%d", s.FileName, s.Line, s.Column)
	}
}
