package wrapper

import (
	"context"
	"debug/elf"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/sanshift/sanshift/clangplug/internal/builder"
	"github.com/sanshift/sanshift/clangplug/internal/files"
	"github.com/sanshift/sanshift/clangplug/internal/link"
	"github.com/sanshift/sanshift/internal/config"
)

// linkOrder is what the compiler's half of the wrapper tells the linker's.
type linkOrder struct {
	// Linker is the real one.
	Linker string
	Fuzzer config.FuzzerName
	builder.Wishes
}

func (c *compilerArguments) linkOrder() linkOrder {
	return linkOrder{c.linker, c.fuzzer, builder.Wishes{Sanitizers: c.sanitizers, Engine: c.engine, NoRuntime: !c.linksRuntime}}
}

func (o linkOrder) String() string {
	text, _ := json.Marshal(o) // it holds nothing that could fail
	return string(text)
}

// linkAndRecord is the wrapper as clang's linker. Only here are the linker's real arguments known, and the temporary
// objects of a compile-and-link command still exist.
func linkAndRecord(ctx context.Context, encodedOrder string, words []string) error {
	var order linkOrder
	if err := json.Unmarshal([]byte(encodedOrder), &order); err != nil {
		return fmt.Errorf("%s is sanshift's own variable: unset it", linkVariable)
	}
	b, err := builder.New()
	if err != nil {
		return err
	}
	linker, err := link.FindLinker(b.Toolchain, order.Linker)
	if err != nil {
		return err
	}
	scratch, remove, err := files.ScratchFolder()
	if err != nil {
		return err
	}
	defer remove()
	if words, err = files.ExpandResponseFiles(words); err != nil {
		return err
	}
	c := &link.Capture{LLVM: b.Toolchain, Line: link.ParseCommandLine(link.WordArgs(words...))}
	if words, c.Additions, err = b.CompleteLink(ctx, words, order.Wishes, scratch); err != nil {
		return err
	}
	linked, err := c.Run(ctx, linker, words, scratch)
	if err != nil {
		return err
	}
	// Configure scripts link to a device, and a linker can write other formats than ELF.
	output := c.Line.Last("output", "a.out")
	if !linked || !files.IsFile(output) {
		return nil
	}
	file, err := elf.Open(output)
	if err != nil {
		return nil //nolint:nilerr // see above
	}
	defer file.Close()
	recording := &link.Recording{Linker: order.Linker, Fuzzer: string(order.Fuzzer)}
	if strings.Contains(order.Linker, "/") {
		recording.Linker = linker
	}
	embedded, err := c.Embed(file, recording, words, func(library *link.Embedded) error { return b.InstrumentLibrary(ctx, library, output, scratch) })
	if err == nil && order.IsHarness() && !c.Line.Has("shared", "relocatable") && needsBundle(order.Fuzzer, embedded) {
		err = bundleInPlace(ctx, output)
	}
	if err != nil {
		// If the file stayed, the next `make` would take it for finished.
		return errors.Join(fmt.Errorf("cannot complete %s: %w", output, err), os.RemoveAll(output))
	}
	return nil
}

// needsBundle reports whether a harness that is linked for a fuzzer has to be replaced by its bundle.
func needsBundle(fuzzer config.FuzzerName, e *link.Embedded) bool {
	if fuzzer != config.LibFuzzer {
		return fuzzer == config.AFL
	}
	for _, m := range e.Modules {
		if len(m.Sanitizers) == 0 {
			builder.Warnf("%s has no checks of its own, so this link writes a bundle: set %s for the compiles too", e.TitleOf(m), config.FuzzerVariable)
			return true
		}
		for oracle := range m.Oracles {
			if !m.Sanitizers.Has(oracle) {
				return true
			}
		}
	}
	return false
}

func bundleInPlace(ctx context.Context, output string) error {
	parent, err := files.OurCommand("sanshift")
	if err != nil {
		return err
	}
	return builder.Build(ctx, builder.BuildOptions{Program: output, Output: output, Parent: parent, Stores: []string{}}, true)
}
