package engine

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/sanshift/sanshift/internal/bundle"
	"github.com/sanshift/sanshift/internal/config"
	"github.com/sanshift/sanshift/internal/control"
	"github.com/sanshift/sanshift/internal/toolchain"
	"github.com/sanshift/sanshift/profiler"
)

// executable unpacks a variant into memory, once.
func (h *host) executable(variant string) (*os.File, error) {
	if file := h.executables[variant]; file != nil {
		return file, nil
	}
	file, err := h.memoryFile("sanshift-" + variant)
	if err != nil {
		return nil, fmt.Errorf("cannot unpack the %s variant: %w: allow the memfd_create system call", variant, err)
	}
	if err := h.Bundle.CopyVariant(file, variant); err != nil {
		return nil, err
	}
	h.executables[variant] = file
	return file, nil
}

func isStock(variant string) bool {
	return variant == string(profiler.ASan) || variant == bundle.Undefined || variant == bundle.Memory
}

// launch is how to start one variant.
type launch struct {
	variant string
	lane    int
	// files are the child's descriptors, by number.
	files map[int]uintptr
	// path, if set, is the variant on disk.
	path string
	// captured sends a stock sanitizer's report only to the control block.
	captured bool
	ownGroup bool
}

// spawn starts a variant, which dies with this process.
func (h *host) spawn(l launch) (pid int, err error) {
	l.files[control.FDBlock] = h.blockFile.Fd()
	if l.path == "" {
		executable, err := h.executable(l.variant)
		if err != nil {
			return 0, err
		}
		l.files[control.FDExecutable], l.path = executable.Fd(), fmt.Sprint("/proc/self/fd/", control.FDExecutable)
	}
	files := slices.Repeat([]uintptr{^uintptr(0)}, control.FDExecutable+1)
	for number, fd := range l.files {
		files[number] = fd
	}
	env, extra := h.environment(l)
	h.block.Starting, h.block.Lanes[l.lane].ExtraEnv = uint32(l.lane), uint32(len(extra))
	attributes := &syscall.ProcAttr{Env: append(env, extra...), Files: files, Sys: &syscall.SysProcAttr{Pdeathsig: unix.SIGKILL, Setpgid: l.ownGroup}}
	done := make(chan struct{})
	h.spawns <- func() {
		defer close(done)
		pid, err = syscall.ForkExec(l.path, h.Argv, attributes)
	}
	<-done
	if err != nil {
		return 0, fmt.Errorf("cannot start the %s variant: %w: it needs /proc, glibc, and ulimit -n of 256 or more", l.variant, err)
	}
	return pid, nil
}

// environment gives the program's variables, and those that the variant drops once it is loaded.
func (h *host) environment(l launch) (env, extra []string) {
	env = slices.Clone(h.Env)
	if h.block.Options.Serve != 0 {
		extra = append(extra, "LD_BIND_NOW=1")
	}
	if len(h.Bundle.LibraryPath) > 0 {
		extra = append(extra, "LD_LIBRARY_PATH="+strings.Join(h.libraryPath, ":"))
	}
	if !isStock(l.variant) {
		return env, extra
	}
	name := map[string]string{bundle.Undefined: "UBSAN_OPTIONS", bundle.Memory: "MSAN_OPTIONS"}[l.variant]
	options := config.ASan{"halt_on_error": "1", "print_stacktrace": "1", "report_error_type": "1", "allocator_may_return_null": "1"}
	if name == "" {
		name, options = "ASAN_OPTIONS", maps.Clone(h.asan)
	}
	if l.captured {
		maps.Copy(options, config.ASan{"symbolize": "0", "abort_on_error": "0", "halt_on_error": "1", "log_path": "stderr", "hard_rss_limit_mb": "0"})
	} else if path := toolchain.Symbolizer(); path != "" {
		options["external_symbolizer_path"] = path
	}
	extra = append(extra, name+"="+h.getenv(name)+":"+options.String())
	// A sanitizer takes the first variable of a name, and ASan reads the others' too.
	return slices.DeleteFunc(env, func(v string) bool {
		return strings.HasPrefix(v, name+"=") || strings.HasPrefix(v, "LSAN_OPTIONS=") && l.captured
	}), extra
}
