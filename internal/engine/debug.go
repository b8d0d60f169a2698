package engine

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"
)

// Debug starts a debugger, whose command line is followed by the variant's. A
// finding is logged as by hand, and then aborts the variant.
func Debug(p Program, variant string, debugger []string) (status unix.WaitStatus, err error) {
	if p.Bundle.Emulated() {
		return 0, fmt.Errorf("%s runs under an emulator, where gdb cannot follow: run it by hand, and break at the report's first frame in the program itself", p.Argv[0])
	}
	p.Settings.RSSLimitMB = 0
	p.Env = withVariables(p.Env, []string{"ASAN_OPTIONS=" + p.getenv("ASAN_OPTIONS") + ":abort_on_error=1"})
	h, err := openHost(p, "allocator_may_return_null=1")
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, h.close()) }()
	if variant == "" {
		variant = h.detectingVariant()
	}
	return h.runOnce(launch{variant: variant, files: inheritedFiles(), debugger: debugger})
}
