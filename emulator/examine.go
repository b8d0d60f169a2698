package emulator

import (
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sanshift/sanshift/internal/abi"
	"github.com/sanshift/sanshift/internal/bundle"
	"github.com/sanshift/sanshift/internal/toolchain"
)

// allocators are the functions by which a program gets checked memory, or their beginnings.
var allocators = strings.Fields("malloc calloc realloc memalign posix_memalign aligned_alloc valloc strdup strndup _Znw _Zna")

// examine describes the program, or refuses one whose heap could not be checked.
func (b *unfinishedBundle) examine() error {
	name, path, m := b.Program, b.Program, &b.manifest
	if _, err := os.Stat(path); err != nil {
		if path, _ = exec.LookPath(name); path == "" {
			return fmt.Errorf("%w: name a program", err)
		}
	}
	file, _, err := readELF(path)
	if err != nil {
		return fmt.Errorf("%s is a script, or otherwise no ELF program: name the executable that does the work", name)
	}
	known := slices.IndexFunc(toolchain.Architectures, func(g *toolchain.Architecture) bool { return g.Runs(path) })
	if known < 0 {
		return fmt.Errorf("%s is for %s (%s, %s), an unsupported architecture: use a build for x86-64, aarch64 or armhf", name, file.Machine, file.Class, file.Data)
	}
	b.guest = toolchain.Architectures[known]
	path, _ = filepath.Abs(path)
	m.Program, m.Source, m.Architecture = filepath.Base(path), bundle.SourceOf(path), b.guest.Name
	m.LibraryPath, m.Dictionary = libraryPath(file, path), dictionary(file)
	m.SetsLocale = imports(file, "setlocale")
	switch loader := loaderOf(file); {
	case b.Harness != nil:
		return b.examineLibrary(file)
	case b.Flags != nil:
		return errors.New("what follows -- is for the compiler of a harness: give --harness, or leave that out")
	case file.Type != elf.ET_EXEC && file.Type != elf.ET_DYN:
		return fmt.Errorf("%s is no program, but %s: link it first", name, file.Type)
	case loader == "" && isLibrary(file):
		return fmt.Errorf("%s is a library: name the source of a LLVMFuzzerTestOneInput for it with --harness", name)
	case loader == "":
		return b.examineStatic(file)
	default:
		return b.examineDynamic(file, loader)
	}
}

func (b *unfinishedBundle) examineDynamic(file *elf.File, loader string) error {
	if !strings.Contains(loader, "ld-linux") || !imports(file, "__libc_start_main") {
		return fmt.Errorf("%s does not start through glibc: use a build that does, or a static one with its symbols", b.Program)
	}
	if err := b.checkFloats(file); err != nil {
		return err
	}
	functions := functionsOf(file)
	switch own := ownFunctions(functions, allocatorFunctions); {
	case names(own, "malloc") && names(own, "free"):
		b.manifest.Guest.Own = own
	case names(own, "malloc") || names(own, "free"):
		return fmt.Errorf("%s has its own malloc or free, but no symbol for the other, so its heap cannot be checked: use a build with both, or with the system's allocator", b.Program)
	default:
		b.warnUnlessAllocating(file)
	}
	b.hold(b.manifest.Program, b.manifest.Source.Path)
	return b.chooseRoot(loader, false)
}

func (b *unfinishedBundle) examineStatic(file *elf.File) error {
	m, functions := &b.manifest, functionsOf(file)
	m.Guest.Own = ownFunctions(functions, slices.Concat(allocatorFunctions, stringFunctions))
	if ownFunctions(functions, glibcFunction) != nil {
		m.Guest.Own = append(m.Guest.Own, ownFunctions(functions, signalFunctions)...)
	}
	if len(functions) == 0 {
		return fmt.Errorf("%s is statically linked and stripped, so nothing tells where its malloc is: use a dynamically linked program, or one with its symbols", b.Program)
	}
	if !names(m.Guest.Own, "malloc") {
		return fmt.Errorf("%s is statically linked, and no symbol of it is malloc, so its heap cannot be checked: use a build with a C library's allocator", b.Program)
	}
	m.Guest.Static = &bundle.Static{Libc: readingAhead(functions)}
	if main := ownFunctions(functions, []string{"main"}); main != nil {
		m.Guest.Static.Main = main[0].Address
	}
	if file.Type == elf.ET_DYN {
		m.Guest.Static.Bias = abi.StaticBias
	}
	b.hold(m.Program, m.Source.Path)
	return b.chooseRoot(b.guest.Loader, true)
}

// checkFloats refuses ARM's other convention for calls, by which the runtime would misread libc's.
func (b *unfinishedBundle) checkFloats(file *elf.File) error {
	const flagsAt, softFloat = 0x24, 0x200
	header := make([]byte, flagsAt+4)
	if raw, err := os.Open(b.manifest.Source.Path); err == nil {
		defer raw.Close()
		_, _ = raw.ReadAt(header, 0) // it has been read before
	}
	if file.Machine == elf.EM_ARM && file.ByteOrder.Uint32(header[flagsAt:])&softFloat != 0 {
		return fmt.Errorf("%s is for armel, which passes floats in other registers than armhf: use an armhf build, or a static one with its symbols", b.Program)
	}
	return nil
}

func (b *unfinishedBundle) warnUnlessAllocating(file *elf.File) {
	symbols, _ := file.DynamicSymbols()
	if !slices.ContainsFunc(symbols, func(s elf.Symbol) bool {
		return s.Section == elf.SHN_UNDEF && slices.ContainsFunc(allocators, func(a string) bool { return strings.HasPrefix(s.Name, a) })
	}) {
		b.Warn(b.Program + " never calls the system's malloc itself: if it has an allocator of its own, that memory is not checked")
	}
}

func imports(file *elf.File, name string) bool {
	symbols, _ := file.DynamicSymbols()
	return slices.ContainsFunc(symbols, func(s elf.Symbol) bool { return s.Section == elf.SHN_UNDEF && s.Name == name })
}

// isLibrary tells one from a static program that can lie anywhere.
func isLibrary(file *elf.File) bool {
	flags, _ := file.DynValue(elf.DT_FLAGS_1)
	return file.Type == elf.ET_DYN && (len(flags) == 0 || elf.DynFlag1(flags[0])&elf.DF_1_PIE == 0)
}

func loaderOf(file *elf.File) string {
	for _, p := range file.Progs {
		if p.Type == elf.PT_INTERP {
			path, _ := io.ReadAll(io.LimitReader(p.Open(), 4096))
			return strings.TrimRight(string(path), "\x00")
		}
	}
	return ""
}

// libraryPath lists the folders in which the bundle's copy of the program would not look by itself.
func libraryPath(file *elf.File, path string) (folders []string) {
	path, _ = filepath.EvalSymlinks(path)
	old, _ := file.DynString(elf.DT_RPATH)
	current, _ := file.DynString(elf.DT_RUNPATH)
	for _, folder := range filepath.SplitList(strings.Join(append(old, current...), ":")) {
		if strings.Contains(folder, "ORIGIN") {
			folders = append(folders, os.Expand(folder, func(string) string { return filepath.Dir(path) }))
		}
	}
	for _, folder := range filepath.SplitList(os.Getenv("LD_LIBRARY_PATH")) {
		folder, _ = filepath.Abs(folder)
		folders = append(folders, folder)
	}
	return folders
}
