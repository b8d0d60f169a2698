// Package toolchain finds LLVM, and compiles the embedded C and C++ into the
// user's cache.
package toolchain

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
)

var registered = map[string]fs.FS{}

// Register adds a package's embedded sources, which include one another by
// their path in the repository. Call it from init.
func Register(folder string, sources fs.FS) { registered[folder] = sources }

// eachSource visits the files of the folders in a fixed order.
func eachSource(folders []string, visit func(path string, content []byte) error) error {
	for _, folder := range folders {
		err := fs.WalkDir(registered[folder], ".", func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			content, err := fs.ReadFile(registered[folder], path)
			if err != nil {
				return err
			}
			return visit(filepath.Join(folder, path), content)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Artifact is a file made from embedded sources.
type Artifact struct {
	Name string
	// Inputs are glob patterns for the sources that it depends on. None means all.
	Inputs []string
	// Recipe is whatever else decides the result, such as flags.
	Recipe []string
	// Make writes out from the sources, which are laid out below root.
	Make func(root, out string) error
}

// Build returns the path of the artifact in the cache, making it if need be.
func (t *Toolchain) Build(a Artifact) (string, error) {
	folders := slices.Sorted(maps.Keys(registered))
	key := sha256.New()
	_, _ = fmt.Fprintf(key, "%q %q", t.version, a.Recipe)
	err := eachSource(folders, func(path string, content []byte) error {
		matches := func(pattern string) bool { ok, _ := filepath.Match(pattern, path); return ok }
		if a.Inputs == nil || slices.ContainsFunc(a.Inputs, matches) {
			_, _ = fmt.Fprintf(key, "%s %d %s", path, len(content), content)
		}
		return nil
	})
	if err != nil {
		return "", err
	}
	return t.Cached(fmt.Sprintf("parts/%x-%s", key.Sum(nil)[:10], a.Name), func(out string) error {
		root, err := os.MkdirTemp("", "sanshift-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(root)
		err = eachSource(folders, func(path string, content []byte) error {
			path = filepath.Join(root, path)
			if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
				return err
			}
			return os.WriteFile(path, content, 0o644)
		})
		if err != nil {
			return err
		}
		return a.Make(root, out)
	})
}
