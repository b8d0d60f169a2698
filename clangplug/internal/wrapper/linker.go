package wrapper

import (
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/sanshift/sanshift/clangplug/internal/builder"
	"github.com/sanshift/sanshift/clangplug/internal/files"
	"github.com/sanshift/sanshift/clangplug/internal/link"
	"github.com/sanshift/sanshift/internal/config"
)

// linkAndRecord is the wrapper as clang's linker. Only here are the linker's real arguments known, and the temporary
// objects of a compile-and-link command still exist.
func linkAndRecord(ctx context.Context, linkerName string, words []string) error {
	b, err := builder.New()
	if err != nil {
		return err
	}
	linker, err := link.FindLinker(b.Toolchain, linkerName)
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
	c := &link.Capture{Line: link.ParseCommandLine(link.WordArgs(words...))}
	if c.Line.Has("shared") {
		words, err = b.WithLibraryHarnessSupport(ctx, words)
	} else if !c.Line.Has("relocatable") {
		words, c.Omitted, err = b.WithHarnessSupport(ctx, words, os.Getenv(harnessVariable) != "")
	}
	if err != nil {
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
	if strings.Contains(linkerName, "/") {
		linkerName = linker
	}
	err = c.Embed(file, linkerName, words, func(library *link.Embedded) error { return b.InstrumentLibrary(ctx, library, output, scratch) })
	if err == nil && !c.Line.Has("shared", "relocatable") {
		err = bundleInPlace(ctx, output)
	}
	if err != nil {
		// If the file stayed, the next `make` would take it for finished.
		return errors.Join(fmt.Errorf("cannot complete %s: %w", output, err), os.Remove(output))
	}
	return nil
}

// bundleInPlace replaces a harness by its bundle, if SANSHIFT_ENGINE is set.
func bundleInPlace(ctx context.Context, output string) error {
	fuzzer, err := config.LinkedFuzzer()
	if fuzzer == "" || os.Getenv(harnessVariable) == "" {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	// A sanshift from the PATH might be of another version than this wrapper's runtime.
	parent := filepath.Join(filepath.Dir(self), "sanshift")
	if !files.IsFile(parent) {
		return fmt.Errorf("%s needs %s, which becomes the bundle's parent: install the three commands into one folder", config.FuzzerVariable, parent)
	}
	return builder.Build(ctx, builder.BuildOptions{Program: output, Output: output, Parent: parent, Stores: []string{}}, fuzzer)
}
