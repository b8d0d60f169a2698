// Package emulator makes bundles of programs that come without source.
//
// Such a program runs under stock QEMU. A plugin records its coverage and checks
// its loads and stores, and a preloaded library gives it the same allocator, libc
// checks and fork server as a compiled variant has. Only heap errors are found.
package emulator

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/sanshift/sanshift/internal/abi"
	"github.com/sanshift/sanshift/internal/bundle"
	"github.com/sanshift/sanshift/internal/config"
	"github.com/sanshift/sanshift/internal/frontend/byhand"
	"github.com/sanshift/sanshift/internal/run/runner"
	"github.com/sanshift/sanshift/internal/toolchain"
	"github.com/sanshift/sanshift/internal/toolchain/scratch"
)

// mapSize is that of the coverage map. Edges are hashed into it, so it is a power of two.
const mapSize = 1 << 16

// Options says what [Build] is to make.
type Options struct {
	// Program is an executable for x86-64, aarch64 or armhf: a path, or a name on the PATH. With a Harness it is a shared library.
	Program string
	Output  string
	// Parent is the sanshift executable, a copy of which becomes the bundle's parent.
	Parent string
	// Warn, if set, is told why some of the program's heap may go unchecked.
	Warn func(message string)
	// Sysroot is the folder with the program's libraries. By default that is Debian's for its architecture.
	Sysroot string
	// Harness lists the sources of a LLVMFuzzerTestOneInput. Flags are for their compiler, which runs in Folder if that is set.
	Harness, Flags []string
	Folder         string
}

// unfinishedBundle is a bundle in the making.
type unfinishedBundle struct {
	Options
	scratch string
	llvm    *toolchain.Toolchain
	guest   *toolchain.Architecture
	root    root
	// libc lists the files of the root that our parts are linked with, if any.
	libc     []string
	manifest bundle.Manifest
	contents bundle.Contents
}

// Build writes a bundle, once that has caught a planted overflow. For this the
// program is run up to its main. If Build fails, an earlier file at Output stays as it was.
func Build(ctx context.Context, o Options) (err error) {
	if o.Warn == nil {
		o.Warn = func(string) {}
	}
	b := &unfinishedBundle{Options: o, contents: bundle.Contents{Parent: o.Parent, Libraries: map[string]string{}}, manifest: bundle.Manifest{
		Edges: mapSize, MapSize: mapSize, Inspection: &bundle.Inspection{MapSize: abi.BlockMapSize},
	}}
	if err := b.examine(); err != nil {
		return err
	}
	if err := b.manifest.Source.CheckOutput(o.Output); err != nil {
		return err
	}
	if _, err := toolchain.Emulator(b.guest.Name); err != nil {
		return err
	}
	folder, remove, err := scratch.New("")
	if err != nil {
		return err
	}
	defer func() { _ = remove() }() // the next build sweeps up what stays
	b.scratch = folder
	if err := b.buildParts(ctx); err != nil {
		return err
	}
	if o.Harness != nil {
		if err := b.linkHarness(ctx); err != nil {
			return err
		}
	}
	untested := filepath.Join(filepath.Dir(o.Output), fmt.Sprintf(".%s.%d", filepath.Base(o.Output), os.Getpid()))
	defer os.Remove(untested)
	if err := bundle.Write(untested, b.manifest, b.contents); err != nil {
		return err
	}
	if err := selfTest(untested); err != nil {
		if strings.Contains(err.Error(), "while loading shared libraries") {
			err = fmt.Errorf("%w: name the folder with its libraries by --sysroot, or in LD_LIBRARY_PATH", err)
		}
		return fmt.Errorf("under QEMU, %s %w", o.Program, err)
	}
	return os.Rename(untested, o.Output)
}

// hold puts a copy of a file among the bundle's libraries.
func (b *unfinishedBundle) hold(name, path string) {
	b.manifest.Libraries, b.contents.Libraries[name] = append(b.manifest.Libraries, name), path
}

func selfTest(path string) error {
	b, err := bundle.Open(path, path)
	if err != nil {
		return err
	}
	p := runner.Spec{Bundle: b, Settings: config.Settings{Store: config.Auto}, Argv: []string{path}, Warn: func(string) {}}
	p.Env = append(config.ChildEnvironment(), "ASAN_OPTIONS=")
	return errors.Join(byhand.SelfTest(p), b.Close())
}
