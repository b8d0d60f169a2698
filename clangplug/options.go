package clangplug

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
)

// option is a stretch of a linker's command line. Only those options have a name
// that sanshift has to act on. All others pass through, word by word.
type option struct {
	name, value string
	steps       []step
}

type options []option

var (
	valuedOptions = strings.Fields(`output library library-path rpath-link format sysroot wrap
		Map dependency-file why-extract out-implib version-script exclude-libs retain-symbols-file`)
	plainOptions = strings.Fields(`shared relocatable pie static no-dynamic-linker export-dynamic gc-sections
		strip-all strip-debug discard-all fatal-warnings trace verbose print-map`)
	longOptions = map[string]string{
		"o": "output", "l": "library", "L": "library-path", "b": "format", "Bshareable": "shared", "r": "relocatable", "i": "relocatable",
		"Ur": "relocatable", "pic-executable": "pie", "E": "export-dynamic", "s": "strip-all", "S": "strip-debug", "x": "discard-all",
		"t": "trace", "M": "print-map",
	}
)

func parseOptions(steps []step) (parsed options) {
	for i := 0; i < len(steps); i++ {
		o, word := option{steps: steps[i : i+1]}, steps[i].Word
		name, value, joined := strings.Cut(strings.TrimLeft(word, "-"), "=")
		name = cmp.Or(longOptions[name], name)
		switch {
		case !strings.HasPrefix(word, "-"):
		case len(word) > 2 && strings.IndexByte("lLo", word[1]) >= 0:
			o.name, o.value = longOptions[word[1:2]], word[2:]
		case slices.Contains(plainOptions, name):
			o.name = name
		case slices.Contains(valuedOptions, name) && joined:
			o.name, o.value = name, value
		case slices.Contains(valuedOptions, name) && i+1 < len(steps):
			i++
			o = option{name, steps[i].Word, steps[i-1 : i+1]}
		}
		parsed = append(parsed, o)
	}
	return parsed
}

func (all options) has(names ...string) bool {
	return slices.ContainsFunc(all, func(o option) bool { return slices.Contains(names, o.name) })
}

func (all options) values(name string) (values []string) {
	for _, o := range all {
		if o.name == name {
			values = append(values, o.value)
		}
	}
	return values
}

// last gives the value that counts.
func (all options) last(name, otherwise string) string {
	values := append([]string{otherwise}, all.values(name)...)
	return values[len(values)-1]
}

func (all options) without(names ...string) options {
	return slices.DeleteFunc(slices.Clone(all), func(o option) bool { return slices.Contains(names, o.name) })
}

// words is the command line of options that hold no objects.
func (all options) words() (words []string) {
	for _, o := range all {
		for _, s := range o.steps {
			words = append(words, s.Word)
		}
	}
	return words
}

// dataFiles are the words that stand where the inputs' format is "binary".
func (all options) dataFiles() (paths []string) {
	format := ""
	for _, o := range all {
		if o.name == "format" {
			format = o.value
		} else if format == "binary" && o.name == "" {
			paths = append(paths, filepath.Clean(o.steps[0].Word))
		}
	}
	return paths
}

// forAnotherLink leaves out what would write over the first link's files, or fail for a warning of ours.
func (all options) forAnotherLink() options {
	return all.without("output", "Map", "dependency-file", "why-extract", "out-implib", "fatal-warnings")
}

// withSymbols leaves out what would strip the names and lines that reports need.
func (all options) withSymbols() options {
	return all.without("strip-all", "strip-debug", "discard-all", "retain-symbols-file")
}

// hidesSymbols reports whether the link would keep the runtime's functions from the shared libraries.
func (all options) hidesSymbols() bool { return all.has("version-script", "exclude-libs") }

// sharedRuntimes gives the library to link for each that a variant needs in its shared
// form, because the runtime stands in front of its functions.
var sharedRuntimes = map[string]string{
	"c": "c", "m": "m", "pthread": "pthread", "dl": "dl", "rt": "rt", "util": "util", "resolv": "resolv",
	"stdc++": "stdc++", "atomic": "atomic", "gcc_eh": "gcc_s",
}

// forVariant gives a program's link the form that every variant has: at a fixed
// address, with its symbols, and with the shared C and C++ libraries. If the link
// hides symbols, it now exports none unasked.
func (all options) forVariant(origin string) (changed options) {
	if all.hidesSymbols() {
		all = all.without("version-script", "exclude-libs", "export-dynamic")
	}
	for _, o := range all.withSymbols().without("pie", "no-dynamic-linker") {
		word := o.steps[0].Word
		switch shared := sharedRuntimes[o.systemLibrary()]; {
		case o.name == "static":
			o = option{steps: wordSteps("-Bstatic")}
		case shared != "":
			o = option{steps: wordSteps("--push-state", "-Bdynamic", "-l"+shared, "--pop-state")}
		case o.name == "" && isSanitizerRuntime(word):
			continue
		case o.name == "" && strings.Contains(word, "ORIGIN"):
			// A variant runs from memory, where $ORIGIN means nothing.
			o.steps = wordSteps(withOrigin(word, origin))
		}
		changed = append(changed, o)
	}
	return changed
}

// systemLibrary gives the X of -lX, of -l:libX.a, and of a libX.a in a system folder.
func (o option) systemLibrary() string {
	file, exact := strings.CutPrefix(o.value, ":")
	switch word := o.steps[0].Word; {
	case o.name == "library" && !exact:
		return o.value
	case o.name == "" && filepath.IsAbs(word) && isSystemFolder(word):
		file = filepath.Base(word)
	case o.name != "library":
		return ""
	}
	return strings.TrimSuffix(strings.TrimPrefix(file, "lib"), ".a")
}

// usesCXX reports whether a C++ library is linked.
func (all options) usesCXX() bool {
	return slices.ContainsFunc(all, func(o option) bool { return strings.Contains(o.systemLibrary(), "c++") })
}

// isSanitizerRuntime knows the files of ASan's that clang may put on a link line.
func isSanitizerRuntime(path string) bool {
	return strings.HasPrefix(filepath.Base(path), "libclang_rt.asan")
}

// withLibrariesByName drops the folders of these libraries, which have no sonames. The loader
// then looks for each by its name, and finds a bundle's copy. A -l could lead to the system's.
func (all options) withLibrariesByName(libraries []string) options {
	all = slices.Clone(all)
	for i, o := range all {
		word := o.steps[0].Word
		if o.name == "" && slices.ContainsFunc(libraries, func(path string) bool { return filepath.Clean(path) == filepath.Clean(word) }) {
			all[i].steps = wordSteps(filepath.Base(word))
		}
	}
	return all
}

// beforeLibc adds words after the user's inputs, where they can still draw on libc.
func beforeLibc(line []string, words ...string) []string {
	at := len(line)
	for i, word := range line {
		if word == "-lc" {
			at = i
		}
	}
	return slices.Insert(slices.Clone(line), at, words...)
}
