package runner

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/sanshift/sanshift/internal/abi"
	"github.com/sanshift/sanshift/internal/bundle/traits"
	"github.com/sanshift/sanshift/internal/config"
)

// executable unpacks a variant, once.
func (h *Host) executable(variant string) (*os.File, error) {
	if file := h.executables[variant]; file != nil {
		return file, nil
	}
	file, err := h.namelessCopy(variant)
	if err != nil {
		return nil, err
	}
	h.executables[variant] = file
	return file, nil
}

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
}

// unpackToDisk gives a variant a file with a name.
func (h *Host) unpackToDisk(variant string) (string, error) {
	folder, err := os.MkdirTemp("", "sanshift-")
	if err != nil {
		return "", fmt.Errorf("cannot unpack the %s variant: %w: set TMPDIR to a writable folder", variant, err)
	}
	h.OnClose(func() error { return os.RemoveAll(folder) })
	file, err := os.OpenFile(filepath.Join(folder, filepath.Base(h.Bundle.Program)), os.O_WRONLY|os.O_CREATE, 0o700)
	if err != nil {
		return "", err
	}
	h.unpacked[variant] = file.Name()
	return file.Name(), errors.Join(h.Bundle.CopyVariant(file, variant), file.Close())
}

// commandLine says what to execute, and adds the descriptors that it needs.
func (h *Host) commandLine(l launch) (path string, argv []string, err error) {
	// A debugger needs a name, and so does a stock sanitizer that symbolizes by itself.
	if l.debugger != nil || (l.variant.Stock != nil && !l.captured) {
		if path, err = h.unpackToDisk(l.variant.Name); l.debugger == nil {
			return path, h.Argv, err
		}
		return l.debugger[0], slices.Concat(l.debugger, []string{path}, h.Argv[1:]), err
	}
	executable, err := h.executable(l.variant.Name)
	if err != nil {
		return "", nil, err
	}
	l.files[abi.FDExecutable] = executable.Fd()
	if !h.Bundle.Emulated() {
		return descriptorPath(abi.FDExecutable), h.Argv, nil
	}
	if argv, err = h.underEmulator(l); err != nil {
		return "", nil, err
	}
	return argv[0], argv, nil
}

// spawn starts a variant, which dies with this process.
func (h *Host) spawn(l launch) (pid int, err error) {
	l.files[abi.FDBlock] = h.blockFile.Fd()
	path, argv, err := h.commandLine(l)
	if err != nil {
		return 0, err
	}
	files := slices.Repeat([]uintptr{^uintptr(0)}, abi.FDPlugin+1)
	for number, fd := range l.files {
		files[number] = fd
	}
	env, extra := h.environment(l)
	h.block.Starting = uint32(l.mailbox)
	// A debugger and an emulator both put the variables in another order.
	if l.debugger == nil && !h.Bundle.Emulated() {
		// The variant fills their place with entries of two words each.
		extra = append(extra, []string{"__SANSHIFT_PAD="}[:len(extra)%2]...)
		h.block.Mailboxes[l.mailbox].ExtraEnv = uint32(len(extra))
	}
	attributes := &syscall.ProcAttr{Dir: h.Folder, Env: append(env, extra...), Files: files, Sys: &syscall.SysProcAttr{Pdeathsig: unix.SIGKILL, Setpgid: l.ownGroup}}
	withBoundedStack(func() { h.OnSpawningThread(func() { pid, err = syscall.ForkExec(path, argv, attributes) }) })
	if err != nil {
		return 0, fmt.Errorf("cannot start the %s variant: %w: it needs /proc, glibc, and ulimit -n of 256 or more", l.variant.Name, err)
	}
	return pid, nil
}

// environment gives the program's variables, and those that the variant drops once it is loaded.
func (h *Host) environment(l launch) (env, extra []string) {
	env = slices.Clone(h.Env)
	if h.block.Options.Serve != 0 {
		extra = append(extra, "LD_BIND_NOW=1")
	}
	if folders := h.place.libraryPath(l.variant); folders != nil {
		extra = append(extra, "LD_LIBRARY_PATH="+strings.Join(folders, ":"))
	}
	if h.Bundle.Emulated() { // it is meant for the guest, and not for QEMU
		env = slices.DeleteFunc(env, func(v string) bool { return strings.HasPrefix(v, "LD_PRELOAD=") })
	}
	if l.variant.Stock == nil {
		return env, extra
	}
	name := l.variant.Stock.Variable
	options := config.ASan{"halt_on_error": "1", "print_stacktrace": "1", "report_error_type": "1", "allocator_may_return_null": "1"}
	if l.variant.Role == traits.Store {
		options = maps.Clone(h.ASan)
	}
	if l.debugger != nil {
		options["abort_on_error"] = "1"
	}
	if l.captured {
		maps.Copy(options, config.ASan{"symbolize": "0", "abort_on_error": "0", "halt_on_error": "1", "log_path": "stderr", "hard_rss_limit_mb": "0"})
	} else if path := h.toolFor(l.variant); path != "" {
		options["external_symbolizer_path"] = path
	}
	extra = append(extra, name+"="+h.Getenv(name)+":"+options.String())
	// A sanitizer takes the first variable of a name, and ASan reads the others' too.
	return slices.DeleteFunc(env, func(v string) bool {
		return strings.HasPrefix(v, name+"=") || strings.HasPrefix(v, "LSAN_OPTIONS=") && l.captured
	}), extra
}
