package emulator

import (
	"context"
	"embed"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/sanshift/sanshift/internal/bundle"
	"github.com/sanshift/sanshift/internal/bundle/traits"
	"github.com/sanshift/sanshift/internal/bundle/variants"
	"github.com/sanshift/sanshift/internal/toolchain"
)

//go:embed child launcher plugin
var sources embed.FS

func init() { toolchain.Register("emulator", sources) }

// compiledFile is a file made from our C. None depends on more of the program than its processor, its libc, and whether it is static.
type compiledFile struct {
	name                 string
	sources, flags, link []string
}

var (
	forLibrary = []string{"-fPIC", "-fvisibility=hidden"}
	asLibrary  = []string{"-shared", "-Wl,-z,now,-z,nostart-stop-gc,-z,start-stop-visibility=hidden"}
)

func (b *unfinishedBundle) preloaded(v *traits.Variant) compiledFile {
	name, flags := v.Name, []string{"-DEMULATED"}
	more := []string{"child/program/harness.c", "emulator/child/*.c"}
	if v == variants.Inspector { // the plugin does all else that this would have been compiled for
		v, flags, more = variants.Plain, append(flags, "-DGUIDED"), append(more, "child/guided/*.c")
	}
	if b.manifest.Guest.Static != nil {
		flags = append(flags, "-DSTATIC_GUEST")
	}
	sources, defines := variants.Runtime(v)
	return compiledFile{name, append(sources, more...), slices.Concat(b.guest.Flags(), defines, flags, forLibrary),
		b.withLibc(slices.Concat(asLibrary, []string{"-Wl,-z,initfirst,-soname,libsanshift.so"})...)}
}

// withLibc has a part ask for no version of a symbol that the program's libc lacks.
func (b *unfinishedBundle) withLibc(flags ...string) []string {
	if b.libc != nil {
		return slices.Concat(b.guest.Target(), flags, []string{"-nodefaultlibs", "-Wl,--as-needed"}, b.libc, []string{"-l:libc_nonshared.a", "-lgcc"})
	}
	return append(flags, "-pthread", "-ldl")
}

func (b *unfinishedBundle) compile(ctx context.Context, p compiledFile) (string, error) {
	flags := slices.Concat(toolchain.CFlags, p.flags, []string{"-c"})
	return b.llvm.Build(toolchain.CachedFile{Name: p.name + ".o", Sources: p.sources, Recipe: flags, Make: func(root, out string) error {
		return b.llvm.CompileUnit(ctx, root, p.name+".c", p.sources, flags, out)
	}})
}

// buildPart links into the scratch folder, since that is quick and depends on the libc.
func (b *unfinishedBundle) buildPart(ctx context.Context, p compiledFile) (string, error) {
	object, err := b.compile(ctx, p)
	if err != nil {
		return "", err
	}
	out := filepath.Join(b.scratch, p.name)
	return out, b.llvm.Run(ctx, "clang", append([]string{"-fuse-ld=lld", object, "-o", out}, p.link...)...)
}

func (b *unfinishedBundle) buildParts(ctx context.Context) (err error) {
	if b.llvm, err = toolchain.Find(); err != nil {
		return err
	}
	if b.guest.IsForeign() {
		if err := b.llvm.CheckCross(ctx, b.guest); err != nil {
			return err
		}
	}
	b.libc = b.root.libc()
	for i := range b.libc {
		if b.libc[i], err = b.linkable(b.libc[i]); err != nil {
			return err
		}
	}
	parts := []compiledFile{
		b.preloaded(variants.Counter), b.preloaded(variants.Default), b.preloaded(variants.Plain), b.preloaded(variants.Inspector),
		{name: bundle.Plugin, flags: append([]string{"-DGUEST_" + b.guest.Name}, forLibrary...), link: asLibrary,
			sources: slices.Concat(variants.Base, []string{"child/gate/*.c", "child/comparisons/*.c", "emulator/plugin/*.c"})},
	}
	paths := make([]string, len(parts))
	var group errgroup.Group
	for i, p := range parts {
		group.Go(func() (err error) {
			paths[i], err = b.buildPart(ctx, p)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	b.contents.Variants = map[string]string{}
	for i, p := range parts {
		b.manifest.Variants, b.contents.Variants[p.name] = append(b.manifest.Variants, p.name), paths[i]
	}
	if b.manifest.Guest.Static != nil {
		var launcher string
		linking := []string{"-pie"}
		if b.guest.Is32Bit() { // newer releases of QEMU would put it at 4 MiB, where a large program has its data
			linking = append(linking, "-Wl,--image-base=0x30000000")
		}
		launcher, err = b.buildPart(ctx, compiledFile{bundle.Launcher, []string{"emulator/launcher/*.c"}, append(b.guest.Flags(), "-fPIE"), b.withLibc(linking...)})
		b.hold(bundle.Launcher, launcher)
	}
	return err
}
