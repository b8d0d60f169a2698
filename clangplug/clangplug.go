// Package clangplug is the compiler side of sanshift. [Compile] wraps clang, and makes ordinary objects and
// programs, checked as the flags say, that also embed their optimised bitcode and a record of their link. [Build] makes a bundle from such
// a program, by compiling the bitcode and repeating the link once for each variant.
package clangplug

import (
	"context"
	"embed"

	"github.com/sanshift/sanshift/clangplug/internal/builder"
	"github.com/sanshift/sanshift/clangplug/internal/cargo"
	"github.com/sanshift/sanshift/clangplug/internal/link"
	"github.com/sanshift/sanshift/clangplug/internal/wrapper"
	"github.com/sanshift/sanshift/internal/toolchain"
)

// The C and C++ are compiled into the user's cache on first use.
//
//go:embed child pass/*.cpp pass/*.h pass/bounds/*.cpp pass/bounds/*.h
var sources embed.FS

func init() { toolchain.Register("clangplug", sources) }

// Compile is the whole of sanshift-cc, whose compiler is "clang", and of sanshift-c++, whose compiler is "clang++".
// Call it from the main function of a program of its own, because clang runs that program again as its linker.
// It returns the exit status, unless it has replaced the process by clang.
func Compile(compiler string, args []string) int { return wrapper.Main(compiler, args) }

// Cargo is `sanshift cargo`. It replaces the process by cargo, which runs this program again in the place of rustc and
// other tools. So the main function has to begin with [ServeCargo], and sanshift-cc has to lie beside the program.
func Cargo(ctx context.Context, args []string) error { return cargo.Run(ctx, args) }

// ServeCargo does not return if [Cargo] has had this program run as a tool.
func ServeCargo() { cargo.ServeAsTool() }

// BuildOptions says what [Build] is to make. Program, Output and Parent are required: the program that sanshift-cc
// linked, the bundle to write, and the sanshift executable. Stores and PluginEdges are the flags of `sanshift build`.
type BuildOptions = builder.BuildOptions

// IsChecked reports whether sanshift-cc has linked a program with a sanitizer or with libFuzzer.
func IsChecked(path string) bool { return link.HasRuntime(path) }

// Build writes a bundle. If it fails, an earlier file at Output stays as it was.
func Build(ctx context.Context, o BuildOptions) error {
	return builder.Build(ctx, o, false)
}
