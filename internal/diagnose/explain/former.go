package explain

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/sanshift/sanshift/internal/diagnose/symbols"
)

// Users keep bug ids in their files, and an id is a hash of function names and a line. Earlier releases took those from
// llvm-symbolizer, from the symbol table alone, or from line tables that were not amended, and so gave some bugs other ids.
// This file names frames in those ways, so that internal/bugs/triage/former.go can keep the old ids valid.

// formerNames is a Symbolizer's state for that.
type formerNames struct {
	toolPath    string
	symbolizers []*Symbolizer
	tool        *symbolizerProcess
}

func (f *formerNames) close() {
	if f.tool != nil {
		_, _ = f.tool.cmd.Process.Kill(), f.tool.cmd.Wait() // it has nothing to lose
	}
	f.toolPath, f.tool = "", nil
}

// Former gives a symbolizer for each of those ways: for llvm-symbolizer's only if this machine has that. They serve until
// this one is closed.
func (s *Symbolizer) Former() []*Symbolizer {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	f := &s.former
	if f.symbolizers != nil {
		return f.symbolizers
	}
	bySymbol := func(at site) []symbols.Location {
		return []symbols.Location{{Function: s.module(at.module).Symbol(at.offset)}}
	}
	unamended := func(at site) []symbols.Location { return s.module(at.module).Unamended(at.offset) }
	f.symbolizers = []*Symbolizer{s.symbolizer(bySymbol), s.symbolizer(unamended)}
	if t := startTool(f.toolPath); t != nil {
		byTool := func(at site) []symbols.Location {
			if s.locations(at)[0].IsAmended { // the tool would give today's names
				return unamended(at)
			}
			return t.ask(s.path(at.module), at.offset)
		}
		f.tool, f.symbolizers = t, append(f.symbolizers, s.symbolizer(byTool))
	}
	return f.symbolizers
}

// symbolizerProcess is a running llvm-symbolizer.
type symbolizerProcess struct {
	cmd       *exec.Cmd
	questions io.WriteCloser
	answers   *json.Decoder
}

func startTool(path string) *symbolizerProcess {
	cmd := exec.Command(path, "--output-style=JSON", "--inlines", "--demangle", "--no-debuginfod")
	// Ctrl-C must not cost a bug its names. It ends with its input, and so with us.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	questions, inErr := cmd.StdinPipe()
	answers, outErr := cmd.StdoutPipe()
	if errors.Join(inErr, outErr) != nil || cmd.Start() != nil {
		return nil
	}
	return &symbolizerProcess{cmd, questions, json.NewDecoder(answers)}
}

func (t *symbolizerProcess) ask(path string, offset uint64) (sources []symbols.Location) {
	if strings.ContainsAny(path, "\"\r\n") {
		return nil
	}
	defer time.AfterFunc(time.Minute, func() { _ = t.cmd.Process.Kill() }).Stop()
	var answer struct {
		Symbol []struct {
			FunctionName, FileName  string
			Line, Column, StartLine int
		}
	}
	if _, err := fmt.Fprintf(t.questions, "\"%s\" %#x\n", path, offset); err != nil || t.answers.Decode(&answer) != nil {
		return nil
	}
	for _, s := range answer.Symbol {
		sources = append(sources, symbols.Location{Function: s.FunctionName, File: s.FileName, Line: s.Line, Column: s.Column, StartLine: s.StartLine})
	}
	return sources
}
