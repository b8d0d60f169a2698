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
)

// Former gives symbolizers that name frames as the first release did: by their symbols alone, and by llvm-symbolizer
// if this machine has one. Users keep ids that were made of those names. They serve until this one is closed.
func (s *Symbolizer) Former() []*Symbolizer {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.former != nil {
		return s.former
	}
	bare := NewSymbolizer(s.program, s.variant, "")
	bare.lookUp = func(at site) []source { return []source{{Function: bare.module(at.module).Symbol(at.offset)}} }
	s.former = []*Symbolizer{bare}
	if t := startTool(s.toolPath); t != nil {
		llvm := NewSymbolizer(s.program, s.variant, "")
		llvm.tool, llvm.lookUp = t, func(at site) []source { return t.ask(llvm.path(at.module), at.offset) }
		s.former = append(s.former, llvm)
	}
	return s.former
}

// tool is a running llvm-symbolizer.
type tool struct {
	cmd       *exec.Cmd
	questions io.WriteCloser
	answers   *json.Decoder
}

func startTool(path string) *tool {
	cmd := exec.Command(path, "--output-style=JSON", "--inlines", "--demangle", "--no-debuginfod")
	// Ctrl-C must not cost a bug its names. It ends with its input, and so with us.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	questions, inErr := cmd.StdinPipe()
	answers, outErr := cmd.StdoutPipe()
	if errors.Join(inErr, outErr) != nil || cmd.Start() != nil {
		return nil
	}
	return &tool{cmd, questions, json.NewDecoder(answers)}
}

func (t *tool) ask(path string, offset uint64) (sources []source) {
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
		sources = append(sources, source{Function: s.FunctionName, File: s.FileName, Line: s.Line, Column: s.Column, StartLine: s.StartLine})
	}
	return sources
}

func (t *tool) stop() {
	if t != nil {
		_, _ = t.cmd.Process.Kill(), t.cmd.Wait() // it has nothing to lose
	}
}
