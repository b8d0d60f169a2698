package builder

import (
	"bytes"
	"cmp"
	"context"
	"debug/elf"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sanshift/sanshift/clangplug/internal/files"
	"github.com/sanshift/sanshift/clangplug/internal/link"
	"github.com/sanshift/sanshift/internal/bundle"
	"github.com/sanshift/sanshift/internal/config"
)

const edgeSection = "sanshift_edges"

// linkedProgram is what `sanshift build` learns from an executable.
type linkedProgram struct {
	*link.Embedded
	path    string
	symbols linkage
	// guessed is set if another compiler has linked it, so that its link was not recorded.
	guessed bool
	// patched is set if its code or data has changed since the link.
	patched bool
	// deferred is set if it calls __AFL_INIT, and loops if it calls __AFL_LOOP.
	deferred bool
	loops    bool
	// hasDriver is set for a LLVMFuzzerTestOneInput harness, and mutates if that has a custom mutator.
	hasDriver, mutates bool
	// hasRust is set if it has Rust's standard library. checkVariants finds that out, since the program may be stripped.
	hasRust bool
	// libraries are the shared ones that our compiler made, by the loader's name for each.
	libraries map[string]string
	// libraryCode is what each of those embeds. It lacks the ones whose records were stripped.
	libraryCode map[string]*link.Embedded
	// stockLibraries name those of them whose own code is clang's.
	stockLibraries []string
	// uncheckedLibraries are the others that are not the system's.
	uncheckedLibraries []bundle.Part
	// libraryEdges is the room that the checked ones need in the coverage map.
	libraryEdges int
	// folders hold the libraries that are not the system's.
	folders []string
	// originPath are the folders that it searches relative to its own.
	originPath []string
	// imports are the functions that the program and those libraries call by name.
	imports map[string]bool
}

func (b Builder) readProgram(ctx context.Context, path string) (*linkedProgram, error) {
	path = behindLibtool(path)
	info, err := os.Stat(path)
	if err != nil {
		return nil, fmt.Errorf("%w: name a program built with CC=sanshift-cc", err)
	}
	if _, err := bundle.ReadManifest(path); err == nil {
		return nil, fmt.Errorf("%s is a bundle already: use it as it is, or link the program again without %s", path, config.FuzzerVariable)
	}
	file, err := elf.Open(path)
	if err != nil || info.IsDir() {
		return nil, fmt.Errorf("%s is not an ELF program: name the executable that sanshift-cc linked", path)
	}
	defer file.Close()
	if file.Type == elf.ET_REL || file.Section(edgeSection) != nil {
		return nil, fmt.Errorf("%s is an object, a library or a variant: name the program that sanshift-cc linked", path)
	}
	p := &linkedProgram{path: files.Absolute(path), symbols: readLinkage(file), imports: map[string]bool{}}
	p.libraries, p.libraryCode = map[string]string{}, map[string]*link.Embedded{}
	if p.Embedded, err = link.ReadEmbedded(path, file); err != nil {
		return nil, err
	}
	noBitcode := fmt.Errorf("%s carries no bitcode: build it with CC=sanshift-cc CXX=sanshift-c++, without -fsanitize=thread or -shared-libasan, and keep llvm-strip from it, or pass --binary", path)
	if len(p.Modules) == 0 && p.Link == nil {
		return nil, noBitcode
	}
	p.originPath = slices.DeleteFunc(link.RunPath(file, bundle.Origin), func(folder string) bool { return !strings.HasPrefix(folder, bundle.Origin) })
	modules := len(p.Modules)
	p.guessed = p.Link == nil
	if p.guessed {
		if p.Link, err = link.Guess(ctx, b.Toolchain, p.Embedded, file, filepath.Dir(p.path)); err != nil {
			return nil, err
		}
	} else {
		content, err := link.ContentDigest(file)
		if err != nil {
			return nil, fmt.Errorf("%s: %w: link it again", path, err)
		}
		p.patched = content != p.Link.Digest
	}
	if err := keepLinkedModules(p.Embedded); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	p.noteImports(file)
	p.noteDriver()
	// Of the shared libraries of the link, only those count that the program really needs.
	for _, library := range p.Link.Libraries {
		if err := p.addLibrary(p.Link.Absolute(library), p.symbols.libraries); err != nil {
			return nil, err
		}
	}
	if modules == 0 && len(p.libraries) == 0 {
		return nil, noBitcode
	}
	return p, refuseStockCode(p)
}

// behindLibtool returns the real program, if the path names the script that libtool leaves in its place.
func behindLibtool(path string) string {
	inner := filepath.Join(filepath.Dir(path), ".libs", filepath.Base(path))
	if _, err := os.Stat(inner); err == nil {
		if text, err := os.ReadFile(path); err == nil && bytes.HasPrefix(text, []byte("#!")) {
			return inner
		}
	}
	return path
}

// libraryNames lists the libraries that are not the system's.
func (p *linkedProgram) libraryNames() []string {
	names := slices.Sorted(maps.Keys(p.libraries))
	for _, library := range p.uncheckedLibraries {
		names = append(names, library.Name)
	}
	return names
}

// noteImports notes which functions of libc and of AFL++ a program or library calls.
func (p *linkedProgram) noteImports(file *elf.File) {
	p.deferred = p.deferred || file.Section(".sanshift.deferred") != nil
	p.loops = p.loops || file.Section(".sanshift.loops") != nil
	p.mutates = p.mutates || hasCustomMutator(file)
	symbols, _ := file.ImportedSymbols()
	for _, symbol := range symbols {
		p.imports[symbol.Name] = true
	}
}

func roomForEdges(library *elf.File) int {
	return int(library.Section(edgeSection).Size) &^ (pageSize - 1)
}

// addLibrary adds a shared library if its name is among the wanted, and then the libraries that it needs.
func (p *linkedProgram) addLibrary(path string, wanted []string) error {
	file, err := elf.Open(path)
	if err != nil {
		return fmt.Errorf("%s was linked with %s, which is gone: put it back, or link again", p.path, path)
	}
	defer file.Close()
	name := filepath.Base(cmp.Or(link.Soname(file), path))
	if folder := filepath.Dir(path); !slices.Contains(p.folders, folder) {
		p.folders = append(p.folders, folder)
	}
	if slices.Contains(p.libraryNames(), name) || !slices.ContainsFunc(wanted, func(w string) bool { return filepath.Base(w) == name }) {
		return nil
	}
	if isStock := link.HasMemoryChecks(file) && file.Section(link.RecordSection) != nil; isStock || file.Section(edgeSection) != nil {
		embedded, err := link.ReadEmbedded(path, file)
		if err != nil {
			return err
		}
		if embedded.Link != nil {
			p.libraryCode[name] = embedded
		}
		p.libraries[name] = path
		if !isStock {
			p.libraryEdges += roomForEdges(file)
		} else if embedded.Link == nil {
			return fmt.Errorf("%s has MSan's checks, and its link was not recorded: link it with sanshift-cc", path)
		} else {
			p.stockLibraries = append(p.stockLibraries, name)
		}
	} else {
		p.uncheckedLibraries = append(p.uncheckedLibraries, bundle.Part{Name: name, Unchecked: countFunctions(file), Cause: bundle.ForeignLibrary})
	}
	p.noteImports(file)
	needed, _ := file.ImportedLibraries()
	folders := slices.Concat(link.RunPath(file, filepath.Dir(path)), p.folders, p.Link.LibraryFolders())
	for _, name := range needed {
		if inner := files.Find(name, folders); inner != "" && !files.IsSystemFolder(inner) {
			if err := p.addLibrary(inner, needed); err != nil {
				return err
			}
		}
	}
	return nil
}
