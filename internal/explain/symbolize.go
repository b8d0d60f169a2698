package explain

import (
	"bytes"
	"context"
	"debug/elf"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"time"

	"github.com/sanshift/sanshift/internal/toolchain"
	"github.com/sanshift/sanshift/report"
)

// Symbolizer names the frames of reports.
type Symbolizer struct {
	// Program is what reports call the variant, and Variant a path at which it can be read.
	Program, Variant string
}

// source is one function that an address lies in; inlining makes several.
type source struct {
	FunctionName, FileName string
	Line, Column           int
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
func (s Symbolizer) Rename(text string) string {
	return memoryFile.ReplaceAllLiteralString(text, s.Program)
}

// Symbolize replaces module and offset by function, file and line, where it can.
func (s Symbolizer) Symbolize(text string) string {
	var sites []site
	for line := range strings.Lines(text) {
		if frame, ok := report.ParseFrame(line); ok && frame.Module != "" {
			sites = append(sites, site{frame.Module, frame.Offset})
		}
	}
	known := s.lookUp(sites)

	var out strings.Builder
	var top string
	depth := 0
	for line := range strings.Lines(text) {
		frame, ok := report.ParseFrame(line)
		if !ok || frame.Module == "" {
			if !ok {
				depth = 0
			}
			if match := summaryPlace.FindStringSubmatch(line); match != nil && top != "" {
				line = match[1] + " " + top + "\n"
			}
			out.WriteString(line)
			continue
		}
		sources := known[site{frame.Module, frame.Offset}]
		if len(sources) == 0 {
			sources = []source{{}}
		}
		for _, src := range sources {
			if isOurs(src.FunctionName) {
				continue
			}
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

func (s Symbolizer) path(module string) string {
	if module == s.Program {
		return s.Variant
	}
	return module
}

func (s Symbolizer) lookUp(sites []site) map[site][]source {
	known := map[site][]source{}
	var questions bytes.Buffer
	for _, at := range sites {
		fmt.Fprintf(&questions, "\"%s\" %#x\n", s.path(at.module), at.offset)
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, toolchain.Symbolizer(), "--output-style=JSON", "--inlines", "--demangle", "--no-debuginfod")
	cmd.Stdin = &questions
	answers, err := cmd.Output()
	if err != nil {
		return s.lookUpSymbols(sites)
	}
	decoder := json.NewDecoder(bytes.NewReader(answers))
	for _, at := range sites {
		var answer struct{ Symbol []source }
		if decoder.Decode(&answer) == nil {
			known[at] = answer.Symbol
		}
	}
	return known
}

// lookUpSymbols gives at least the functions, on a machine without LLVM.
func (s Symbolizer) lookUpSymbols(sites []site) map[site][]source {
	known := map[site][]source{}
	tables := map[string][]elf.Symbol{}
	for _, at := range sites {
		if _, read := tables[at.module]; !read {
			tables[at.module] = symbolsOf(s.path(at.module))
		}
		for _, symbol := range tables[at.module] {
			if elf.ST_TYPE(symbol.Info) == elf.STT_FUNC && at.offset-symbol.Value < symbol.Size {
				known[at] = []source{{FunctionName: symbol.Name}}
			}
		}
	}
	return known
}

func symbolsOf(path string) []elf.Symbol {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	file, err := elf.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	static, _ := file.Symbols()
	dynamic, _ := file.DynamicSymbols()
	return append(dynamic, static...)
}
