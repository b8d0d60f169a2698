// Command sanshift-cc is a C compiler. It takes clang's arguments, and what it
// makes also carries what `sanshift build` needs.
package main

import (
	"os"

	"github.com/sanshift/sanshift/clangplug"
)

func main() { os.Exit(clangplug.Compile("clang", os.Args[1:])) }
