// Package runner runs an input in a variant, and says what happened. It starts, watches and ends processes, and leaves all
// conclusions to the judge.
//
// A template is a variant stopped at its snapshot, and a child is a process forked from one to run inputs. A [Host] holds what
// all of them share, and can run a variant standalone, with no template. A [Pool] adds the templates. README.md explains how
// stalls are sampled.
package runner

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/sanshift/sanshift/internal/abi"
	"github.com/sanshift/sanshift/internal/diagnose/explain"
	"github.com/sanshift/sanshift/internal/run/reporter"
	"github.com/sanshift/sanshift/internal/run/sandbox"
	"github.com/sanshift/sanshift/internal/text/once"
)

// Host holds what all children of one parent share: the control block, and the unpacked variants and libraries.
type Host struct {
	Spec     *Spec
	Reporter *reporter.Reporter

	launcher    launcher
	block       *abi.Block
	blockMemory []byte
	blockFile   *os.File
	executables map[string]*os.File
	unpacked    map[string]string // variants that had to be files on disk
	libraries   libraries
	null        *os.File
	// links are the descriptors that abi.Paths names, in its order.
	links []uintptr
	// guard is nil while files are real.
	guard *sandbox.Guard
	// Spawner is the thread that starts processes.
	Spawner sandbox.Thread
	cleanup []func() error
}

// OpenHost reads ASAN_OPTIONS over the defaults given, and fills the control block from them.
func OpenHost(spec Spec, asanDefaults string) (*Host, error) {
	spec.WarnOnce = once.Each(spec.Warn)
	h := &Host{Spec: &spec, executables: map[string]*os.File{}, unpacked: map[string]string{}, Spawner: sandbox.NewThread()}
	h.launcher = (native{h})
	if spec.Bundle.Emulated() {
		h.launcher = emulated{h}
	}
	h.Reporter = &reporter.Reporter{
		Bundle: spec.Bundle, Stderr: os.Stderr, Stdout: os.Stdout, File: spec.ReportFile, Warn: spec.Warn,
		PathOf: h.launcher.symbolFile, ReaderSymbolizes: spec.Bundle.Fuzzer != "",
	}
	if err := h.open(asanDefaults); err != nil {
		return nil, errors.Join(err, h.Close())
	}
	return h, nil
}

func (h *Host) open(asanDefaults string) (err error) {
	spec := h.Spec
	if err := spec.readOptions(asanDefaults); err != nil {
		return err
	}
	h.Reporter.ASan = spec.ASan
	if spec.LSan.On {
		h.Reporter.LeaksOnce, h.Reporter.Listing = spec.Settings.LeaksOnce, explain.Listing{Most: spec.LSan.MaxLeaks, Objects: spec.LSan.ReportObjects}
		if h.Reporter.Suppressions, err = reporter.ReadSuppressions(spec.Bundle.Suppressions, spec.LSan.Suppressions); err != nil {
			return err
		}
	}
	if err := h.Reporter.ReadAddressSuppressions(spec.Bundle.AddressSuppressions); err != nil {
		return err
	}
	if h.null, err = os.OpenFile(os.DevNull, os.O_RDWR, 0); err != nil {
		return err
	}
	h.OnClose(h.null.Close)
	if err := h.makeBlock(); err != nil {
		return fmt.Errorf("cannot make the control block: %w: lift ulimit -v and ulimit -f, and allow the memfd_create system call", err)
	}
	h.setOptions()
	h.Reporter.Rules, h.Reporter.Echo = &h.block.LeakRules, &h.block.Reports.Echo
	if err := h.unpackLibraries(); err != nil {
		return err
	}
	return h.launcher.open()
}

// OnClose adds to what Close does. The last comes first.
func (h *Host) OnClose(f func() error) { h.cleanup = append(h.cleanup, f) }

// Close frees all that the host holds.
func (h *Host) Close() (err error) {
	h.Reporter.Close()
	for _, f := range slices.Backward(h.cleanup) {
		err = errors.Join(err, f())
	}
	close(h.Spawner)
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
	h.block.LibraryEdges.Next = uint32(h.Spec.Bundle.Edges+4095) &^ 4095
	return nil
}
