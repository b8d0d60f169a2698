package runner

import (
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/sanshift/sanshift/internal/abi"
	"github.com/sanshift/sanshift/internal/bundle/traits"
	"github.com/sanshift/sanshift/internal/bundle/variants"
	"github.com/sanshift/sanshift/internal/diagnose/explain"
	"github.com/sanshift/sanshift/internal/diagnose/leaks"
	"github.com/sanshift/sanshift/internal/diagnose/symbols"
	"github.com/sanshift/sanshift/internal/run/judge"
	"github.com/sanshift/sanshift/internal/toolchain"
)

// RawReport is a report whose frames have no names yet, since finding those is slow.
type RawReport struct {
	Text       string
	Pid        int
	variant    *traits.Variant
	symbolizer *explain.Symbolizer
}

// Symbolized is the report with functions, files and lines. It needs the engine still open.
func (f *RawReport) Symbolized() string { return f.symbolizer.Symbolize(f.Text) }

// TopStack names the frames of the stack on which it happened. It needs the engine still open.
func (f *RawReport) TopStack() []explain.SourceFrame { return f.symbolizer.TopStack(f.Text) }

// Leaks lists those of the report. It needs the engine still open.
func (f *RawReport) Leaks() []leaks.Leak { return leaks.Parse(f.Text, f.symbolizer.SourceFrames) }

// Formerly gives the same finding as the first release named its frames, in each way that it had.
func (f *RawReport) Formerly() (all []*RawReport) {
	for _, former := range f.symbolizer.Former() {
		all = append(all, &RawReport{f.Text, f.Pid, f.variant, former})
	}
	return all
}

// FindingOf gives a run's report, if it has one.
func (h *Host) FindingOf(r *judge.Run) *RawReport {
	if r == nil || r.Report == "" {
		return nil
	}
	f := &RawReport{Text: r.Report, Pid: r.Pid, variant: r.Variant, symbolizer: h.symbolizer(r.Variant)}
	if r.Variant.Role == traits.Oracle {
		f.Text = fmt.Sprintf("sanshift: found by the %s oracle\n%s", r.Variant.Name, f.Text)
	}
	return f
}

// FindingIn takes a report that libFuzzer's variant has had printed earlier.
func (h *Host) FindingIn(text string) *RawReport {
	return &RawReport{Text: text, variant: variants.LibFuzzer, symbolizer: h.symbolizer(variants.LibFuzzer)}
}

func (h *Host) symbolizer(v *traits.Variant) *explain.Symbolizer {
	if h.symbolizers[v.Name] == nil {
		path := h.unpacked[v.Name]
		if file := h.executables[v.Name]; h.Bundle.Emulated() {
			path = h.GuestProgram()
		} else if file != nil {
			path = linkTo(int(file.Fd()))
		}
		h.symbolizers[v.Name] = explain.NewSymbolizer(h.Bundle.Program, path, toolchain.Symbolizer(h.ASan["external_symbolizer_path"]))
	}
	return h.symbolizers[v.Name]
}

func (h *Host) clearCause() {
	h.block.Run.Cause, h.block.Run.Answer = abi.CauseNone, abi.AnswerSeen
	h.block.Reports.Recorded, h.block.Reports.Taken, h.block.Reports.TextSize, h.block.Reports.Findings[0].Complete = 0, 0, 0, 0
	h.block.Run.Leaked, h.block.Run.CrashSite, h.block.Run.Duplicate = 0, 0, 0
}

// readCause notes why the runtime ended a run, and what it has to say.
func (h *Host) readCause(r *judge.Run) {
	switch r.Cause = h.block.Run.Cause; {
	case r.Cause == abi.CauseNone:
	case r.Cause == abi.CauseFailure:
		r.Failure = fmt.Errorf("the %s variant %s", r.Variant.Name, unix.ByteSliceToString(h.block.Reports.Message[:]))
	case r.Variant.Stock != nil:
		printed := h.block.Reports.Text[:min(int(h.block.Reports.TextSize), len(h.block.Reports.Text))]
		r.Report, r.Pid = h.symbolizer(r.Variant).Rename(string(printed)), os.Getpid()
	case h.block.Reports.Recorded > 0 && (r.Report == "" || h.block.Options.Serve != 0): // by hand they have been read as they came
		h.readRecorded(r, 0)
	}
	r.Leak = r.Cause == abi.CauseFinding && (leaks.AreIn(r.Report) || (r.Report == "" && h.block.Run.Leaked != 0))
	if h.block.Run.LeakSearchSkipped != 0 {
		h.WarnOnce("a search for leaks was left out, because a thread would not stop: have the program end its threads, or unblock their signals")
	}
}

// readRecorded explains what one of our own runtimes recorded.
func (h *Host) readRecorded(r *judge.Run, ticket uint32) {
	recorded := h.block.Reports.Findings[ticket%abi.MaxFindings]
	if r.Pid = int(recorded.Pid); recorded.Bug == abi.BugLeak {
		r.Report = explain.Leaks(&recorded, &h.block.Reports.LeakLists[ticket%abi.MaxFindings], h.Bundle.Program, h.LSan.MaxLeaks)
	} else {
		r.Report = explain.Report(&recorded, h.Bundle.Program)
	}
}

// toolFor gives a variant that symbolizes by itself, and has been unpacked, a program to ask. Without LLVM that is this one, by a link.
func (h *Host) toolFor(v *traits.Variant) string {
	if path := toolchain.Symbolizer(h.ASan["external_symbolizer_path"]); path != "" {
		return path
	}
	link := filepath.Join(filepath.Dir(h.unpacked[v.Name]), symbols.ToolName)
	if os.Symlink(fmt.Sprintf("/proc/%d/exe", os.Getpid()), link) != nil {
		return ""
	}
	return link
}
