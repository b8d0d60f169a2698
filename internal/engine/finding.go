package engine

import (
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/sanshift/sanshift/internal/control"
	"github.com/sanshift/sanshift/internal/explain"
	"github.com/sanshift/sanshift/profiler"
)

// Finding is a report whose frames have no names yet, since finding those is slow.
type Finding struct {
	Text       string
	Pid        int
	symbolizer *explain.Symbolizer
}

// Symbolized is the report with functions, files and lines. It needs the engine still open.
func (f *Finding) Symbolized() string { return f.symbolizer.Symbolize(f.Text) }

// Places names the frames of the stack on which it happened. It needs the engine still open.
func (f *Finding) Places() []explain.Place { return f.symbolizer.Places(f.Text) }

func (h *host) newFinding(variant string) *Finding {
	if h.symbolizers[variant] == nil {
		path := h.unpacked[variant]
		if file := h.executables[variant]; h.Bundle.Emulated() {
			path = h.guestProgram()
		} else if file != nil {
			path = fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), file.Fd())
		}
		h.symbolizers[variant] = explain.NewSymbolizer(h.Bundle.Program, path)
	}
	return &Finding{symbolizer: h.symbolizers[variant]}
}

// recordedFinding explains what one of our own runtimes recorded.
func (h *host) recordedFinding(variant string, ticket uint32) *Finding {
	recorded := h.block.Findings[ticket%control.MaxFindings]
	f := h.newFinding(variant)
	f.Text, f.Pid = explain.Finding(&recorded, h.Bundle.Program), int(recorded.Pid)
	return f
}

func (h *host) printedText() string {
	return string(h.block.Text[:min(int(h.block.TextSize), len(h.block.Text))])
}

// printedFinding takes what a stock sanitizer printed.
func (h *host) printedFinding(variant string) *Finding {
	f := h.newFinding(variant)
	if f.Text, f.Pid = f.symbolizer.Rename(h.printedText()), os.Getpid(); variant != string(profiler.ASan) {
		f.Text = fmt.Sprintf("sanshift: found by the %s oracle\n%s", variant, f.Text)
	}
	return f
}

// log writes a report where ASAN_OPTIONS says.
func (h *host) log(f *Finding) {
	text := f.Text
	if h.asan.On("symbolize") {
		text = f.Symbolized()
	}
	to := map[string]*os.File{"stderr": os.Stderr, "": os.Stderr, "stdout": os.Stdout}[h.asan["log_path"]]
	if to == nil {
		path := fmt.Sprintf("%s.%d", h.asan["log_path"], f.Pid)
		_ = os.MkdirAll(filepath.Dir(path), 0o755) // opening will tell
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o660)
		if to = file; err != nil {
			h.Warn(fmt.Sprintf("%v: check log_path in ASAN_OPTIONS", err))
			to = os.Stderr
		} else {
			defer file.Close()
		}
	}
	_, _ = to.WriteString(text) // there is nowhere left to tell of a failure
}

// failure is the error of a runtime that gave up.
func (h *host) failure(variant string) error {
	return fmt.Errorf("the %s variant %s", variant, unix.ByteSliceToString(h.block.Message[:]))
}
