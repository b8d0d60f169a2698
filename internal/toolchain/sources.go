// Package toolchain finds LLVM, and compiles the embedded C and C++ into the
// user's cache.
package toolchain

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"

	"github.com/sanshift/sanshift/internal/toolchain/scratch"
)

var registered = map[string]fs.FS{}

// Register adds a package's embedded sources, which include one another by
// their path in the repository. Call it from init.
func Register(folder string, sources fs.FS) { registered[folder] = sources }

// allSources gives the content of each file, by its path.
var allSources = sync.OnceValue(func() map[string][]byte {
	all := map[string][]byte{}
	for folder, sources := range registered {
		// Embedded files cannot fail to be read.
		_ = fs.WalkDir(sources, ".", func(path string, entry fs.DirEntry, _ error) error {
			if !entry.IsDir() {
				all[filepath.Join(folder, path)], _ = fs.ReadFile(sources, path)
			}
			return nil
		})
	}
	return all
})

// A path in quotes is taken for an include, so that one by way of a macro counts too.
var quotedPath = regexp.MustCompile(`(?m)^#(?:include|define \w+) "([\w/]+\.\w+)"`)

// reachable lists the files that the patterns match, and all that those include.
func reachable(all map[string][]byte, patterns []string) (paths []string) {
	for path := range all {
		if slices.ContainsFunc(patterns, func(pattern string) bool { ok, _ := filepath.Match(pattern, path); return ok }) {
			paths = append(paths, path)
		}
	}
	for i := 0; i < len(paths); i++ {
		for _, match := range quotedPath.FindAllSubmatch(all[paths[i]], -1) {
			if path := string(match[1]); all[path] != nil && !slices.Contains(paths, path) {
				paths = append(paths, path)
			}
		}
	}
	slices.Sort(paths)
	return paths
}

// CachedFile is a file made from embedded sources.
type CachedFile struct {
	Name string
	// Sources are glob patterns for what is compiled.
	Sources []string
	// Recipe is whatever else decides the result, such as flags.
	Recipe []string
	// Make writes out from the sources and what they include, which are laid out below root.
	// Nothing else is there, so the cache's key cannot lack a file that the result depends on.
	Make func(root, out string) error
}

// Build returns the path of the artifact in the cache, making it if need be.
func (t *Toolchain) Build(a CachedFile) (string, error) {
	all := allSources()
	paths := reachable(all, a.Sources)
	key := sha256.New()
	_, _ = fmt.Fprintf(key, "%q %q %q", t.version, a.Recipe, a.Sources)
	for _, path := range paths {
		_, _ = fmt.Fprintf(key, "%s %d %s", path, len(all[path]), all[path])
	}
	return t.Cached(fmt.Sprintf("parts/%x-%s", key.Sum(nil)[:10], a.Name), func(out string) error {
		root, remove, err := scratch.New("")
		if err != nil {
			return err
		}
		defer func() { _ = remove() }() // the next build sweeps up what stays
		for _, path := range paths {
			copied := filepath.Join(root, path)
			if err := errors.Join(os.MkdirAll(filepath.Dir(copied), 0o755), os.WriteFile(copied, all[path], 0o644)); err != nil {
				return err
			}
		}
		return a.Make(root, out)
	})
}
