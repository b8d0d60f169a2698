package runner

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/sanshift/sanshift/internal/abi"
	"github.com/sanshift/sanshift/internal/bundle"
	"github.com/sanshift/sanshift/internal/bundle/traits"
	"github.com/sanshift/sanshift/internal/config"
	"github.com/sanshift/sanshift/internal/toolchain"
)

// heapOf32BitGuest is all the heap that a 32-bit guest has room for.
const heapOf32BitGuest = 1 << 30

// emulated launches a program without source under QEMU. The variant is a library that the program preloads.
type emulated struct{ host *Host }

func (emulated) signals() (cancel, stall unix.Signal) {
	return abi.SignalCancelEmulated, unix.SIGSTKFLT
}

func (e emulated) symbolFile(*traits.Variant) string { return e.host.GuestProgram() }

func (e emulated) open() error {
	spec := e.host.Spec
	if spec.ASan.On(config.DetectAfterReturn) {
		spec.Warn("use after return cannot be found in a program without source: take " + config.DetectAfterReturn + " out of ASAN_OPTIONS")
	}
	if spec.Settings.Socket != "" && spec.Bundle.Guest.Static != nil {
		return errors.New("a static program cannot take its input at a socket: use a dynamically linked build")
	}
	return nil
}

func (e emulated) command(l launch) (launchCommand, error) {
	argv, err := e.commandLine(l)
	if err != nil {
		return launchCommand{}, err
	}
	// QEMU reorders the variables, so none can be dropped later. LD_PRELOAD is meant for the guest, which gets it by -E.
	env, forLoader := e.host.environment(l)
	env = slices.DeleteFunc(env, func(v string) bool { return strings.HasPrefix(v, "LD_PRELOAD=") })
	return launchCommand{argv[0], argv, append(env, forLoader...)}, nil
}

func (e emulated) commandLine(l launch) ([]string, error) {
	h := e.host
	runtime, err := h.pass(l, l.variant.Name, abi.FDExecutable)
	if err != nil {
		return nil, err
	}
	guest := toolchain.ArchitectureNamed(h.Spec.Bundle.Architecture)
	if guest == nil {
		return nil, fmt.Errorf("the bundle is for %s, which this sanshift does not know: update sanshift", h.Spec.Bundle.Architecture)
	}
	qemu, err := toolchain.Emulator(guest.Name)
	if err != nil {
		return nil, err
	}
	plugin, err := h.pass(l, bundle.Plugin, abi.FDPlugin)
	if err != nil {
		return nil, err
	}
	h.block.Guest.PluginInterface = qemu.PluginInterface()
	e.describeGuest(guest, l)
	argv := []string{qemu.Path, "-0", h.Spec.Bundle.Source.Path, "-plugin", plugin}
	if h.Spec.Getenv("QEMU_CPU") == "" {
		argv = append(argv, "-cpu", guest.CPU)
	}
	if guest.Is32Bit() {
		argv = append(argv, "-B", fmt.Sprintf("%#x", abi.NarrowBase))
	}
	if root := h.Spec.Bundle.Guest.Root; root != "" {
		if _, err := os.Stat(root); err != nil {
			return nil, fmt.Errorf("the program's libraries are gone: %w: put them back, or run `sanshift build --binary` again", err)
		}
		argv = append(argv, "-L", root)
	}
	if l.stub != "" {
		// gdb has to read it. The plugin knows it by this name.
		runtime = filepath.Join(filepath.Dir(l.stub), ".sanshift-runtime")
		if err := bundle.WriteExecutable(runtime, func(to io.Writer) error { return h.Spec.Bundle.CopyVariant(to, l.variant.Name) }); err != nil {
			return nil, err
		}
		argv = append(argv, "-g", l.stub)
	}
	// A debugger is to find the registers as the faulting access has left them, and CmpLog as a comparison meets them.
	if l.stub != "" || (h.block.Comparisons.HeaderSize != 0 && !qemu.ShowsRegisters()) {
		argv = append(argv, qemu.Stepwise())
	}
	// The guest's variables are given apart, or QEMU's own loader would heed them.
	variables := []string{strings.TrimSuffix("LD_PRELOAD="+runtime+":"+e.guestVariable("LD_PRELOAD"), ":")}
	if folders := h.GuestFolders(); len(folders) > 0 {
		variables = append(variables, "LD_LIBRARY_PATH="+strings.Join(append(filepath.SplitList(e.guestVariable("LD_LIBRARY_PATH")), folders...), ":"))
	}
	for _, variable := range variables {
		if strings.Contains(variable, ",") {
			return nil, fmt.Errorf("QEMU cannot pass on %s: use a path without a comma", variable)
		}
		argv = append(argv, "-E", variable)
	}
	return append(append(argv, h.GuestExecutable()), h.Spec.Argv[1:]...), nil
}

// guestVariable gives the value that QEMU would pass on. Our own -E takes its place, and so has to include it.
func (e emulated) guestVariable(name string) string {
	spec := e.host.Spec
	if slices.Contains(strings.Split(spec.Getenv("QEMU_UNSET_ENV"), ","), name) {
		return ""
	}
	value := spec.Getenv(name)
	for variable := range strings.SplitSeq(spec.Getenv("QEMU_SET_ENV"), ",") {
		if set, ok := strings.CutPrefix(variable, name+"="); ok {
			value = set
		}
	}
	return value
}

// describeGuest comes after the launch's mailbox has been filled in.
func (e emulated) describeGuest(guest *toolchain.Architecture, l launch) {
	h := e.host
	g := &h.block.Guest
	g.Inspected, g.Debugged = flag(h.Spec.Inspecting()), flag(l.stub != "")
	for i, f := range h.Spec.Bundle.Guest.Own {
		g.OwnFunctions[i] = abi.OwnFunction{Address: f.Address, Room: uint32(min(f.Room, 64)), Chooses: flag(f.Chooses)}
		copy(g.OwnFunctions[i].Name[:len(g.OwnFunctions[i].Name)-1], f.Name)
	}
	if static := h.Spec.Bundle.Guest.Static; static != nil {
		g.Main = static.Main
		clear(g.Path[:])
		copy(g.Path[:len(g.Path)-1], h.GuestProgram())
		for i, span := range static.Libc {
			g.Libc[i] = abi.Span{Begin: static.Bias + span.Begin, End: static.Bias + span.End}
		}
	}
	if guest.Is32Bit() {
		h.block.Mailboxes[l.mailbox].HeapGiB, h.block.Options.MaxAllocation = heapOf32BitGuest>>30, min(h.block.Options.MaxAllocation, heapOf32BitGuest)
	}
}

// GuestProgram is the path of a program without source. It prefers the original to the bundle's copy,
// since a program may look for files beside itself.
func (h *Host) GuestProgram() string {
	if source := h.Spec.Bundle.Source; bundle.SourceOf(source.Path) == source && !h.Spec.Bundle.Harness {
		return source.Path
	}
	return filepath.Join(h.libraries.unpacked, h.Spec.Bundle.Libraries[0])
}

// GuestExecutable is what QEMU is given to run.
func (h *Host) GuestExecutable() string {
	if h.Spec.Bundle.Guest.Static != nil {
		return filepath.Join(h.libraries.unpacked, bundle.Launcher)
	}
	return h.GuestProgram()
}

// GuestFolders are searched for that program's libraries. The one that a harness tests comes before any other of its name.
func (h *Host) GuestFolders() []string {
	if !h.Spec.Bundle.Harness || len(h.Spec.Bundle.Libraries) < 2 {
		return h.Spec.Bundle.LibraryPath
	}
	// The original serves while the loader would find it, and no other libc beside it.
	source := h.Spec.Bundle.Source
	first := filepath.Dir(source.Path)
	found, libc := bundle.SourceOf(filepath.Join(first, h.Spec.Bundle.Libraries[1])), bundle.SourceOf(filepath.Join(first, "libc.so.6"))
	if found.Modified != source.Modified || libc.Modified != 0 {
		first = h.libraries.unpacked
	}
	return append([]string{first}, h.Spec.Bundle.LibraryPath...)
}

// CoveredFiles are those in which the inspecting variant of such a program has found blocks so far.
func (h *Host) CoveredFiles() (paths []string) {
	for i := range h.block.CoveredFiles {
		paths = append(paths, unix.ByteSliceToString(h.block.CoveredFiles[i].Path[:]))
	}
	return paths
}
