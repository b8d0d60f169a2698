package runner

import (
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/sanshift/sanshift/internal/bundle"
	"github.com/sanshift/sanshift/internal/control"
	"github.com/sanshift/sanshift/internal/toolchain"
)

func descriptorPath(fd int) string { return fmt.Sprint("/proc/self/fd/", fd) }

// underEmulator gives the command line that runs a program without source. The
// variant is a library that the program preloads.
func (h *Host) underEmulator(l launch) ([]string, error) {
	qemu, err := toolchain.Emulator(h.Bundle.Architecture)
	if err != nil {
		return nil, err
	}
	if qemu.PluginInterface() > max(h.Bundle.PluginInterface, 1) {
		return nil, fmt.Errorf("%s, is too new for this bundle's plugin: run `sanshift build --binary` again", qemu)
	}
	plugin, err := h.executable(bundle.Plugin)
	if err != nil {
		return nil, err
	}
	l.files[control.FDPlugin], h.block.PluginInterface = plugin.Fd(), qemu.PluginInterface()
	// The guest's variables are given apart, or QEMU's own loader would heed them.
	variables := []string{strings.TrimSuffix("LD_PRELOAD="+descriptorPath(control.FDExecutable)+":"+h.Getenv("LD_PRELOAD"), ":")}
	if len(h.Bundle.LibraryPath) > 0 {
		variables = append(variables, "LD_LIBRARY_PATH="+strings.Join(append(filepath.SplitList(h.Getenv("LD_LIBRARY_PATH")), h.Bundle.LibraryPath...), ":"))
	}
	// With these two features glibc copies by an instruction that QEMU runs byte by byte.
	argv := []string{qemu.Path, "-cpu", "max,-erms,-fsrm", "-0", h.Bundle.Source.Path, "-plugin", descriptorPath(control.FDPlugin)}
	for _, variable := range variables {
		if strings.Contains(variable, ",") {
			return nil, fmt.Errorf("QEMU cannot pass on %s: use a path without a comma", variable)
		}
		argv = append(argv, "-E", variable)
	}
	return append(append(argv, h.guestProgram()), h.Argv[1:]...), nil
}

// guestProgram prefers the original to the bundle's copy, since a program may look for files beside itself.
func (h *Host) guestProgram() string {
	if source := h.Bundle.Source; bundle.SourceOf(source.Path) == source {
		return source.Path
	}
	return filepath.Join(h.place.unpacked, h.Bundle.Libraries[0])
}

// ownTime is how long a run has gone on since its late snapshot, or without the emulator
// having to translate code for it. Counting those would make a hang of every new worker's first input.
func (h *Host) ownTime(running time.Duration) time.Duration {
	if running > SecondRunDeadline {
		return running
	}
	return min(running, sinceMonotonic(h.block.Translated))
}
