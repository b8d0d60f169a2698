package explain

import (
	"bytes"
	"context"
	"debug/elf"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/sanshift/sanshift/internal/toolchain"
)

func (s *Symbolizer) path(module string) string {
	if module == s.program {
		return s.variant
	}
	return module
}

func (s *Symbolizer) lookUp(sites []site) map[site][]source {
	known := map[site][]source{}
	var questions bytes.Buffer
	for _, at := range sites {
		fmt.Fprintf(&questions, "\"%s\" %#x\n", s.path(at.module), at.offset)
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, toolchain.Symbolizer(), "--output-style=JSON", "--inlines", "--demangle", "--no-debuginfod")
	// Ctrl-C must not cost a report its names.
	cmd.Stdin, cmd.SysProcAttr = &questions, &syscall.SysProcAttr{Setpgid: true}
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
func (s *Symbolizer) lookUpSymbols(sites []site) map[site][]source {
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
