package emulator

import (
	"debug/elf"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sanshift/sanshift/internal/bundle"
	"github.com/sanshift/sanshift/internal/notes"
	"github.com/sanshift/sanshift/internal/toolchain"
)

// allocators are the functions by which a program gets checked memory, or their beginnings.
var allocators = strings.Fields("malloc calloc realloc memalign posix_memalign aligned_alloc valloc strdup strndup _Znw _Zna")

// examine describes a program, or refuses one whose heap could not be checked.
func examine(name string, warn func(string)) (m bundle.Manifest, err error) {
	path := name
	if _, err := os.Stat(path); err != nil {
		if path, _ = exec.LookPath(name); path == "" {
			return m, fmt.Errorf("%w: name a program", err)
		}
	}
	file, err := elf.Open(path)
	if err != nil {
		return m, fmt.Errorf("%s is a script, or otherwise no ELF program: name the executable that does the work", name)
	}
	defer file.Close()
	symbols, _ := file.DynamicSymbols()
	has := func(defined bool, matches func(string) bool) bool {
		return slices.ContainsFunc(symbols, func(s elf.Symbol) bool { return (s.Section != elf.SHN_UNDEF) == defined && matches(s.Name) })
	}
	switch loader := loaderOf(file); {
	case architectures[file.Machine] == "" || file.Class != elf.ELFCLASS64:
		return m, fmt.Errorf("%s is for %s (%s), an unsupported architecture: use its x86_64 build", name, file.Machine, file.Class)
	case loader == "":
		return m, fmt.Errorf("%s is statically linked, or a library, so its malloc cannot be replaced: use a dynamically linked program", name)
	case !strings.Contains(loader, "ld-linux") || !has(false, func(s string) bool { return s == "__libc_start_main" }):
		return m, fmt.Errorf("%s does not start through glibc: use a build that does", name)
	case has(true, func(s string) bool { return s == "malloc" || s == "free" }):
		return m, fmt.Errorf("%s has its own malloc, so its heap cannot be checked: use a build with the system's allocator", name)
	case !has(false, func(s string) bool {
		return slices.ContainsFunc(allocators, func(a string) bool { return strings.HasPrefix(s, a) })
	}):
		warn(name + " never calls the system's malloc itself: if it has an allocator of its own, only its libraries' memory is checked")
	}
	path, _ = filepath.Abs(path)
	return bundle.Manifest{
		Program: filepath.Base(path), Libraries: []string{filepath.Base(path)}, LibraryPath: libraryPath(file, path), Source: bundle.SourceOf(path),
		Architecture: architectures[file.Machine], Edges: mapSize, MapSize: mapSize, SetsLocale: has(false, func(s string) bool { return s == "setlocale" }),
		Dictionary: notes.Dictionary(comparedConstants(file)), PluginInterface: toolchain.NewestPluginInterface,
	}, nil
}

func loaderOf(file *elf.File) string {
	for _, p := range file.Progs {
		if p.Type == elf.PT_INTERP {
			path, _ := io.ReadAll(io.LimitReader(p.Open(), 4096))
			return string(path)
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
