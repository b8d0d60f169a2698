// Package emulator makes bundles of programs that come without source.
//
// Such a program runs under stock QEMU. A plugin records its coverage and checks
// its loads and stores, and a preloaded library gives it the same allocator, libc
// checks and fork server as a compiled variant has. Only heap errors are found.
package emulator

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/sanshift/sanshift/internal/bundle"
	"github.com/sanshift/sanshift/internal/config"
	"github.com/sanshift/sanshift/internal/frontend/byhand"
	"github.com/sanshift/sanshift/internal/runner"
	"github.com/sanshift/sanshift/internal/toolchain"
	"github.com/sanshift/sanshift/internal/traits"
	"github.com/sanshift/sanshift/internal/variants"
)

//go:embed child plugin
var sources embed.FS

func init() { toolchain.Register("emulator", sources) }

// mapSize is that of the coverage map. Edges are hashed into it, so it is a power of two.
const mapSize = 1 << 16

// Options says what [Build] is to make.
type Options struct {
	// Program is a dynamically linked x86_64 executable: a path, or a name on the PATH.
	Program string
	Output  string
	// Parent is the sanshift executable, a copy of which becomes the bundle's parent.
	Parent string
	// Warn, if set, is told why some of the program's heap may go unchecked.
	Warn func(message string)
}

// Build writes a bundle, once that has caught a planted overflow. For this the
// program is run up to its main. If Build fails, an earlier file at Output stays as it was.
func Build(ctx context.Context, o Options) error {
	if o.Warn == nil {
		o.Warn = func(string) {}
	}
	manifest, err := examine(o.Program, o.Warn)
	if err != nil {
		return err
	}
	if err := manifest.Source.CheckOutput(o.Output); err != nil {
		return err
	}
	if _, err := toolchain.Emulator(manifest.Architecture); err != nil {
		return err
	}
	contents := bundle.Contents{Parent: o.Parent, Libraries: map[string]string{manifest.Program: manifest.Source.Path}}
	if contents.Variants, err = buildParts(ctx); err != nil {
		return err
	}
	for _, p := range parts {
		manifest.Variants = append(manifest.Variants, p.name)
	}
	manifest.Lifetimes, manifest.Sockets = true, true
	trial := filepath.Join(filepath.Dir(o.Output), fmt.Sprintf(".%s.%d", filepath.Base(o.Output), os.Getpid()))
	defer os.Remove(trial)
	if err := bundle.Write(trial, manifest, contents); err != nil {
		return err
	}
	if err := selfTest(trial); err != nil {
		return fmt.Errorf("under QEMU, %s %w", o.Program, err)
	}
	return os.Rename(trial, o.Output)
}

func selfTest(path string) error {
	b, err := bundle.Open(path, path)
	if err != nil {
		return err
	}
	p := runner.Program{Bundle: b, Settings: config.Settings{Store: config.Auto}, Argv: []string{path}, Warn: func(string) {}}
	p.Env = append(os.Environ(), "ASAN_OPTIONS=")
	return errors.Join(byhand.SelfTest(p), b.Close())
}

// part is a shared library made from C sources. None depends on the program.
type part struct {
	name           string
	sources, flags []string
}

func preloaded(v *traits.Variant) part {
	sources, defines := variants.Runtime(v)
	return part{v.Name, append(sources, "emulator/child/*.c"), append(defines, "-DEMULATED", "-Wl,-z,initfirst")}
}

var parts = []part{
	preloaded(variants.Counter), preloaded(variants.Default), preloaded(variants.Plain),
	{bundle.Plugin, slices.Concat(variants.Base, []string{"child/gate/*.c", "emulator/plugin/*.c"}), nil},
}

func buildParts(ctx context.Context) (map[string]string, error) {
	llvm, err := toolchain.Find()
	if err != nil {
		return nil, err
	}
	paths := make([]string, len(parts))
	var group errgroup.Group
	for i, p := range parts {
		flags := slices.Concat(toolchain.CFlags, p.flags, []string{"-shared", "-fPIC", "-fvisibility=hidden", "-fuse-ld=lld", "-pthread", "-ldl", "-Wl,-z,now,-z,nostart-stop-gc,-z,start-stop-visibility=hidden"})
		group.Go(func() (err error) {
			paths[i], err = llvm.Build(toolchain.Artifact{Name: p.name + ".so", Sources: p.sources, Recipe: flags, Make: func(root, out string) error {
				return llvm.CompileUnit(ctx, root, p.name+".c", p.sources, flags, out)
			}})
			return err
		})
	}
	err = group.Wait()
	byName := map[string]string{}
	for i, p := range parts {
		byName[p.name] = paths[i]
	}
	return byName, err
}
