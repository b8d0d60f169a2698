package debugger

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sanshift/sanshift/internal/run/runner"
)

// setUpEmulated has gdb join QEMU's stub.
func (s gdbRun) setUpEmulated(h *runner.Host, a *runner.Standalone) error {
	if a.Stub = filepath.Join(s.folder, "stub"); len(a.Stub) >= len(unix.RawSockaddrUnix{}.Path) {
		return fmt.Errorf("%s is too long for a socket: set TMPDIR to a shorter path", a.Stub)
	}
	if s.Stdin != "" {
		file, err := os.Open(s.Stdin)
		if err != nil {
			return err
		}
		h.OnClose(file.Close)
		a.Files[0] = file.Fd()
	}
	// The loader names some libraries by their paths on this machine, and others as the guest sees them.
	start := []string{
		"set sysroot " + filepath.Join("/", h.Spec.Bundle.Guest.Root),
		"set solib-search-path " + strings.Join(slices.Concat([]string{s.folder}, filepath.SplitList(h.Spec.Getenv("LD_LIBRARY_PATH")), h.GuestFolders()), ":"),
		fmt.Sprintf("file %q", h.GuestExecutable()),
		"handle SIGPWR nostop noprint pass", // by which the plugin tells the runtime of a fault
		"target remote " + a.Stub,
	}
	if static := h.Spec.Bundle.Guest.Static; static != nil {
		start = append(start, fmt.Sprintf("with confirm off -- add-symbol-file -o %#x %q", static.Bias, h.GuestProgram()))
	}
	a.Attach = func(pid int) error {
		if err := awaitStub(a.Stub, pid); err != nil {
			return err
		}
		argv := s.commandLine(append(start, fmt.Sprintf("python limit_time(%g, emulator=%d)", s.Timeout.Seconds(), pid), "continue")...)
		gdb := exec.Command(argv[0], argv[1:]...)
		gdb.Stdin, gdb.Stdout, gdb.Stderr = os.Stdin, os.Stdout, os.Stderr
		if gdb.Run() != nil {
			return errFailed
		}
		return nil
	}
	return nil
}

// awaitStub takes the pid of an unreaped child.
func awaitStub(path string, pid int) error {
	for ; !runner.Ended(pid); time.Sleep(10 * time.Millisecond) {
		if _, err := os.Stat(path); err == nil {
			return nil
		}
	}
	return errors.New("QEMU ended before gdb could join it: run the bundle by hand to see why")
}
