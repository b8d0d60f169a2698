// Command pack writes the fixtures' bundles with a release's own packages. It
// stands in for `sanshift build`, whose parent would add 20 MB to each.
package main

import (
	"context"
	"errors"
	"log"

	"github.com/sanshift/sanshift/clangplug"
	"github.com/sanshift/sanshift/emulator"
)

func main() {
	ctx := context.Background()
	if err := errors.Join(
		clangplug.Build(ctx, clangplug.BuildOptions{Program: "prog", Output: "prog.fuzz", Parent: "parent"}),
		clangplug.Build(ctx, clangplug.BuildOptions{Program: "harness", Output: "harness.fuzz", Parent: "parent", Stores: []string{}}),
		emulator.Build(ctx, emulator.Options{Program: "./binary", Output: "binary.fuzz", Parent: "parent"}),
	); err != nil {
		log.Fatal(err)
	}
}
