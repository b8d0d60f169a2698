package structure

import (
	"debug/elf"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sanshift/sanshift/internal/toolchain"
)

// Between them, these two sets of flags compile every call that one module makes to another.
var (
	nativeFlags   = []string{"-DLIBFUZZER", "-DINSPECTING", "-DALONE"}
	emulatedFlags = []string{"-DEMULATED", "-DGUIDED"}
)

func flagsFor(module string) [][]string {
	switch module {
	case "emulator/child", "child/guided":
		return [][]string{emulatedFlags}
	case "emulator/plugin":
		return [][]string{nativeFlags}
	default:
		return [][]string{nativeFlags, emulatedFlags}
	}
}

// linkage tells, for each symbol, the modules that define it and those that need it.
type linkage struct{ definers, users map[string][]string }

// compileModules compiles each folder alone. A weak definition does not count: it takes the place of
// libc's, and whoever calls that name means libc.
func compileModules(t *testing.T, files map[string]string) linkage {
	if testing.Short() {
		t.Skip("it needs clang")
	}
	llvm, err := toolchain.Find()
	if err != nil {
		t.Fatal(err)
	}
	root, units := t.TempDir(), map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if err := os.MkdirAll(filepath.Join(root, path.Dir(name)), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(filepath.Join(root, name), []byte(files[name]), 0o644); err != nil {
			t.Fatal(err)
		}
		if path.Ext(name) == ".c" {
			units[path.Dir(name)] += fmt.Sprintf("#include %q\n", name)
		}
	}
	l := linkage{map[string][]string{}, map[string][]string{}}
	for module, unit := range units {
		for _, flags := range flagsFor(module) {
			clang := exec.Command(llvm.Tool("clang"), slices.Concat(toolchain.CFlags, flags, strings.Fields("-O0 -I. -c -x c - -o module.o"))...)
			clang.Dir, clang.Stdin = root, strings.NewReader(unit)
			if text, err := clang.CombinedOutput(); err != nil {
				t.Fatalf("%s does not compile alone with %v: %v\n%s", module, flags, err, text)
			}
			for _, s := range symbolsOf(t, filepath.Join(root, "module.o")) {
				if s.Section == elf.SHN_UNDEF {
					l.users[s.Name] = append(l.users[s.Name], module)
				} else if elf.ST_BIND(s.Info) == elf.STB_GLOBAL {
					l.definers[s.Name] = append(l.definers[s.Name], module)
				}
			}
		}
	}
	return l
}

func symbolsOf(t *testing.T, object string) []elf.Symbol {
	file, err := elf.Open(object)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	symbols, err := file.Symbols()
	if err != nil {
		t.Fatal(err)
	}
	return symbols
}

var (
	commentOrDirective = regexp.MustCompile(`(?m)//.*|^#(.*\\\n)*.*`)
	symbolName         = regexp.MustCompile(`\w+ __asm__\("(\w+)"\)`)
	innermostBrackets  = regexp.MustCompile(`\{[^{}]*\}|\([^()]*\)|\[[^][]*\]`)
	declarator         = regexp.MustCompile(`(\w+)[;,]`)
)

// declaredIn lists the names of a header's functions and variables, among a few other words.
func declaredIn(header string) (names []string) {
	text := symbolName.ReplaceAllString(commentOrDirective.ReplaceAllString(header, ""), "$1")
	text = strings.ReplaceAll(text, "{", " {")
	for innermostBrackets.MatchString(text) {
		text = innermostBrackets.ReplaceAllString(text, ";")
	}
	for _, found := range declarator.FindAllStringSubmatch(text, -1) {
		names = append(names, found[1])
	}
	return names
}

// faultsOfCalls holds the modules to two rules. Each uses only what a lower one defines, or a hook of its own or of a
// lower one. And a header declares only what its module defines, unless it is one of hooks.
func faultsOfCalls(t *testing.T, files map[string]string) (faults []string) {
	l, hookOwners := compileModules(t, files), map[string]string{}
	for name, text := range files {
		if path.Ext(name) != ".h" {
			continue
		}
		for _, symbol := range declaredIn(text) {
			if path.Base(name) == "hooks.h" || name == "child/heap/store.h" {
				hookOwners[symbol] = path.Dir(name)
			} else if definers := l.definers[symbol]; definers != nil && !slices.Contains(definers, path.Dir(name)) {
				faults = append(faults, fmt.Sprintf("%s declares %s of %s", name, symbol, definers[0]))
			}
		}
	}
	for symbol, definers := range l.definers {
		for _, user := range l.users[symbol] {
			isBelow := func(module string) bool { return layerOf(t, cLayers, module) < layerOf(t, cLayers, user) }
			owner, isHook := hookOwners[symbol]
			mayUseHook := isHook && (owner == user || isBelow(owner))
			if !mayUseHook && !slices.ContainsFunc(definers, isBelow) {
				faults = append(faults, fmt.Sprintf("%s uses %s of %s, which is not below it", user, symbol, definers[0]))
			}
		}
	}
	slices.Sort(faults)
	return slices.Compact(faults)
}

func TestCallsPointDownOrThroughAHook(t *testing.T) {
	files := sources(t, ".c", ".h", ".def")
	// Each file of these is linked alone, into something that is no runtime.
	maps.DeleteFunc(files, func(name, _ string) bool {
		return strings.HasPrefix(name, "clangplug/") || strings.HasPrefix(name, "emulator/launcher/")
	})
	for _, fault := range faultsOfCalls(t, files) {
		t.Error(fault)
	}
}

func TestACallUpwardIsFound(t *testing.T) {
	got := faultsOfCalls(t, map[string]string{
		"child/base/base.c":    "void low(void) {}\nvoid hook(void); void early(void) { hook(); }",
		"child/heap/hooks.h":   "void hook(int high); // and not high(), hidden()",
		"child/heap/heap.h":    "void early(void); void middle(void);",
		"child/heap/heap.c":    "void low(void), hook(void), high(void); extern int hidden; int middle(void) { low(); hook(); high(); return hidden; }",
		"child/server/start.c": "int hidden; void hook(void) {} void high(void) {}",
	})
	want := []string{
		"child/base uses hook of child/server, which is not below it",
		"child/heap uses hidden of child/server, which is not below it",
		"child/heap uses high of child/server, which is not below it",
		"child/heap/heap.h declares early of child/base",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
