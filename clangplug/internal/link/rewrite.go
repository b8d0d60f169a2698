package link

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/sanshift/sanshift/clangplug/internal/files"
)

// withoutOutputs drops the options that would overwrite the first link's files, and --fatal-warnings, because our
// additions may cause warnings.
func (line CommandLine) withoutOutputs() CommandLine {
	return line.without("output", "Map", "dependency-file", "why-extract", "out-implib", "fatal-warnings")
}

// WithSymbols leaves out what would strip the names and lines that reports need.
func (line CommandLine) WithSymbols() CommandLine {
	return line.without("strip-all", "strip-debug", "discard-all", "retain-symbols-file")
}

// HidesSymbols reports whether the link would keep the runtime's functions from the shared libraries.
func (line CommandLine) HidesSymbols() bool { return line.Has("version-script", "exclude-libs") }

// sharedRuntimes maps each library that a variant must link dynamically to its shared form. Our runtime intercepts
// functions of these, which works only across a shared library's border.
var sharedRuntimes = map[string]string{
	"c": "c", "m": "m", "pthread": "pthread", "dl": "dl", "rt": "rt", "util": "util", "resolv": "resolv",
	"stdc++": "stdc++", "atomic": "atomic", "gcc_eh": "gcc_s",
}

// ForVariant changes a program's link into a variant's: no PIE, no stripping, and shared C and C++ libraries. The
// origin is the program's folder. If the link [CommandLine.HidesSymbols], the result exports nothing, and the caller
// must list the exports.
func (line CommandLine) ForVariant(origin string) (changed CommandLine) {
	if line.HidesSymbols() {
		line = line.without("version-script", "exclude-libs", "export-dynamic")
	}
	for _, o := range line.WithSymbols().without("pie", "no-dynamic-linker") {
		word := o.args[0].Word
		switch shared := sharedRuntimes[o.systemLibrary()]; {
		case o.name == "static":
			o = option{args: WordArgs("-Bstatic")}
		case shared != "":
			o = option{args: WordArgs("--push-state", "-Bdynamic", "-l"+shared, "--pop-state")}
		case o.name == "" && isSanitizerRuntime(word):
			continue
		case o.name == "" && strings.Contains(word, "ORIGIN"):
			// A variant runs from memory, where $ORIGIN means nothing.
			o.args = WordArgs(withOrigin(word, origin))
		}
		changed = append(changed, o)
	}
	return changed
}

// systemLibrary gives the X of -lX, of -l:libX.a, and of a libX.a in a system folder.
func (o option) systemLibrary() string {
	file, exact := strings.CutPrefix(o.value, ":")
	switch word := o.args[0].Word; {
	case o.name == "library" && !exact:
		return o.value
	case o.name == "" && filepath.IsAbs(word) && files.IsSystemFolder(word):
		file = filepath.Base(word)
	case o.name != "library":
		return ""
	}
	return strings.TrimSuffix(strings.TrimPrefix(file, "lib"), ".a")
}

// UsesCXX reports whether libstdc++ or libc++ is linked.
func (line CommandLine) UsesCXX() bool {
	return slices.ContainsFunc(line, func(o option) bool { return strings.Contains(o.systemLibrary(), "c++") })
}

// isSanitizerRuntime recognises the parts of ASan's runtime that clang may put on a link line.
func isSanitizerRuntime(path string) bool {
	return strings.HasPrefix(filepath.Base(path), "libclang_rt.asan")
}

// WithLibrariesByName replaces the paths of these libraries by their base names. The linker writes the path of a
// library without a soname into the output, and the loader would then never find the bundle's copy. A -l would not
// do, since it could lead to a system library of that name.
func (line CommandLine) WithLibrariesByName(libraries []string) CommandLine {
	line = slices.Clone(line)
	for i, o := range line {
		word := o.args[0].Word
		if o.name == "" && slices.ContainsFunc(libraries, func(path string) bool { return filepath.Clean(path) == filepath.Clean(word) }) {
			line[i].args = WordArgs(filepath.Base(word))
		}
	}
	return line
}
