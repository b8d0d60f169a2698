// Package runner runs an input in a variant, and says what happened. It starts,
// watches and ends processes, and draws no conclusions.
package runner

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/sanshift/sanshift/gate"
	"github.com/sanshift/sanshift/internal/abi"
	"github.com/sanshift/sanshift/internal/bundle"
	"github.com/sanshift/sanshift/internal/bundle/traits"
	"github.com/sanshift/sanshift/internal/bundle/variants"
	"github.com/sanshift/sanshift/internal/config"
	"github.com/sanshift/sanshift/internal/diagnose/explain"
	"github.com/sanshift/sanshift/internal/diagnose/leaks"
	"github.com/sanshift/sanshift/profiler"
)

// Spec is a bundle, and how it is to be run.
type Spec struct {
	Bundle   *bundle.Bundle
	Settings config.Settings
	Argv     []string
	Env      []string
	// Folder, if set, is its working folder.
	Folder string
	// ReportFile, if set, gets every report too.
	ReportFile string
	// Warn is told what the user should know, and what stops nothing.
	Warn func(message string)
}

// Getenv gives one of the program's variables.
func (p *Spec) Getenv(name string) (value string) {
	for _, variable := range p.Env {
		if v, ok := strings.CutPrefix(variable, name+"="); ok {
			value = v
		}
	}
	return value
}

// Host holds what all children of one parent share.
type Host struct {
	Spec
	ASan         config.ASan
	LSan         config.LSan
	suppressions leaks.Suppressions
	block        *abi.Block
	blockMemory  []byte
	blockFile    *os.File
	executables  map[string]*os.File
	unpacked     map[string]string // variants that had to be files on disk
	symbolizers  map[string]*explain.Symbolizer
	place        place
	null         *os.File
	warned       map[string]bool
	// spawns run on one thread that outlives the children, since the death of
	// the thread that forked them is what they take for their parent's.
	spawns  chan func()
	cleanup []func() error
}

// OpenHost reads ASAN_OPTIONS over the defaults given, and fills the control block from them.
func OpenHost(p Spec, asanDefaults string) (*Host, error) {
	h := &Host{Spec: p, executables: map[string]*os.File{}, unpacked: map[string]string{}, symbolizers: map[string]*explain.Symbolizer{}, warned: map[string]bool{}, spawns: make(chan func())}
	go func() {
		runtime.LockOSThread()
		for spawn := range h.spawns {
			spawn()
		}
	}()
	if err := h.open(asanDefaults); err != nil {
		return nil, errors.Join(err, h.Close())
	}
	return h, nil
}

func (h *Host) open(asanDefaults string) (err error) {
	if h.Bundle.Fuzzer == string(config.LibFuzzer) {
		asanDefaults = LibFuzzerOptions + ":" + asanDefaults
	}
	if h.ASan, err = config.ParseASan(asanDefaults, h.Bundle.ASanOptions, h.Getenv("ASAN_OPTIONS")); err != nil {
		return err
	}
	if err := h.openLeaks(); err != nil {
		return err
	}
	if h.Inspecting() {
		h.Settings.Store, h.Settings.Gate, h.Settings.Trace = profiler.Store(variants.Inspector.Name), gate.Off, ""
	} else if store := h.StoreForOptions(h.Settings.Store); store != h.Settings.Store {
		h.Warn(fmt.Sprintf("%s selects the %s store here: the one that is set cannot look for that", h.ASan.Lifetimes(), store))
		h.Settings.Store = store
	}
	if h.Bundle.Emulated() && h.ASan.On(config.DetectAfterReturn) {
		h.Warn("use after return cannot be found in a program without source: take " + config.DetectAfterReturn + " out of ASAN_OPTIONS")
	}
	if err := h.RequireStore(h.Settings.Store); err != nil {
		return err
	}
	if h.Settings.Socket != "" && h.Bundle.Guest.Static != nil {
		return errors.New("a static program cannot take its input at a socket: use a dynamically linked build")
	}
	if changed := h.Bundle.Stale(); changed != "" {
		h.Warn(changed + " has changed since this bundle was built: " + h.Bundle.Rebuild())
	}
	if h.Bundle.ChecksNothing() && !h.Inspecting() {
		h.Warn(h.Bundle.Instrumentation.Summary())
	}
	if h.null, err = os.OpenFile(os.DevNull, os.O_RDWR, 0); err != nil {
		return err
	}
	h.OnClose(h.null.Close)
	if err := h.makeBlock(); err != nil {
		return fmt.Errorf("cannot make the control block: %w: lift ulimit -v and ulimit -f, and allow the memfd_create system call", err)
	}
	h.setOptions()
	return h.openPlace()
}

// RequireStore fails unless the bundle can serve the setting.
func (h *Host) RequireStore(store profiler.Store) error {
	if store == config.Auto {
		return nil
	}
	return h.Bundle.Require(string(store))
}

// Has reports whether the bundle has a variant.
func (h *Host) Has(v *traits.Variant) bool { return h.Bundle.Has(v.Name) }

// Oracles are those that the bundle has.
func (h *Host) Oracles() []*traits.Variant {
	return slices.DeleteFunc(variants.Oracles(), func(v *traits.Variant) bool { return !h.Has(v) })
}

// Inspecting is true of a bundle's view that has nothing but the inspecting variant.
func (h *Host) Inspecting() bool { return len(h.Bundle.Variants) == 1 && h.Has(variants.Inspector) }

// OnSpawningThread calls a function that forks.
func (h *Host) OnSpawningThread(fork func()) {
	done := make(chan struct{})
	h.spawns <- func() {
		defer close(done)
		fork()
	}
	<-done
}

// WarnOnce is Warn for what may happen with every input.
func (h *Host) WarnOnce(message string) {
	if !h.warned[message] {
		h.warned[message] = true
		h.Warn(message)
	}
}

// OnClose adds to what Close does. The last comes first.
func (h *Host) OnClose(f func() error) { h.cleanup = append(h.cleanup, f) }

// Close frees all that the host holds.
func (h *Host) Close() (err error) {
	for _, s := range h.symbolizers {
		s.Close()
	}
	for _, f := range slices.Backward(h.cleanup) {
		err = errors.Join(err, f())
	}
	close(h.spawns)
	return err
}

func (h *Host) makeBlock() (err error) {
	size := int(unsafe.Sizeof(*h.block))
	if h.blockFile, err = h.MemoryFile("sanshift-control"); err != nil {
		return err
	}
	if err := h.blockFile.Truncate(int64(size)); err != nil {
		return err
	}
	if h.blockMemory, err = unix.Mmap(int(h.blockFile.Fd()), 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED); err != nil {
		return err
	}
	h.OnClose(func() error { return unix.Munmap(h.blockMemory) })
	h.block = (*abi.Block)(unsafe.Pointer(&h.blockMemory[0]))
	h.block.Magic, h.block.Revision = abi.Magic, abi.Revision
	h.block.LibraryEdges.Next = uint32(h.Bundle.Edges+4095) &^ 4095
	return nil
}

// WithVariables adds variables to an environment, in place of any of the same name.
func WithVariables(env []string, added ...string) []string {
	for _, variable := range added {
		name, _, _ := strings.Cut(variable, "=")
		env = append(slices.DeleteFunc(env, func(v string) bool { return strings.HasPrefix(v, name+"=") }), variable)
	}
	return env
}
