// Package clangplug is the compiler side of sanshift. [Compile] wraps clang, and makes ordinary objects and
// programs that also embed their optimised bitcode and a record of their link. [Build] makes a bundle from such
// a program, by compiling the bitcode and repeating the link once for each variant.
package clangplug

import (
	"context"
	"embed"

	"github.com/sanshift/sanshift/clangplug/internal/builder"
	"github.com/sanshift/sanshift/clangplug/internal/wrapper"
	"github.com/sanshift/sanshift/internal/toolchain"
)

// The C and C++ are compiled into the user's cache on first use.
//
//go:embed child pass/*.cpp pass/*.h
var sources embed.FS

func init() { toolchain.Register("clangplug", sources) }

// Compile is the whole of sanshift-cc, whose compiler is "clang", and of sanshift-c++, whose compiler is "clang++".
// Call it from the main function of a program of its own, because clang runs that program again as its linker.
// It returns the exit status, unless it has replaced the process by clang.
func Compile(compiler string, args []string) int { return wrapper.Main(compiler, args) }

// BuildOptions says what [Build] is to make.
type BuildOptions struct {
	Program string // linked by sanshift-cc
	Output  string
	// Parent is the sanshift executable, a copy of which becomes the bundle's parent.
	Parent string
	// Stores limits the bundle to these of rbtree, token and token-lite. Nil means
	// all. minshadow and asan are always there, since the others fall back on them.
	Stores []string
	// PluginEdges is the room in the coverage map for libraries that are loaded by
	// dlopen. 0 means 65,536 if the program calls dlopen.
	PluginEdges int
	// Hurried leaves out all but minshadow and the oracles, if the rest would take long. A second Build adds it.
	Hurried bool
	// Progress, if set, is called after each step, from any goroutine.
	Progress func(done, total int)
}

// Build writes a bundle. If it fails, an earlier file at Output stays as it was.
func Build(ctx context.Context, o BuildOptions) error {
	return builder.Build(ctx, builder.Request(o), "")
}
