package link

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
)

// option is one option of a linker with its value, or one input. Only the options that sanshift acts on get a name.
// All others are kept as single words without one, and so pass through unchanged.
type option struct {
	name, value string
	args        []Arg
}

// CommandLine is a linker's parsed arguments. Its methods take options by their long names, without dashes.
type CommandLine []option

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

// ParseCommandLine groups the arguments into options. It loses none.
func ParseCommandLine(args []Arg) (parsed CommandLine) {
	for i := 0; i < len(args); i++ {
		o, word := option{args: args[i : i+1]}, args[i].Word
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
		case slices.Contains(valuedOptions, name) && i+1 < len(args):
			i++
			o = option{name, args[i].Word, args[i-1 : i+1]}
		}
		parsed = append(parsed, o)
	}
	return parsed
}

// Has reports whether any of the options is given.
func (line CommandLine) Has(names ...string) bool {
	return slices.ContainsFunc(line, func(o option) bool { return slices.Contains(names, o.name) })
}

// Values lists the values of an option, in order.
func (line CommandLine) Values(name string) (values []string) {
	for _, o := range line {
		if o.name == name {
			values = append(values, o.value)
		}
	}
	return values
}

// Last is the value of an option's last occurrence, which is the one that the linker uses.
func (line CommandLine) Last(name, otherwise string) string {
	values := append([]string{otherwise}, line.Values(name)...)
	return values[len(values)-1]
}

func (line CommandLine) without(names ...string) CommandLine {
	return slices.DeleteFunc(slices.Clone(line), func(o option) bool { return slices.Contains(names, o.name) })
}

// words undoes ParseCommandLine, for a line that holds only words.
func (line CommandLine) words() (words []string) {
	for _, o := range line {
		for _, arg := range o.args {
			words = append(words, arg.Word)
		}
	}
	return words
}

// dataFiles are the inputs that follow `--format binary`.
func (line CommandLine) dataFiles() (paths []string) {
	format := ""
	for _, o := range line {
		if o.name == "format" {
			format = o.value
		} else if format == "binary" && o.name == "" {
			paths = append(paths, filepath.Clean(o.args[0].Word))
		}
	}
	return paths
}
