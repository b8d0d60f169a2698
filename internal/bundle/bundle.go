// Package bundle reads and writes the bundle: the parent's executable, followed
// by a zip archive of a manifest, the variants and their shared libraries.
package bundle

import (
	"archive/zip"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/sanshift/sanshift/internal/bundle/variants"
)

// Version is the format that this release writes.
const Version = 1

// A bundle is marked in the padding of its ELF header, where truncation cannot
// make it pass for the sanshift command.
const (
	mark       = "BUNDLE"
	markOffset = 9
)

// Bundle is an open bundle. It keeps its file, so replacing that does no harm.
type Bundle struct {
	Manifest
	name    string
	file    *os.File
	archive *zip.Reader
	// locks are those in the cache. A view shares them with its bundle.
	locks *[]io.Closer
}

// ErrNotBundle is the cause when a file has no bundle's mark.
var ErrNotBundle = errors.New("is not a bundle: make one with `sanshift build`")

// ErrOutdated is the cause when a bundle's manifest IsOutdated.
var ErrOutdated = errors.New("was built by another release of sanshift")

// Open opens the bundle at a path. Errors call it by the name.
func Open(path, name string) (*Bundle, error) {
	b, err := openAnyRevision(path, name)
	if err == nil && b.IsOutdated() {
		return nil, errors.Join(fmt.Errorf("%s %w: %s", name, ErrOutdated, b.Rebuild()), b.Close())
	}
	return b, err
}

// ReadManifest reads that of any bundle, even an outdated one.
func ReadManifest(path string) (*Manifest, error) {
	b, err := openAnyRevision(path, path)
	if err != nil {
		return nil, err
	}
	return &b.Manifest, b.Close()
}

func openAnyRevision(path, name string) (*Bundle, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("%w: name a bundle that `sanshift build` wrote", err)
	}
	b := &Bundle{name: name, file: file, locks: new([]io.Closer)}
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
	b.Identity.Name, b.Identity.IsHarness = b.Program, b.Harness
	if !b.valid() {
		return b.damaged(errors.New("bad manifest"))
	}
	return nil
}

func (b *Bundle) damaged(cause error) error {
	return fmt.Errorf("%s is truncated or damaged (%w): copy it again, or run `sanshift build` again", b.name, cause)
}

// Close releases the file.
func (b *Bundle) Close() error {
	for _, lock := range *b.locks {
		_ = lock.Close() // it was only read
	}
	return b.file.Close()
}

// CopyVariant writes out a variant, which is an ordinary ELF file.
func (b *Bundle) CopyVariant(to io.Writer, variant string) error {
	// The inspecting view does not list the plugin.
	if err := b.Require(variant); err != nil && variant != Plugin {
		return err
	}
	return b.copy(to, "variants/"+variant)
}

// Require fails unless the bundle holds the variant.
func (b *Bundle) Require(variant string) error {
	switch {
	case b.Has(variant):
		return nil
	case slices.Contains(b.Pending, variant):
		return fmt.Errorf("%s has no %s variant yet: let `sanshift fuzz` finish it, or run `sanshift build %s -o %[1]s`", b.name, variant, b.Source.Path)
	case b.Guest.Static != nil:
		return fmt.Errorf("%s has no %s variant, being of a static program without source: use %s, and do not look for leaks", b.name, variant, variants.Default.Name)
	case b.Emulated():
		return fmt.Errorf("%s has no %s variant, being of a program without source: use %s", b.name, variant, variants.Default.Name)
	case slices.Contains(variants.Names(variants.Oracles()), variant):
		return fmt.Errorf("%s has no %s variant: compile the program with SANSHIFT_ORACLES=%[2]s, and build it again", b.name, variant)
	default:
		stores := slices.DeleteFunc(b.Stores(), func(name string) bool { return !b.Has(name) })
		return fmt.Errorf("%s has no %s variant: build it again without --stores, or choose from %s", b.name, variant, strings.Join(stores, ", "))
	}
}

// CopyLibrary writes out a shared library, as it serves the variant.
func (b *Bundle) CopyLibrary(to io.Writer, name, variant string) error {
	if variant == variants.Inspector.Name && b.Inspection.Offsets[name] != 0 {
		name = InspectedLibraries + "/" + name
	} else if slices.Contains(b.OracleLibraries[variant], name) {
		name = variant + "/" + name
	}
	return b.copy(to, "libraries/"+name)
}

// Inspecting is a view of the bundle with the inspecting variant alone, and that variant's map.
func (b *Bundle) Inspecting() (*Bundle, error) {
	if b.Inspection == nil { // it comes with the variant
		return nil, cmp.Or(b.Require(variants.Inspector.Name), b.damaged(errors.New("bad manifest")))
	}
	view := *b
	view.Variants, view.Edges, view.MapSize = []string{variants.Inspector.Name}, b.Inspection.MapSize, b.Inspection.MapSize
	return &view, nil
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
