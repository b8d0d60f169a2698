package wrapper

import (
	"slices"
	"strings"

	"github.com/sanshift/sanshift/clangplug/internal/link"
)

// assemblerSettings picks out of a compiler's arguments the folders in which the assembler looks for included files,
// and the flags that change how it reads assembly.
func assemblerSettings(args []string) (folders, flags []string) {
	var own, compilers []string
	intel, external := false, false
	for i := 0; i < len(args); i++ {
		arg, value := args[i], ""
		if slices.Contains(takesValue, arg) && i+1 < len(args) {
			i++
			value = args[i]
		}
		switch {
		case strings.HasPrefix(arg, "-masm="):
			intel = arg == link.IntelSyntax
		case strings.HasPrefix(arg, "-") && strings.HasSuffix(arg, "integrated-as"):
			external = strings.Contains(arg, "no-")
		case strings.HasPrefix(arg, "-Wa,"):
			own = append(own, strings.Split(arg, ",")[1:]...)
		case arg == "-Xassembler":
			own = append(own, value)
		}
		for _, option := range []string{"-I", "-iquote", "-isystem"} {
			if joined, ok := strings.CutPrefix(arg, option); ok {
				compilers = append(compilers, joined+value)
			}
		}
	}
	if intel {
		flags = append(flags, link.IntelSyntax)
	}
	if external {
		flags = append(flags, link.ExternalAssembler)
	}
	for i := 0; i < len(own); i++ {
		switch folder, searches := strings.CutPrefix(own[i], "-I"); {
		case searches && folder == "" && i+1 < len(own):
			i++
			folders = append(folders, own[i])
		case searches:
			folders = append(folders, folder)
		case external:
			flags = append(flags, "-Xassembler", own[i])
		}
	}
	// An external assembler searches the compiler's folders first, and the integrated one searches them last.
	if external {
		return append(compilers, folders...), flags
	}
	return append(folders, compilers...), flags
}
