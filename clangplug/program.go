package clangplug

import (
	"bytes"
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sanshift/sanshift/internal/bundle"
)

const edgeSection = "sanshift_edges"

// program is what `sanshift build` learns from an executable.
type program struct {
	*code
	path     string
	deferred bool
	loops    bool
	// libraries are the shared ones that our compiler made, by the loader's name for each.
	libraries map[string]string
	// uncheckedLibraries are the others that are not the system's.
	uncheckedLibraries []bundle.Part
	// libraryEdges is the room that those need in the coverage map.
	libraryEdges int
	// folders hold the other libraries that are not the system's.
	folders []string
	// imports are the functions that the program and those libraries call by name.
	imports map[string]bool
}

func readProgram(path string) (*program, error) {
	path = behindLibtool(path)
	info, err := os.Stat(path)
	if err != nil {
		return nil, fmt.Errorf("%w: name a program built with CC=sanshift-cc", err)
	}
	file, err := elf.Open(path)
	if err != nil || info.IsDir() {
		return nil, fmt.Errorf("%s is not an ELF program: name the executable that sanshift-cc linked", path)
	}
	defer file.Close()
	if file.Type == elf.ET_REL || file.Section(edgeSection) != nil {
		return nil, fmt.Errorf("%s is an object, a library or a variant: name the program that sanshift-cc linked", path)
	}
	p := &program{path: absolute(path), libraries: map[string]string{}, imports: map[string]bool{}}
	if p.code, err = readCode(file); err != nil {
		return nil, fmt.Errorf("%s: %w: compile and link it again", path, err)
	}
	if len(p.modules) == 0 {
		return nil, fmt.Errorf("%s carries no bitcode: build it with CC=sanshift-cc CXX=sanshift-c++, or pass --binary", path)
	}
	p.deferred = file.Section(".sanshift.deferred") != nil
	p.loops = file.Section(".sanshift.loops") != nil
	if p.plan == nil {
		p.plan = planFromNeeds(file, filepath.Dir(p.path))
	}
	// A variant runs from memory, where $ORIGIN means nothing.
	for i, arg := range p.plan.Args {
		p.plan.Args[i] = withOrigin(arg, filepath.Dir(p.path))
	}
	p.noteImports(file)
	for _, library := range p.plan.Libraries {
		if err := p.addLibrary(library); err != nil {
			return nil, err
		}
	}
	return p, nil
}

// behindLibtool sees through the script that libtool leaves in place of a
// program that is not installed yet.
func behindLibtool(path string) string {
	inner := filepath.Join(filepath.Dir(path), ".libs", filepath.Base(path))
	if _, err := os.Stat(inner); err == nil {
		if text, err := os.ReadFile(path); err == nil && bytes.HasPrefix(text, []byte("#!")) {
			return inner
		}
	}
	return path
}

func withOrigin(text, origin string) string {
	return strings.NewReplacer("$ORIGIN", origin, "${ORIGIN}", origin).Replace(text)
}

func runPath(file *elf.File, origin string) []string {
	old, _ := file.DynString(elf.DT_RPATH)
	current, _ := file.DynString(elf.DT_RUNPATH)
	return filepath.SplitList(withOrigin(strings.Join(append(old, current...), ":"), origin))
}

// planFromNeeds serves a program that some other driver linked from our objects.
func planFromNeeds(file *elf.File, origin string) *linkPlan {
	plan := &linkPlan{Folders: append(runPath(file, origin), filepath.SplitList(os.Getenv("LD_LIBRARY_PATH"))...)}
	needed, _ := file.ImportedLibraries()
	for _, name := range needed {
		if path := findLibrary(":"+name, plan.Folders, false); path != "" && !isSystemFolder(path) {
			plan.Libraries = append(plan.Libraries, absolute(path))
		} else {
			plan.Args = append(plan.Args, "-l:"+name)
		}
	}
	return plan
}

func (p *program) noteImports(file *elf.File) {
	symbols, _ := file.ImportedSymbols()
	for _, symbol := range symbols {
		p.imports[symbol.Name] = true
	}
}

// addLibrary takes in a shared library, and those that it needs.
func (p *program) addLibrary(path string) error {
	file, err := elf.Open(path)
	if err != nil {
		return fmt.Errorf("%s was linked with %s, which is gone: put it back, or link again", p.path, path)
	}
	defer file.Close()
	name := filepath.Base(path)
	if names, _ := file.DynString(elf.DT_SONAME); len(names) > 0 {
		name = filepath.Base(names[0])
	}
	if folder := filepath.Dir(path); !slices.Contains(p.folders, folder) {
		p.folders = append(p.folders, folder)
	}
	if p.libraries[name] != "" || slices.ContainsFunc(p.uncheckedLibraries, func(l bundle.Part) bool { return l.Name == name }) {
		return nil
	}
	if edges := file.Section(edgeSection); edges != nil {
		p.libraries[name] = path
		p.libraryEdges += int(edges.Size) &^ (pageSize - 1)
	} else {
		p.uncheckedLibraries = append(p.uncheckedLibraries, bundle.Part{Name: name, Unchecked: countFunctions(file), Cause: bundle.ForeignLibrary})
	}
	p.noteImports(file)
	needed, _ := file.ImportedLibraries()
	folders := slices.Concat(runPath(file, filepath.Dir(path)), p.folders, p.plan.Folders)
	for _, name := range needed {
		if inner := findLibrary(":"+name, folders, false); inner != "" && !isSystemFolder(inner) {
			if err := p.addLibrary(inner); err != nil {
				return err
			}
		}
	}
	return nil
}
