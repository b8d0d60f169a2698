package clangplug

import (
	"cmp"
	"context"
	"debug/elf"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
)

// link stands between clang and the linker. There the command line is plain, and
// the objects of a compile-and-link still exist. It adds the link's plan to the output.
func link(ctx context.Context, linkerName string, words []string) error {
	b, err := newBuilder()
	if err != nil {
		return err
	}
	linker, err := b.findLinker(linkerName)
	if err != nil {
		return err
	}
	scratch, remove, err := scratchFolder()
	if err != nil {
		return err
	}
	defer remove()
	if words, err = expandResponseFiles(words, 0); err != nil {
		return err
	}
	c := &capture{options: parseOptions(wordSteps(words...))}
	if c.options.has("shared") {
		words, err = b.withLibraryHarnessSupport(ctx, words)
	} else if !c.options.has("relocatable") {
		words, c.omitted, err = b.withHarnessSupport(ctx, words)
	}
	if err != nil {
		return err
	}
	if c.trace, err = traceLink(ctx, linker, words, scratch); err != nil {
		return err
	}
	// Configure scripts link to a device, and a linker can write other formats than ELF.
	output := c.options.last("output", "a.out")
	if len(c.trace.loaded) == 0 || !isFile(output) {
		return nil
	}
	file, err := elf.Open(output)
	if err != nil {
		return nil //nolint:nilerr // see above
	}
	defer file.Close()
	if strings.Contains(linkerName, "/") {
		linkerName = linker
	}
	if err = b.completeOutput(ctx, c, file, linkerName, words, scratch); err == nil && !c.options.has("shared", "relocatable") {
		err = bundleInPlace(ctx, output)
	}
	if err != nil {
		// A file without its plan or its checks must not pass for a finished one.
		return errors.Join(fmt.Errorf("cannot complete %s: %w", output, err), os.Remove(output))
	}
	return nil
}

// The members of the archives that serve harnesses.
var (
	driverMembers = []string{"driver", "driver_main"}
	inertMembers  = []string{"inert", "inert_deferred", "inert_loop"}
)

// withLibraryHarnessSupport gives a library its own of what a harness calls, which serve in any program.
func (b builder) withLibraryHarnessSupport(ctx context.Context, words []string) ([]string, error) {
	inert, err := b.archive(ctx, []string{"-DIN_LIBRARY", "-fvisibility=hidden"}, inertMembers...)
	return beforeLibc(words, inert), err
}

// withHarnessSupport adds what a harness calls to a program's link. The archive
// that it names serves only the ordinary program.
func (b builder) withHarnessSupport(ctx context.Context, words []string) (longer []string, inert string, err error) {
	if os.Getenv(driverVariable) != "" {
		driver, err := b.archive(ctx, nil, driverMembers...)
		if err != nil {
			return nil, "", err
		}
		wants, err := b.object(ctx, childPart("driver_wants"))
		if err != nil {
			return nil, "", err
		}
		words = beforeLibc(append([]string{wants}, words...), driver)
	}
	inert, err = b.archive(ctx, nil, inertMembers...)
	return beforeLibc(words, inert), inert, err
}

func (b builder) completeOutput(ctx context.Context, c *capture, file *elf.File, linker string, words []string, scratch string) (err error) {
	output := c.options.last("output", "a.out")
	var unreadable error
	c.output, unreadable = readCode(output, file)
	// If the output's records cannot be read, then neither can those of some input, and that is the file to name.
	plan, err := c.plan(words)
	if err != nil || unreadable != nil {
		return cmp.Or(err, unreadable)
	}
	plan.Linker, c.output.plan = linker, plan
	if _, err := c.output.release(); err != nil {
		return err
	}
	if c.options.has("relocatable") {
		if err := appendSection(output, recordSection, 0, formatRecords(c.kept...)); err != nil {
			return err
		}
		return noteShape(output, plan)
	}
	if plan.Content, err = contentOf(file); err != nil {
		return err
	}
	encoded, err := json.Marshal(plan)
	if err != nil {
		return err
	}
	records := formatRecords(append(c.kept, record{planRecord, encoded})...)
	if c.options.has("shared") && len(c.output.modules) > 0 {
		// `sanshift build` links it once more, for the inspecting variant.
		joined, err := joinedSections(file, recordSection)
		if err != nil {
			return err
		}
		records = append(joined, records...)
		if err := b.instrumentLibrary(ctx, c.output, output, scratch); err != nil {
			return err
		}
	}
	return appendSection(output, recordSection, 0, records)
}
