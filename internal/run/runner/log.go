package runner

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/sanshift/sanshift/internal/bundle/traits"
	"github.com/sanshift/sanshift/internal/bundle/variants"
	"github.com/sanshift/sanshift/internal/diagnose/explain"
	"github.com/sanshift/sanshift/internal/diagnose/leaks"
)

// symbolizes reports whether frames get their names now. Those who ask for none look them up later in
// each frame's module, so a bundle that was made for them gives names wherever that would fail.
func (h *Host) symbolizes(v *traits.Variant) bool {
	othersWill := h.Bundle.Fuzzer != "" || h.block.Options.AskOracles != 0 || v == variants.LibFuzzer
	return h.ASan.On("symbolize") || (othersWill && (v.Name != h.Bundle.DebugVariant || h.place.temporary))
}

// styleOf is how ASAN_OPTIONS would have a variant's frames look.
func (h *Host) styleOf(v *traits.Variant) explain.Style {
	style := explain.Style{TokenLength: h.ASan.Int("dedup_token_length"), StripPrefix: h.ASan["strip_path_prefix"]}
	if v.Name == h.Bundle.DebugVariant {
		style.Program = h.Bundle.Program
		style.Module, _ = h.Bundle.Path() // it was found when the host was opened
	}
	return style
}

// Log writes a report where ASAN_OPTIONS says.
func (h *Host) Log(f *RawReport) {
	last := ""
	if f.variant.Stock == nil && h.ASan.On("halt_on_error") && !leaks.AreIn(f.Text) {
		last = fmt.Sprintf("==%d==ABORTING\n", f.Pid)
	}
	h.print(f, last)
}

func (h *Host) print(f *RawReport, last string) {
	text := f.Text
	if h.symbolizes(f.variant) {
		text = f.Symbolized()
	}
	text = h.styleOf(f.variant).Apply(text) + last
	if h.ReportFile != "" {
		h.appendTo(h.ReportFile, text, "check the variable that names it")
	}
	to := map[string]*os.File{"stderr": os.Stderr, "": os.Stderr, "stdout": os.Stdout}[h.ASan["log_path"]]
	if to == nil && !h.appendTo(fmt.Sprintf("%s.%d", h.ASan["log_path"], f.Pid), text, "check log_path in ASAN_OPTIONS") {
		to = os.Stderr
	}
	if to != nil {
		_, _ = to.WriteString(text) // there is nowhere left to tell of a failure
	}
}

func (h *Host) appendTo(path, text, cure string) (done bool) {
	_ = os.MkdirAll(filepath.Dir(path), 0o755) // opening will tell
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o660)
	if err == nil {
		defer file.Close()
		_, err = file.WriteString(text)
	}
	if err != nil {
		h.Warn(fmt.Sprintf("%v: %s", err, cure))
	}
	return err == nil
}
