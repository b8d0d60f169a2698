package runner

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sanshift/sanshift/internal/abi"
	"github.com/sanshift/sanshift/internal/bundle"
	"github.com/sanshift/sanshift/internal/toolchain"
)

// heapOf32BitGuest is all the heap that a 32-bit guest has room for.
const heapOf32BitGuest = 1 << 30

func descriptorPath(fd int) string { return fmt.Sprint("/proc/self/fd/", fd) }

// underEmulator gives the command line that runs a program without source. The
// variant is a library that the program preloads.
func (h *Host) underEmulator(l launch) ([]string, error) {
	guest := toolchain.ArchitectureNamed(h.Bundle.Architecture)
	if guest == nil {
		return nil, fmt.Errorf("the bundle is for %s, which this sanshift does not know: update sanshift", h.Bundle.Architecture)
	}
	qemu, err := toolchain.Emulator(guest.Name)
	if err != nil {
		return nil, err
	}
	plugin, err := h.executable(bundle.Plugin)
	if err != nil {
		return nil, err
	}
	l.files[abi.FDPlugin], h.block.Guest.PluginInterface = plugin.Fd(), qemu.PluginInterface()
	h.describeGuest(guest, l)
	argv := []string{qemu.Path, "-0", h.Bundle.Source.Path, "-plugin", descriptorPath(abi.FDPlugin)}
	if h.Getenv("QEMU_CPU") == "" {
		argv = append(argv, "-cpu", guest.CPU)
	}
	if guest.Is32Bit() {
		argv = append(argv, "-B", fmt.Sprintf("%#x", abi.NarrowBase))
	}
	if root := h.Bundle.Guest.Root; root != "" {
		if _, err := os.Stat(root); err != nil {
			return nil, fmt.Errorf("the program's libraries are gone: %w: put them back, or run `sanshift build --binary` again", err)
		}
		argv = append(argv, "-L", root)
	}
	runtime := descriptorPath(abi.FDExecutable)
	if l.stub != "" {
		// gdb has to read it. The plugin knows it by this name.
		runtime = filepath.Join(filepath.Dir(l.stub), ".sanshift-runtime")
		if err := bundle.WriteExecutable(runtime, func(to io.Writer) error { return h.Bundle.CopyVariant(to, l.variant.Name) }); err != nil {
			return nil, err
		}
		argv = append(argv, "-g", l.stub)
	}
	// A debugger is to find the registers as the faulting access has left them, and CmpLog as a comparison meets them.
	if l.stub != "" || (h.block.Comparisons.HeaderSize != 0 && !qemu.ShowsRegisters()) {
		argv = append(argv, qemu.Stepwise())
	}
	// The guest's variables are given apart, or QEMU's own loader would heed them.
	variables := []string{strings.TrimSuffix("LD_PRELOAD="+runtime+":"+h.Getenv("LD_PRELOAD"), ":")}
	if folders := h.GuestFolders(); len(folders) > 0 {
		variables = append(variables, "LD_LIBRARY_PATH="+strings.Join(append(filepath.SplitList(h.Getenv("LD_LIBRARY_PATH")), folders...), ":"))
	}
	for _, variable := range variables {
		if strings.Contains(variable, ",") {
			return nil, fmt.Errorf("QEMU cannot pass on %s: use a path without a comma", variable)
		}
		argv = append(argv, "-E", variable)
	}
	return append(append(argv, h.GuestExecutable()), h.Argv[1:]...), nil
}

// describeGuest comes after the launch's mailbox has been filled in.
func (h *Host) describeGuest(guest *toolchain.Architecture, l launch) {
	g := &h.block.Guest
	g.Inspected, g.Debugged = flag(h.Inspecting()), flag(l.stub != "")
	for i, f := range h.Bundle.Guest.Own {
		g.OwnFunctions[i] = abi.OwnFunction{Address: f.Address, Room: uint32(min(f.Room, 64)), Chooses: flag(f.Chooses)}
		copy(g.OwnFunctions[i].Name[:len(g.OwnFunctions[i].Name)-1], f.Name)
	}
	if static := h.Bundle.Guest.Static; static != nil {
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
	if source := h.Bundle.Source; bundle.SourceOf(source.Path) == source && !h.Bundle.Harness {
		return source.Path
	}
	return filepath.Join(h.place.unpacked, h.Bundle.Libraries[0])
}

// GuestExecutable is what QEMU is given to run.
func (h *Host) GuestExecutable() string {
	if h.Bundle.Guest.Static != nil {
		return filepath.Join(h.place.unpacked, bundle.Launcher)
	}
	return h.GuestProgram()
}

// GuestFolders are searched for that program's libraries. The one that a harness tests comes before any other of its name.
func (h *Host) GuestFolders() []string {
	if !h.Bundle.Harness || len(h.Bundle.Libraries) < 2 {
		return h.Bundle.LibraryPath
	}
	// The original serves while the loader would find it, and no other libc beside it.
	source := h.Bundle.Source
	first := filepath.Dir(source.Path)
	found, libc := bundle.SourceOf(filepath.Join(first, h.Bundle.Libraries[1])), bundle.SourceOf(filepath.Join(first, "libc.so.6"))
	if found.Modified != source.Modified || libc.Modified != 0 {
		first = h.place.unpacked
	}
	return append([]string{first}, h.Bundle.LibraryPath...)
}

// CoveredFiles are those in which the inspecting variant of such a program has found blocks so far.
func (h *Host) CoveredFiles() (paths []string) {
	for i := range h.block.CoveredFiles {
		paths = append(paths, unix.ByteSliceToString(h.block.CoveredFiles[i].Path[:]))
	}
	return paths
}

// ownTime is how long a run has gone on since its late snapshot, or without the emulator
// having to translate code for it. Counting those would make a hang of every new worker's first input.
func (h *Host) ownTime(running time.Duration) time.Duration {
	if running > SecondRunDeadline {
		return running
	}
	return min(running, sinceMonotonic(max(h.block.Run.TranslatedAt, h.block.Run.SnapshotDoneAt)))
}
