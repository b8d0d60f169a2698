package clangplug

import (
	"context"
	"debug/elf"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"

	"github.com/sanshift/sanshift/internal/traits"
)

// link stands between clang and the linker. There the command line is plain, and
// the objects of a compile-and-link still exist.
func link(ctx context.Context, linker string, args []string) error {
	b, err := newBuilder()
	if err != nil {
		return err
	}
	if path, err := exec.LookPath(b.Tool(linker)); err == nil {
		linker = path
	}
	scratch, err := os.MkdirTemp("", "sanshift-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)

	line, err := parseLinkLine(args)
	if err != nil {
		return err
	}
	isProgram := !line.shared && !line.relocatable
	var added []string
	if isProgram && os.Getenv(driverVariable) != "" {
		driver, err := b.archive(ctx, "driver", "driver_main")
		if err != nil {
			return err
		}
		// The harness itself may lie in an archive that comes earlier.
		if line, err = parseLinkLine(line.with("-u", "LLVMFuzzerTestOneInput", driver)); err != nil {
			return err
		}
	}
	records := line.foreignRecords()
	if !line.relocatable {
		plan, err := json.Marshal(line.plan())
		if err != nil {
			return err
		}
		records = append(records, record{linkRecord, plan})
	}
	if isProgram {
		inert, err := b.archive(ctx, "inert", "inert_deferred", "inert_loop")
		if err != nil {
			return err
		}
		added = append(added, inert)
	}
	carrier, err := writeTemp(scratch, "*.o", recordObject(records))
	if err != nil {
		return err
	}
	if err := runVisibly(ctx, scratch, linker, line.with(append(added, carrier)...), nil, os.Stdin); err != nil || !line.shared {
		return err
	}
	if err := b.instrumentLibrary(ctx, linker, line, scratch); err != nil {
		// An unchecked library must not pass for a checked one.
		return errors.Join(fmt.Errorf("cannot add checks to %s: %w", line.output, err), os.Remove(line.output))
	}
	return nil
}

// with is the command line with more words after the user's last input.
func (l *linkLine) with(words ...string) (args []string) {
	at := 0
	for i, item := range l.items {
		if item.input == carriedInput || item.input == namedInput || item.name == "no-whole-archive" {
			at = i + 1
		}
	}
	for _, item := range slices.Insert(slices.Clone(l.items), at, linkItem{words: words}) {
		args = append(args, item.words...)
	}
	return args
}

// instrumentLibrary links a shared library again, from its own bitcode. Its
// checks then serve whichever variant loads it, even one that `sanshift build`
// never knew would, and do nothing in any other program.
func (b builder) instrumentLibrary(ctx context.Context, linker string, line *linkLine, scratch string) error {
	file, err := elf.Open(line.output)
	if err != nil {
		return nil //nolint:nilerr // written to a device, as configure scripts do
	}
	defer file.Close()
	code, err := readCode(file)
	if err != nil || len(code.modules) == 0 {
		return err
	}
	compiled, err := b.compileModules(ctx, code.modules, []traits.Pipeline{traits.LibraryChecks}, func() {})
	if err != nil {
		return err
	}
	ours, err := b.libraryParts(ctx, 0)
	if err != nil {
		return err
	}
	// `sanshift build` links it once more, for the inspecting variant.
	records, err := readRecords(file)
	if err != nil {
		return err
	}
	carrier, err := writeTemp(scratch, "*.o", recordObject(records))
	if err != nil {
		return err
	}
	foreign, err := b.foreignInputs(ctx, code, scratch)
	if err != nil {
		return err
	}
	inputs := slices.Concat([]string{"--push-state", "--no-whole-archive"}, ours[:2], compiled[traits.LibraryChecks], foreign, ours[2:], []string{carrier, "--pop-state"})
	var args []string
	for _, item := range line.items {
		if item.input == carriedInput {
			args, inputs = append(args, inputs...), nil
		} else {
			args = append(args, item.words...)
		}
	}
	return runVisibly(ctx, scratch, linker, args, nil, os.Stdin)
}

// libraryParts go into a shared library: two before its objects, and one after.
// An offset of 0 leaves the library's range of the coverage map to the variant.
func (b builder) libraryParts(ctx context.Context, offset int) ([]string, error) {
	return b.objects(ctx, childPart("edges_begin"), childPart("library", "-fvisibility=hidden", fmt.Sprint("-DMAP_OFFSET=", offset)), childPart("edges_end"))
}
