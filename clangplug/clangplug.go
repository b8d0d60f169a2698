// Package clangplug is the compiler side of sanshift: the wrapper around clang,
// the LLVM pass plugin, and the building of a bundle's variants.
//
// The wrapper makes ordinary objects and programs that also carry their
// optimised bitcode and the plan of their link. [Build] makes each variant from those.
package clangplug

import (
	"context"
	"embed"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/sanshift/sanshift/internal/toolchain"
)

//go:embed child pass
var sources embed.FS

func init() { toolchain.Register("clangplug", sources) }

// builder makes the parts that are compiled from embedded sources.
type builder struct {
	*toolchain.Toolchain
}

func newBuilder() (builder, error) {
	llvm, err := toolchain.Find()
	return builder{llvm}, err
}

func (b builder) plugin(ctx context.Context) (string, error) {
	flags := []string{"-std=c++17", "-O1", "-DNDEBUG", "-fPIC", "-shared", "-fno-rtti", "-fno-exceptions", "-fvisibility=hidden"}
	passes := []string{"clangplug/pass/*.cpp"}
	return b.Build(toolchain.Artifact{
		Name:    "plugin.so",
		Sources: passes,
		Recipe:  flags,
		Make: func(root, out string) error {
			if err := b.Missing(); err != nil {
				return err
			}
			if err := b.checkCXXHeaders(ctx); err != nil {
				return err
			}
			return b.CompileUnit(ctx, root, "plugin.cpp", passes, append(flags, "-isystem", b.Include()), out)
		},
	})
}

// checkCXXHeaders names the package of the C++ library that clang has chosen: that of the newest gcc, which may have come without it.
func (b builder) checkCXXHeaders(ctx context.Context) error {
	if b.Run(ctx, "clang++", "-E", "-include", "cstddef", "-x", "c++", os.DevNull) == nil {
		return nil
	}
	library, _ := toolchain.RunIn(ctx, "", b.Tool("clang++"), "-print-file-name=crtbegin.o")
	name := "libstdc++-" + filepath.Base(filepath.Dir(library)) + "-dev"
	if !filepath.IsAbs(library) {
		name = "g++"
	}
	return fmt.Errorf("%s finds no C++ headers, which the pass plugin needs: apt-get install %s", b.Tool("clang++"), name)
}

// part is an object file made from C sources.
type part struct {
	name    string
	sources []string
	flags   []string
	// private hides the part's own symbols from the objects that it is linked with.
	private bool
}

func (b builder) object(ctx context.Context, p part) (string, error) {
	return b.Build(toolchain.Artifact{
		Name:    p.name + ".o",
		Sources: p.sources,
		Recipe:  slices.Concat(toolchain.CFlags, p.flags),
		Make: func(root, out string) error {
			if err := b.CompileUnit(ctx, root, p.name+".c", p.sources, slices.Concat([]string{"-c"}, toolchain.CFlags, p.flags), out); err != nil || !p.private {
				return err
			}
			return b.Run(ctx, "llvm-objcopy", "--localize-hidden", out)
		},
	})
}

func (b builder) objects(ctx context.Context, parts ...part) (paths []string, err error) {
	for _, p := range parts {
		path, err := b.object(ctx, p)
		if err != nil {
			return nil, err
		}
		paths = append(paths, path)
	}
	return paths, nil
}

// selfTest is the module that holds the doctor's planted overflow.
func (b builder) selfTest(ctx context.Context) (module, error) {
	path, err := b.object(ctx, childPart("self_test", "-emit-llvm", "-fsanitize=address", "-Xclang", "-disable-llvm-passes"))
	if err != nil {
		return module{}, err
	}
	bitcode, err := os.ReadFile(path)
	return module{digest: digest(bitcode), bitcode: bitcode}, err
}

// archive makes a static library with one member for each source in child/.
func (b builder) archive(ctx context.Context, flags []string, names ...string) (string, error) {
	return b.Build(toolchain.Artifact{
		Name:    names[0] + ".a",
		Sources: []string{"clangplug/child/*", "child/driver/*"},
		Recipe:  slices.Concat(toolchain.CFlags, flags),
		Make: func(_, out string) error {
			var parts []part
			for _, name := range names {
				parts = append(parts, childPart(name, flags...))
			}
			members, err := b.objects(ctx, parts...)
			if err != nil {
				return err
			}
			return b.Run(ctx, "llvm-ar", append([]string{"rcs", out}, members...)...)
		},
	})
}

func childPart(name string, flags ...string) part {
	folder := "clangplug/child/"
	if slices.Contains(driverMembers, name) { // a library without source has them too
		folder = "child/driver/"
	}
	return part{name: name, sources: []string{folder + name + ".c"}, flags: append(flags, "-fPIC")}
}

func warnf(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "sanshift: warning: "+format+"\n", args...)
}
