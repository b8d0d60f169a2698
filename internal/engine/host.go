// Package engine is the parent's side of the fork server: it starts variants,
// decides what each execution means, and switches between variants.
package engine

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/sanshift/sanshift/internal/bundle"
	"github.com/sanshift/sanshift/internal/config"
	"github.com/sanshift/sanshift/internal/control"
	"github.com/sanshift/sanshift/internal/explain"
	"github.com/sanshift/sanshift/internal/toolchain"
	"github.com/sanshift/sanshift/profiler"
)

// Program is a bundle, and how it is to be run.
type Program struct {
	Bundle   *bundle.Bundle
	Settings config.Settings
	Argv     []string
	Env      []string
	// Warn is told what the user should know, and what stops nothing.
	Warn func(message string)
}

func (p *Program) getenv(name string) (value string) {
	for _, variable := range p.Env {
		if v, ok := strings.CutPrefix(variable, name+"="); ok {
			value = v
		}
	}
	return value
}

// host holds what all children of one parent share.
type host struct {
	Program
	asan        config.ASan
	block       *control.Block
	blockMemory []byte
	blockFile   *os.File
	executables map[string]*os.File
	libraryPath []string
	// spawns run on one thread that outlives the children, since the death of
	// the thread that forked them is what they take for their parent's.
	spawns  chan func()
	cleanup []func() error
}

// openHost reads ASAN_OPTIONS over the defaults given, and fills the control block from them.
func openHost(p Program, asanDefaults string) (*host, error) {
	h := &host{Program: p, executables: map[string]*os.File{}, spawns: make(chan func())}
	go func() {
		runtime.LockOSThread()
		for spawn := range h.spawns {
			spawn()
		}
	}()
	if err := h.open(asanDefaults); err != nil {
		return nil, errors.Join(err, h.close())
	}
	return h, nil
}

func (h *host) open(asanDefaults string) (err error) {
	if h.asan, err = config.ParseASan(asanDefaults, h.Bundle.ASanOptions, h.getenv("ASAN_OPTIONS")); err != nil {
		return err
	}
	if h.asan.NeedsStock() != "" {
		h.Settings.Store = profiler.ASan
	}
	if err := h.requireStore(h.Settings.Store); err != nil {
		return err
	}
	if h.Bundle.Stale() {
		h.Warn(h.Bundle.Source.Path + " has changed since this bundle was built: run `sanshift build` again")
	}
	h.libraryPath = append(filepath.SplitList(h.getenv("LD_LIBRARY_PATH")), h.Bundle.LibraryPath...)
	if len(h.Bundle.Libraries) > 0 {
		folder, temporary, err := h.Bundle.UnpackLibraries()
		if err != nil {
			return err
		}
		if temporary {
			h.onClose(func() error { return os.RemoveAll(folder) })
		}
		h.libraryPath = slices.Insert(h.libraryPath, 0, folder)
	}
	if err := h.makeBlock(); err != nil {
		return fmt.Errorf("cannot make the control block: %w: lift ulimit -v and ulimit -f", err)
	}
	h.setOptions()
	return nil
}

func (h *host) requireStore(store profiler.Store) error {
	if store != config.Auto && !h.Bundle.Has(string(store)) {
		return fmt.Errorf("%s has no %s variant: build it again without --stores", h.Argv[0], store)
	}
	return nil
}

func (h *host) onClose(f func() error) { h.cleanup = append(h.cleanup, f) }

func (h *host) close() (err error) {
	for _, f := range slices.Backward(h.cleanup) {
		err = errors.Join(err, f())
	}
	close(h.spawns)
	return err
}

func (h *host) memoryFile(name string) (*os.File, error) {
	fd, err := unix.MemfdCreate(name, unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), name)
	h.onClose(file.Close)
	return file, nil
}

func (h *host) makeBlock() (err error) {
	size := int(unsafe.Sizeof(*h.block))
	if h.blockFile, err = h.memoryFile("sanshift-control"); err != nil {
		return err
	}
	if err := h.blockFile.Truncate(int64(size)); err != nil {
		return err
	}
	if h.blockMemory, err = unix.Mmap(int(h.blockFile.Fd()), 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED); err != nil {
		return err
	}
	h.onClose(func() error { return unix.Munmap(h.blockMemory) })
	h.block = (*control.Block)(unsafe.Pointer(&h.blockMemory[0]))
	h.block.Magic, h.block.Revision = control.Magic, control.Revision
	h.block.Plugins.Next = uint32(h.Bundle.Edges+4095) &^ 4095
	return nil
}

func flag(on bool) uint32 {
	if on {
		return 1
	}
	return 0
}

var signalOptions = map[string]syscall.Signal{
	"handle_segv": unix.SIGSEGV, "handle_sigbus": unix.SIGBUS, "handle_sigfpe": unix.SIGFPE,
	"handle_sigill": unix.SIGILL, "handle_abort": unix.SIGABRT, "handle_sigtrap": unix.SIGTRAP,
}

func (h *host) rssLimit() uint64 {
	limit := h.Settings.RSSLimitMB
	if hard := h.asan.Int("hard_rss_limit_mb"); hard > 0 && (limit == 0 || hard < limit) {
		limit = hard
	}
	return uint64(limit) << 20
}

func (h *host) setOptions() {
	on := func(name string) uint32 { return flag(h.asan.On(name)) }
	o := &h.block.Options
	*o = control.Options{
		MaxAllocation: uint64(h.asan.Int("max_allocation_size_mb")) << 20,
		Quarantine:    uint64(h.asan.Int("quarantine_size_mb")) << 20,
		RSSLimit:      h.rssLimit(),
		CoverageID:    -1,
		InputID:       -1,
		MapSize:       uint32(h.Bundle.MapSize),
		Deferred:      flag(h.Bundle.Deferred),
		WarmLocale:    flag(h.Bundle.SetsLocale),
		MayReturnNull: on("allocator_may_return_null"),
		HaltOnError:   on("halt_on_error"),
		AbortOnError:  on("abort_on_error"),
		ExitCode:      uint32(h.asan.Int("exitcode")),
		CheckMismatch: on("alloc_dealloc_mismatch"),
		CheckNewSize:  on("new_delete_type_mismatch"),
		CheckODR:      on("detect_odr_violation"),
		CheckVectors:  on("detect_container_overflow"),
	}
	for name, signal := range signalOptions {
		o.HandleSignals |= uint64(on(name)) << (signal - 1)
	}
}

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

// Finding is a report whose frames have no names yet, since finding those is slow.
type Finding struct {
	Text       string
	Pid        int
	symbolizer explain.Symbolizer
}

// Symbolized is the report with functions, files and lines. It needs the engine still open.
func (f *Finding) Symbolized() string { return f.symbolizer.Symbolize(f.Text) }

func (h *host) newFinding(variant string) *Finding {
	f := &Finding{symbolizer: explain.Symbolizer{Program: h.Bundle.Program}}
	if file := h.executables[variant]; file != nil {
		f.symbolizer.Variant = fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), file.Fd())
	}
	return f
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
