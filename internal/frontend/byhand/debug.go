package byhand

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/sanshift/sanshift/internal/judge"
	"github.com/sanshift/sanshift/internal/runner"
	"github.com/sanshift/sanshift/internal/variants"
)

// Debug starts a debugger, whose command line is followed by the variant's. A
// finding is logged as by hand, and then aborts the variant.
func Debug(p runner.Program, variant string, debugger []string) (status unix.WaitStatus, err error) {
	if p.Bundle.Emulated() {
		return 0, fmt.Errorf("%s runs under an emulator, where gdb cannot follow: run it by hand, and break at the report's first frame in the program itself", p.Argv[0])
	}
	p.Settings.RSSLimitMB = 0
	p.Env = runner.WithVariables(p.Env, "ASAN_OPTIONS="+p.Getenv("ASAN_OPTIONS")+":abort_on_error=1")
	h, err := runner.OpenHost(p, "allocator_may_return_null=1")
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, h.Close()) }()
	chosen := storeOf(h)
	if variant != "" {
		if chosen = variants.Named(variant); chosen == nil || !h.Has(chosen) {
			return 0, h.Bundle.Require(variant)
		}
	}
	r := h.RunAlone(judge.Step{Setup: setupOf(chosen)}, runner.Alone{Files: runner.InheritedFiles(), Seen: true, CoverageID: runner.NoSegment, Debugger: debugger})
	return r.Status, errors.Join(r.Err, r.Failure)
}
