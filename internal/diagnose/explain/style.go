package explain

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/sanshift/sanshift/report"
)

// Style is what ASan's options do to frames. The zero value changes nothing.
type Style struct {
	// Module, if set, is a file in which others can look up the frames of Program.
	Program, Module string
	// StripPrefix is dropped from paths, with all that comes before it.
	StripPrefix string
	// TokenLength is how many of each stack's functions make its DEDUP_TOKEN.
	TokenLength int
}

func (s Style) strip(path string) string {
	if _, rest, found := strings.Cut(path, s.StripPrefix); found {
		return rest
	}
	return path
}

func (s Style) module(name string) string {
	if name == s.Program {
		return cmp.Or(s.Module, name)
	}
	return name
}

// Apply styles a report. Modules keep their whole paths, by which they may yet be looked up.
func (s Style) Apply(text string) string {
	var out strings.Builder
	var token []string
	// A stock sanitizer has written its own.
	if strings.Contains(text, "\nDEDUP_TOKEN: ") {
		s.TokenLength = 0
	}
	for line := range strings.Lines(text) {
		frame, isFrame := report.ParseFrame(line)
		if frame.File != "" && frame.File != report.Replacement {
			line = strings.Replace(line, " "+frame.File, " "+s.strip(frame.File), 1)
		}
		out.WriteString(strings.Replace(line, "("+s.Program+"+0x", "("+s.module(s.Program)+"+0x", 1))
		if isFrame && frame.File != report.Replacement && len(token) < s.TokenLength {
			token = append(token, frame.Function)
		} else if !isFrame {
			if strings.Join(token, "") != "" {
				fmt.Fprintf(&out, "DEDUP_TOKEN: %s\n", strings.Join(token, "--"))
			}
			token = nil
		}
	}
	return out.String()
}

// Describe fills in a format of __sanitizer_symbolize_pc, or of __sanitizer_symbolize_global.
func (s Style) Describe(format string, f report.Frame) string {
	f.Module, f.File = s.module(f.Module), s.strip(f.File)
	if format == "DEFAULT" {
		format = "    #%n %p %F %L"
	}
	return strings.NewReplacer(
		"%%", "%", "%p", fmt.Sprintf("%#x", f.PC), "%m", f.Module, "%o", fmt.Sprintf("%#x", f.Offset),
		"%f", cmp.Or(f.Function, "<null>"), "%F", inFunction(f), "%s", cmp.Or(f.File, "<null>"), "%l", fmt.Sprint(f.Line), "%c", fmt.Sprint(f.Column),
		"%L", whereIs(f), "%n", "0", "%g", f.Function, "%S", whereIs(report.Frame{File: f.File, Line: f.Line, Column: f.Column}),
		"%M", fmt.Sprintf("(%s+%#x)", filepath.Base(f.Module), f.Offset),
	).Replace(format)
}
