package clangplug

import (
	"bytes"
	"debug/elf"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// linkLine is the command line that clang gives its linker.
type linkLine struct {
	items  []linkItem
	output string
	// folders are where libraries are looked for.
	folders             []string
	shared, relocatable bool
}

// linkItem is an option or an input.
type linkItem struct {
	words       []string
	name, value string // of an option, without dashes
	path        string // of an input, also one that -l found
	whole       bool   // under --whole-archive
	input       inputKind
	foreign     []namedFile // the objects in it that carry no bitcode
}

type inputKind int

const (
	notInput     inputKind = iota
	systemInput            // start-up files, the toolchain's libraries: every link adds its own
	carriedInput           // an object or archive, whose content the program carries
	namedInput             // a shared library, or the like, which stays where it is
)

var linkerTakesValue = strings.Fields(`o output m L l T script u undefined e entry h soname rpath rpath-link R z I y b F f
	format dynamic-linker Map version-script dynamic-list defsym wrap plugin plugin-opt export-dynamic-symbol
	retain-symbols-file exclude-libs dependency-file init fini mllvm`)

var systemInputs = []string{
	"*crt1.o", "crt[in].o", "crtbegin*.o", "crtend*.o", "libgcc.a", "libgcc_eh.a", "libgcc_s.so*", "libc.a", "libc.so", "libclang_rt.asan*",
}

// These come in a shared form, which a static program's variants need too.
var systemLibraries = strings.Fields("m pthread dl rt util resolv stdc++ atomic")

func parseLinkLine(args []string) (*linkLine, error) {
	args, err := expandResponseFiles(args, 0)
	if err != nil {
		return nil, err
	}
	line := &linkLine{output: "a.out"}
	for i := 0; i < len(args); i++ {
		item := linkItem{words: args[i : i+1], path: args[i]}
		if arg := args[i]; strings.HasPrefix(arg, "-") {
			item.path = ""
			item.name, item.value, _ = strings.Cut(strings.TrimLeft(arg, "-"), "=")
			if slices.Contains(linkerTakesValue, strings.TrimLeft(arg, "-")) && i+1 < len(args) {
				i++
				item.words, item.value = args[i-1:i+1], args[i]
			} else if len(arg) > 2 && strings.IndexByte("lLz", arg[1]) >= 0 {
				item.name, item.value = arg[1:2], arg[2:]
			}
		}
		switch item.name {
		case "o", "output":
			line.output = item.value
		case "L", "library-path":
			line.folders = append(line.folders, item.value)
		case "shared", "Bshareable":
			line.shared = true
		case "r", "relocatable":
			line.relocatable = true
		}
		line.items = append(line.items, item)
	}
	return line, line.readInputs()
}

func (l *linkLine) readInputs() error {
	static, whole := false, false
	read := map[string]bool{}
	for i := range l.items {
		item := &l.items[i]
		switch item.name {
		case "static", "Bstatic", "Bdynamic":
			static = item.name != "Bdynamic"
		case "whole-archive", "no-whole-archive":
			whole = item.name == "whole-archive"
		case "l":
			if !slices.Contains(systemLibraries, item.value) {
				item.path = findLibrary(item.value, l.folders, static)
			}
		}
		if item.path == "" {
			continue
		}
		item.whole = whole
		if err := item.read(); err != nil {
			return fmt.Errorf("%s: %w: build it again", item.path, err)
		}
		if read[item.path] {
			item.foreign = nil
		}
		read[item.path] = true
	}
	return nil
}

// findLibrary resolves -l as the linker does. It gives "" if there is no such file.
func findLibrary(name string, folders []string, static bool) string {
	files := []string{"lib" + name + ".so", "lib" + name + ".a"}
	if exact, ok := strings.CutPrefix(name, ":"); ok {
		files = []string{exact}
	} else if static {
		files = files[1:]
	}
	for _, folder := range folders {
		for _, file := range files {
			if _, err := os.Stat(filepath.Join(folder, file)); err == nil {
				return filepath.Join(folder, file)
			}
		}
	}
	return ""
}

var systemFolder = regexp.MustCompile(`^(/usr)?/lib(32|64|x32)?/`)

// isSystemFolder reports whether a file lies in one of the system's folders of libraries.
func isSystemFolder(path string) bool { return systemFolder.MatchString(absolute(path)) }

func (item *linkItem) read() error {
	item.input = namedInput
	matches := func(pattern string) bool { ok, _ := filepath.Match(pattern, filepath.Base(item.path)); return ok }
	if isSystemFolder(item.path) && slices.ContainsFunc(systemInputs, matches) {
		item.input = systemInput
		return nil
	}
	file, err := os.Open(item.path)
	if err != nil {
		return nil //nolint:nilerr // the linker will say so
	}
	defer file.Close()
	magic := make([]byte, len(archiveMagic))
	_, _ = file.ReadAt(magic, 0)
	isArchive := string(magic) == archiveMagic || string(magic) == thinArchiveMagic
	if object, err := elf.NewFile(file); !isArchive && (err != nil || object.Type != elf.ET_REL) {
		return nil //nolint:nilerr // a shared library or a linker script
	}
	content, err := io.ReadAll(file)
	objects := []namedFile{{item.path, content}}
	if err == nil && isArchive {
		objects, err = archiveMembers(content, filepath.Dir(item.path))
	}
	if err != nil {
		return err
	}
	item.whole = item.whole || !isArchive
	ours := false
	for _, file := range objects {
		if isArchive {
			file.name = memberName(item.path, file.name)
		}
		object, err := elf.NewFile(bytes.NewReader(file.content))
		if err == nil && object.Section(recordSection) != nil {
			ours = true
		} else if err == nil {
			item.foreign = append(item.foreign, file)
		}
	}
	if isArchive && !ours && isSystemFolder(item.path) {
		item.foreign = nil
	} else {
		item.input = carriedInput
	}
	return nil
}

// foreignRecords keeps the objects that variants cannot be made from bitcode for.
func (l *linkLine) foreignRecords() (records []record) {
	for _, item := range l.items {
		for _, object := range item.foreign {
			records = append(records, record{nameRecord, []byte(object.name)})
			if item.whole {
				records = append(records, record{objectRecord, object.content})
			} else {
				records = append(records, record{memberRecord, object.content})
			}
		}
	}
	return records
}

// linkPlan is what a program's variants are linked with, besides its objects.
type linkPlan struct {
	Args []string `json:"args"`
	// Libraries are the shared libraries, and Folders where those may find theirs.
	Libraries []string `json:"libraries"`
	Folders   []string `json:"folders"`
	// Files are the scripts and lists that options name, by option.
	Files map[string]string `json:"files"`
}

// plan keeps the options that decide what the program does. Those about its
// form, such as -pie, -static and its version script, are the variants' own affair.
func (l *linkLine) plan() linkPlan {
	plan := linkPlan{Files: map[string]string{}}
	for _, folder := range l.folders {
		plan.Folders = append(plan.Folders, absolute(folder))
	}
	for _, item := range l.items {
		switch {
		case item.input == namedInput && isSharedLibrary(item.path) && !isSystemFolder(item.path):
			plan.Libraries = append(plan.Libraries, absolute(item.path))
		case item.input == namedInput && item.whole:
			plan.Args = append(plan.Args, "--whole-archive", absolute(item.path), "--no-whole-archive")
		case item.input == namedInput:
			plan.Args = append(plan.Args, absolute(item.path))
		case item.input != notInput:
		case item.name == "rpath-link":
			plan.Folders = append(plan.Folders, absolute(item.value))
		case item.name == "rpath" || item.name == "R":
			plan.Args = append(plan.Args, "-rpath="+item.value)
		case item.name == "T" || item.name == "script" || item.name == "dynamic-list" || (item.name == "version-script" && l.shared):
			if text, err := os.ReadFile(item.value); err == nil {
				plan.Files[strings.Replace(item.name, "T", "script", 1)] += string(text) + "\n"
			}
		case slices.Contains(keptLinkerOptions, item.name), item.name == "z" && (item.value == "muldefs" || item.value == "execstack"):
			plan.Args = append(plan.Args, item.words...)
		}
	}
	return plan
}

// linkArgs are the linker's, for any variant. Files go into the folder.
func (p *linkPlan) linkArgs(folder string) (args []string, err error) {
	for _, path := range p.Libraries {
		// Found by name, so that the loader looks for it by name too.
		args = append(args, "-L"+filepath.Dir(path), "-l:"+filepath.Base(path))
	}
	for _, path := range p.Folders {
		args = append(args, "-L"+path)
	}
	for option, text := range p.Files {
		path, err := writeTemp(folder, option, []byte(text))
		if err != nil {
			return nil, err
		}
		args = append(args, "--"+option+"="+path)
	}
	return append(args, p.Args...), nil
}

var keptLinkerOptions = strings.Fields(`l u undefined wrap defsym E export-dynamic export-dynamic-symbol gc-sections
	as-needed no-as-needed allow-multiple-definition unresolved-symbols warn-unresolved-symbols`)

func absolute(path string) string {
	if full, err := filepath.Abs(path); err == nil {
		return full
	}
	return path
}

func isSharedLibrary(path string) bool {
	file, err := elf.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	return file.Type == elf.ET_DYN
}
