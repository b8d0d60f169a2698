package link

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/sanshift/sanshift/clangplug/internal/files"
)

// SharedLibrary returns the word that links libNAME as a shared library. It is empty if the line lacks that library, or
// takes it from an archive.
func (line CommandLine) SharedLibrary(name string) string {
	isFile := func(base string) bool { return base == "lib"+name+".so" || strings.HasPrefix(base, "lib"+name+".so.") }
	// The last of these is in force; the others are what --push-state has saved.
	static := []bool{false}
	for _, o := range line {
		word, last := o.args[0].Word, len(static)-1
		switch flag := "-" + strings.TrimLeft(word, "-"); {
		case o.name == "library" && o.value == name:
			if !static[last] && line.findsSharedFirst(name) {
				return "-l" + name
			}
		case o.name == "library" && strings.HasPrefix(o.value, ":") && isFile(o.value[1:]):
			return "-l" + o.value
		case !strings.HasPrefix(word, "-"):
			if isFile(filepath.Base(word)) {
				return word
			}
		case slices.Contains([]string{"-Bstatic", "-static", "-dn", "-non_shared"}, flag):
			static[last] = true
		case slices.Contains([]string{"-Bdynamic", "-dy", "-call_shared"}, flag):
			static[last] = false
		case flag == "-push-state":
			static = append(static, static[last])
		case flag == "-pop-state" && last > 0:
			static = static[:last]
		}
	}
	return ""
}

func (line CommandLine) findsSharedFirst(name string) bool {
	for _, folder := range line.Values("library-path") {
		switch path := filepath.Join(folder, "lib"+name); {
		case files.IsFile(path + ".so"):
			return true
		case files.IsFile(path + ".a"):
			return false
		}
	}
	return false
}
