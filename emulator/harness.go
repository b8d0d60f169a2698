package emulator

import (
	"cmp"
	"context"
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sanshift/sanshift/internal/bundle"
	"github.com/sanshift/sanshift/internal/bundle/variants"
	"github.com/sanshift/sanshift/internal/toolchain"
)

// examineLibrary describes the program that a harness will make of it.
func (b *unfinishedBundle) examineLibrary(file *elf.File) (err error) {
	m, library := &b.manifest, b.manifest.Source.Path
	if !isLibrary(file) {
		return fmt.Errorf("%s is no shared library: leave out --harness", b.Program)
	}
	needed, _ := file.ImportedLibraries()
	if slices.ContainsFunc(needed, func(name string) bool { return strings.HasPrefix(name, "libc.") && name != "libc.so.6" }) {
		return fmt.Errorf("%s needs another C library than glibc: use a build for glibc", b.Program)
	}
	if err := b.checkFloats(file); err != nil {
		return err
	}
	b.warnUnlessAllocating(file)
	if b.Folder, err = filepath.Abs(b.Folder); err != nil {
		return err
	}
	m.Guest.Recipe = bundle.Recipe{Harness: b.Harness, Flags: b.Flags, Folder: b.Folder}
	for _, path := range b.Harness {
		if !filepath.IsAbs(path) {
			path = filepath.Join(b.Folder, path)
		}
		if _, err := os.Stat(path); err != nil {
			return fmt.Errorf("%w: give --harness the source of a LLVMFuzzerTestOneInput", err)
		}
		if err := bundle.SourceOf(path).CheckOutput(b.Output); err != nil {
			return err
		}
		m.LibrarySources = append(m.LibrarySources, bundle.SourceOf(path))
	}
	// The loader asks for it by the name that it gives itself.
	own, _ := file.DynString(elf.DT_SONAME)
	name := filepath.Base(cmp.Or(strings.Join(own, ""), library))
	m.Program, m.Harness, m.Deferred, m.Loops = "harness-of-"+name, true, true, true
	b.hold(m.Program, "")
	b.hold(name, library)
	err = b.chooseRoot(b.guest.Loader, true)
	// Its folder may hold an older libc, and so comes last.
	m.LibraryPath = append(m.LibraryPath, filepath.Dir(library))
	return err
}

// linkHarness makes the program, of the user's sources and our driver.
func (b *unfinishedBundle) linkHarness(ctx context.Context) error {
	// Its edges count too, and would differ in the first round of a loop that has been optimised.
	driver, err := b.compile(ctx, compiledFile{name: "driver", sources: []string{"child/driver/*.c"}, flags: append(b.guest.Flags(), "-fPIC", "-O0")})
	if err != nil {
		return err
	}
	out, err := filepath.Abs(filepath.Join(b.scratch, "harness"))
	if err != nil {
		return err
	}
	b.contents.Libraries[b.manifest.Program] = out
	// A mistake that the harness's own code makes must not be optimised away.
	args := append(b.guest.Target(), "-g", "-O0", "-fuse-ld=lld", "-o", out, "-pthread", "-Wl,-z,now,--allow-shlib-undefined")
	args = slices.Concat(args, b.Harness, []string{driver, b.contents.Variants[variants.Plain.Name]})
	// By its path, a library that has no name of its own would be needed there for good.
	library, err := b.linkable(b.manifest.Source.Path)
	if err != nil {
		return err
	}
	args = slices.Concat(args, []string{"-L" + filepath.Dir(library), "-l:" + filepath.Base(library)}, b.Flags, []string{"-lm"})
	if slices.ContainsFunc(b.Harness, func(path string) bool { return filepath.Ext(path) != ".c" }) {
		args = append(args, "-lstdc++")
	}
	for _, folder := range b.manifest.LibraryPath {
		args = append(args, "-Xlinker", "-L"+folder)
	}
	if _, err := toolchain.RunIn(ctx, b.Folder, b.llvm.Tool("clang"), args...); err != nil {
		return fmt.Errorf("cannot build the harness: mend it, or give the compiler's flags after --: %w", err)
	}
	return nil
}
