package builder

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sanshift/sanshift/clangplug/internal/files"
	"github.com/sanshift/sanshift/clangplug/internal/link"
)

// ifLinked begins the name of each replacement in child/libc/libraries.def.
const ifLinked = "__sanshift_if_linked_"

// replacedLibrary is a library beside libc, some of whose functions the runtime replaces.
type replacedLibrary struct {
	name string
	// heldBack begins the names of those functions, if the runtime takes their place only in a link with this library.
	heldBack string
}

var replacedLibraries = []replacedLibrary{{"m", ""}, {"resolv", ""}, {"rt", ""}, {"crypt", "crypt"}, {"tirpc", "xdr"}}

// serveLibraries returns our objects for a link with some of replacedLibraries, after words that keep those loaded.
// With --as-needed, the linker would drop a library if the runtime defined all that the program uses of it.
// A variant gives the libraries that its program loads, and keeps no other.
func (b Builder) serveLibraries(ctx context.Context, ours []string, given link.CommandLine, loaded []string, scratch string) (words []string, err error) {
	var prefixes []string
	for _, l := range replacedLibraries {
		word := given.SharedLibrary(l.name)
		isLoaded := loaded == nil || slices.ContainsFunc(loaded, func(soname string) bool { return strings.HasPrefix(soname, "lib"+l.name+".so") })
		// A project's own library is recorded by its path, so that must not be a word of ours.
		if word == "" || !isLoaded || (!strings.HasPrefix(word, "-") && !files.IsSystemFolder(filepath.Dir(word))) {
			continue
		}
		words = append(words, "--push-state", "-Bdynamic", "--no-as-needed", word, "--pop-state")
		if l.heldBack != "" {
			prefixes = append(prefixes, ifLinked+l.heldBack)
		}
	}
	if prefixes == nil {
		return append(words, ours...), nil
	}
	for _, path := range ours {
		var edits []link.SymbolEdit
		for _, s := range files.SymbolsOf(path) {
			if slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(s.Name, prefix) }) {
				edits = append(edits, link.SymbolEdit{Name: s.Name, NewName: strings.TrimPrefix(s.Name, ifLinked)})
			}
		}
		if path, err = link.ApplyEdits(ctx, b.Toolchain, path, edits, scratch); err != nil {
			return nil, err
		}
		words = append(words, path)
	}
	return words, nil
}
