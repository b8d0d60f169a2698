package explain

import (
	"debug/elf"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

func (s *Symbolizer) path(module string) string {
	if module == s.program {
		return s.variant
	}
	return module
}

// tool is a running llvm-symbolizer. Starting one costs far more than a question, of which libFuzzer has many.
type tool struct {
	cmd       *exec.Cmd
	questions io.WriteCloser
	answers   *json.Decoder
}

func startTool(path string) *tool {
	cmd := exec.Command(path, "--output-style=JSON", "--inlines", "--demangle", "--no-debuginfod")
	// Ctrl-C must not cost a report its names. It ends with its input, and so with us.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	questions, inErr := cmd.StdinPipe()
	answers, outErr := cmd.StdoutPipe()
	if errors.Join(inErr, outErr) != nil || cmd.Start() != nil {
		return nil
	}
	return &tool{cmd, questions, json.NewDecoder(answers)}
}

func (t *tool) ask(path string, offset uint64) (sources []source, ok bool) {
	if t == nil || strings.ContainsAny(path, "\"\r\n") {
		return nil, false
	}
	defer time.AfterFunc(time.Minute, func() { _ = t.cmd.Process.Kill() }).Stop()
	var answer struct{ Symbol []source }
	_, err := fmt.Fprintf(t.questions, "\"%s\" %#x\n", path, offset)
	ok = err == nil && t.answers.Decode(&answer) == nil
	return answer.Symbol, ok
}

func (t *tool) stop() {
	if t != nil {
		_, _ = t.cmd.Process.Kill(), t.cmd.Wait() // it has nothing to lose
	}
}

func (s *Symbolizer) lookUp(at site) []source {
	if s.tool == nil && s.toolPath != "" {
		s.tool = startTool(s.toolPath)
	}
	if sources, ok := s.tool.ask(s.path(at.module), at.offset); ok {
		return sources
	}
	s.tool.stop()
	s.tool = nil
	return s.lookUpSymbol(at)
}

// lookUpSymbol gives at least the function, on a machine without LLVM.
func (s *Symbolizer) lookUpSymbol(at site) (sources []source) {
	if _, read := s.tables[at.module]; !read {
		s.tables[at.module] = symbolsOf(s.path(at.module))
	}
	for _, symbol := range s.tables[at.module] {
		if elf.ST_TYPE(symbol.Info) == elf.STT_FUNC && at.offset-symbol.Value < symbol.Size {
			sources = []source{{FunctionName: symbol.Name}}
		}
	}
	return sources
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
