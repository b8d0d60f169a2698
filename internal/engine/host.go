// Package engine is the parent's side of the fork server: it starts variants,
// decides what each execution means, and switches between variants.
package engine

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/sanshift/sanshift/gate"
	"github.com/sanshift/sanshift/internal/bundle"
	"github.com/sanshift/sanshift/internal/config"
	"github.com/sanshift/sanshift/internal/control"
	"github.com/sanshift/sanshift/internal/explain"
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
	unpacked    map[string]string // variants that had to be files on disk
	symbolizers map[string]*explain.Symbolizer
	libraries   string // the folder that the bundle's are unpacked in
	null        *os.File
	trace       *os.File
	warned      map[string]bool
	// spawns run on one thread that outlives the children, since the death of
	// the thread that forked them is what they take for their parent's.
	spawns  chan func()
	cleanup []func() error
}

// openHost reads ASAN_OPTIONS over the defaults given, and fills the control block from them.
func openHost(p Program, asanDefaults string) (*host, error) {
	h := &host{Program: p, executables: map[string]*os.File{}, unpacked: map[string]string{}, symbolizers: map[string]*explain.Symbolizer{}, warned: map[string]bool{}, spawns: make(chan func())}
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
	if h.inspecting() {
		h.Settings.Store, h.Settings.Gate, h.Settings.Trace = "inspect", gate.Off, ""
	} else if h.asan.NeedsStock() != "" {
		h.Settings.Store = profiler.ASan
	}
	if err := h.requireStore(h.Settings.Store); err != nil {
		return err
	}
	if changed := h.Bundle.Stale(); changed != "" {
		h.Warn(changed + " has changed since this bundle was built: run `sanshift build` again")
	}
	if h.null, err = os.OpenFile(os.DevNull, os.O_RDWR, 0); err != nil {
		return err
	}
	h.onClose(h.null.Close)
	if len(h.Bundle.Libraries) > 0 {
		folder, temporary, err := h.Bundle.UnpackLibraries()
		if err != nil {
			return err
		}
		if temporary {
			h.onClose(func() error { return os.RemoveAll(folder) })
		}
		h.libraries = folder
	}
	if err := h.makeBlock(); err != nil {
		return fmt.Errorf("cannot make the control block: %w: lift ulimit -v and ulimit -f", err)
	}
	h.setOptions()
	return h.openTrace()
}

func (h *host) requireStore(store profiler.Store) error {
	if store == config.Auto {
		return nil
	}
	return h.Bundle.Require(string(store))
}

// inspecting is true of a bundle's view that has nothing but the inspecting variant.
func (h *host) inspecting() bool { return slices.Equal(h.Bundle.Variants, []string{"inspect"}) }

func (h *host) warnOnce(message string) {
	if !h.warned[message] {
		h.warned[message] = true
		h.Warn(message)
	}
}

func (h *host) onClose(f func() error) { h.cleanup = append(h.cleanup, f) }

func (h *host) close() (err error) {
	for _, s := range h.symbolizers {
		s.Close()
	}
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
		Parent:        int32(os.Getpid()),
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
