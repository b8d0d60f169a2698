package runner

import (
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/sanshift/sanshift/internal/abi"
	"github.com/sanshift/sanshift/internal/bundle"
	"github.com/sanshift/sanshift/internal/bundle/traits"
	"github.com/sanshift/sanshift/internal/bundle/variants"
	"github.com/sanshift/sanshift/internal/config"
	"github.com/sanshift/sanshift/internal/diagnose/symbols"
	"github.com/sanshift/sanshift/internal/run/sandbox"
	"github.com/sanshift/sanshift/internal/toolchain"
)

// launcher is all that differs between running natively and under QEMU. OpenHost chooses one.
type launcher interface {
	// open comes once, after the control block is filled in. It refuses settings that cannot be served.
	open() error
	// command says what to execute, and adds the descriptors that it needs to the launch's.
	command(launch) (launchCommand, error)
	// symbolFile is where the symbols of a variant's frames can be read.
	symbolFile(*traits.Variant) string
	// signals are those that have a template kill its child, and a child tell where it stalls.
	signals() (cancel, stall unix.Signal)
}

type launchCommand struct {
	path      string
	argv, env []string
}

// executable unpacks a variant, once.
func (h *Host) executable(variant string) (file *os.File, err error) {
	if file = h.executables[variant]; file == nil {
		if file, err = h.namelessCopy(variant); err == nil {
			h.executables[variant] = file
		}
	}
	return file, err
}

// pass gives a variant to a launch as a descriptor. It returns the path by which the child reaches that.
func (h *Host) pass(l launch, variant string, fd int) (path string, err error) {
	file, err := h.executable(variant)
	if err != nil {
		return "", err
	}
	l.files[fd] = file.Fd()
	return descriptorPath(fd), nil
}

func descriptorPath(fd int) string { return fmt.Sprint("/proc/self/fd/", fd) }

// launch is how to start one variant.
type launch struct {
	variant *traits.Variant
	mailbox int
	// files are the child's descriptors, by number.
	files map[int]uintptr
	// debugger, if set, is the start of the command line.
	debugger []string
	// stub, if set, is a socket at which the emulator waits for a debugger.
	stub string
	// captured sends reports only to the control block.
	captured bool
	ownGroup bool
	// private has it start in a sandbox, if the host has a guard.
	private bool
}

// unpackToDisk gives a variant a file with a name.
func (h *Host) unpackToDisk(variant string) (string, error) {
	folder, err := os.MkdirTemp("", "sanshift-")
	if err != nil {
		return "", fmt.Errorf("cannot unpack the %s variant: %w: set TMPDIR to a writable folder", variant, err)
	}
	h.OnClose(func() error { return os.RemoveAll(folder) })
	path := filepath.Join(folder, filepath.Base(h.Spec.Bundle.Program))
	h.unpacked[variant] = path
	return path, bundle.WriteExecutable(path, func(to io.Writer) error { return h.Spec.Bundle.CopyVariant(to, variant) })
}

// spawn starts a variant, which dies with this process.
func (h *Host) spawn(l launch) (pid int, box *sandbox.Box, err error) {
	l.files[abi.FDBlock] = h.blockFile.Fd()
	c, err := h.launcher.command(l)
	if err != nil {
		return 0, nil, err
	}
	files := slices.Repeat([]uintptr{noFile}, abi.FDPlugin+1)
	for number, fd := range l.files {
		files[number] = fd
	}
	h.block.Starting = uint32(l.mailbox)
	attributes := &syscall.ProcAttr{Dir: h.Spec.Folder, Env: c.env, Files: files, Sys: &syscall.SysProcAttr{Pdeathsig: unix.SIGKILL, Setpgid: l.ownGroup}}
	withBoundedStack(func() {
		if l.private && h.guard != nil {
			pid, box, err = h.startPrivately(l, c, files)
		} else {
			h.Spawner.Do(func() { pid, err = syscall.ForkExec(c.path, c.argv, attributes) })
		}
	})
	if errno, isOfExec := err.(syscall.Errno); isOfExec { //nolint:errorlint // the sandbox wraps its own, with their cure
		return 0, nil, fmt.Errorf("cannot start the %s variant: %w: it needs /proc, glibc, and ulimit -n of 256 or more", l.variant.Name, errno)
	}
	return pid, box, err
}

// environment gives the program's variables, and those that the variant drops once it is loaded.
func (h *Host) environment(l launch) (env, extra []string) {
	env = slices.Clone(h.Spec.Env)
	if h.block.Options.Serve != 0 {
		extra = append(extra, "LD_BIND_NOW=1")
	}
	if folders := h.libraries.searchPath(l.variant); folders != nil {
		extra = append(extra, "LD_LIBRARY_PATH="+strings.Join(folders, ":"))
	}
	if l.variant.Stock == nil {
		return env, extra
	}
	name := l.variant.Stock.Variable
	options := config.ASan{"halt_on_error": "1", "print_stacktrace": "1", "report_error_type": "1", "allocator_may_return_null": "1"}
	if l.variant.Role == traits.Store {
		options = maps.Clone(h.Spec.ASan)
	}
	if l.debugger != nil {
		options["abort_on_error"] = "1"
	}
	if l.captured {
		maps.Copy(options, config.ASan{"symbolize": "0", "abort_on_error": "0", "halt_on_error": "1", "log_path": "stderr", "hard_rss_limit_mb": "0"})
	} else if path := h.toolFor(l.variant); path != "" {
		options["external_symbolizer_path"] = path
	}
	if l.captured && l.variant == variants.Undefined && h.Spec.Settings.ShallowOnce {
		options["halt_on_error"] = "0"
	}
	extra = append(extra, name+"="+h.Spec.Getenv(name)+":"+options.String())
	// A sanitizer takes the first variable of a name, and ASan reads the others' too.
	return slices.DeleteFunc(env, func(v string) bool {
		return strings.HasPrefix(v, name+"=") || strings.HasPrefix(v, "LSAN_OPTIONS=") && l.captured
	}), extra
}

// toolFor gives a variant that symbolizes by itself, and has been unpacked, a program to ask. Without LLVM that is this one, by a link.
func (h *Host) toolFor(v *traits.Variant) string {
	if path := toolchain.Symbolizer(h.Spec.ASan["external_symbolizer_path"]); path != "" {
		return path
	}
	link := filepath.Join(filepath.Dir(h.unpacked[v.Name]), symbols.ToolName)
	if os.Symlink(fmt.Sprintf("/proc/%d/exe", os.Getpid()), link) != nil {
		return ""
	}
	return link
}
