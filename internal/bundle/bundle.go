// Package bundle reads and writes the bundle: the parent's executable, followed
// by a zip archive of a manifest, the variants and their shared libraries.
package bundle

import (
	"archive/zip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// Version is the format that this release writes.
const Version = 1

// A bundle is marked in the padding of its ELF header, where truncation cannot
// make it pass for the sanshift command.
const (
	mark       = "BUNDLE"
	markOffset = 9
)

// The variants that are not named after a store.
const (
	Plain     = "plain"   // checks nothing; for the gate
	Counter   = "counter" // the shadow, counting its use; for the profiler
	Undefined = "undefined"
	Memory    = "memory"
)

// Manifest describes a bundle's content.
type Manifest struct {
	Version  int      `json:"version"`
	Program  string   `json:"program"`
	Variants []string `json:"variants"`
	// Edges is the program's own share of a coverage map of MapSize bytes.
	Edges   int `json:"edges"`
	MapSize int `json:"map_size"`
	// Libraries are those built with our compiler, by the names that the loader asks for.
	Libraries []string `json:"libraries,omitempty"`
	// LibraryPath lists the folders in which the other libraries were found.
	LibraryPath []string `json:"library_path,omitempty"`
	Deferred    bool     `json:"deferred,omitempty"`
	Loops       bool     `json:"loops,omitempty"`
	SetsLocale  bool     `json:"sets_locale,omitempty"`
	// ASanOptions is what the program's __asan_default_options returns.
	ASanOptions string `json:"asan_options,omitempty"`
	// Source is the file that the bundle was built from.
	Source Source `json:"source"`
}

// Source identifies a program, so that a stale bundle can be told.
type Source struct {
	Path     string `json:"path"`
	Modified int64  `json:"modified"`
}

// Has reports whether the bundle holds the variant.
func (m *Manifest) Has(variant string) bool { return slices.Contains(m.Variants, variant) }

// Stale reports whether the program has been built again since the bundle was.
func (m *Manifest) Stale() bool {
	info, err := os.Stat(m.Source.Path)
	return err == nil && info.ModTime().UnixNano() > m.Source.Modified
}

// Bundle is an open bundle. It keeps its file, so replacing that does no harm.
type Bundle struct {
	Manifest
	name    string
	file    *os.File
	archive *zip.Reader
}

// ErrNotBundle is the cause when a file has no bundle's mark.
var ErrNotBundle = errors.New("is not a bundle: make one with `sanshift build`")

// Open opens the bundle at a path. Errors call it by the name.
func Open(path, name string) (*Bundle, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("%w: name a bundle that `sanshift build` wrote", err)
	}
	b := &Bundle{name: name, file: file}
	if err := b.read(); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return b, nil
}

func (b *Bundle) read() error {
	found := make([]byte, len(mark))
	if _, err := b.file.ReadAt(found, markOffset); err != nil || string(found) != mark {
		return fmt.Errorf("%s %w", b.name, ErrNotBundle)
	}
	info, err := b.file.Stat()
	if err != nil {
		return err
	}
	if b.archive, err = zip.NewReader(b.file, info.Size()); err != nil {
		return b.damaged(err)
	}
	b.archive.RegisterDecompressor(method, decompress)
	manifest, err := b.archive.Open("manifest.json")
	if err != nil {
		return b.damaged(err)
	}
	defer manifest.Close()
	if err := json.NewDecoder(io.LimitReader(manifest, 1<<20)).Decode(&b.Manifest); err != nil {
		return b.damaged(err)
	}
	if b.Version != Version {
		return fmt.Errorf("%s has format version %d, and this sanshift reads version %d: update sanshift", b.name, b.Version, Version)
	}
	if b.Edges <= 0 || b.MapSize < b.Edges || b.MapSize > MaxMapSize || slices.ContainsFunc(b.Libraries, notFileName) {
		return b.damaged(errors.New("bad manifest"))
	}
	return nil
}

// MaxMapSize is the largest coverage map that AFL's protocol can announce.
const MaxMapSize = 1 << 23

func notFileName(name string) bool { return !filepath.IsLocal(name) || filepath.Base(name) != name }

func (b *Bundle) damaged(cause error) error {
	return fmt.Errorf("%s is truncated or damaged (%w): copy it again, or run `sanshift build` again", b.name, cause)
}

// Close releases the file.
func (b *Bundle) Close() error { return b.file.Close() }

// CopyVariant writes out a variant, which is an ordinary ELF file.
func (b *Bundle) CopyVariant(to io.Writer, variant string) error {
	if !b.Has(variant) {
		return fmt.Errorf("%s has no %s variant: build it again without --stores", b.name, variant)
	}
	return b.copy(to, "variants/"+variant)
}

func (b *Bundle) copy(to io.Writer, entry string) error {
	from, err := b.archive.Open(entry)
	if err != nil {
		return b.damaged(err)
	}
	defer from.Close()
	_, err = io.Copy(to, from)
	if _, writing := errors.AsType[*fs.PathError](err); err != nil && !writing {
		return b.damaged(err)
	}
	return err
}
