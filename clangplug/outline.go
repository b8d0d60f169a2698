package clangplug

import (
	"context"
	"debug/elf"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sanshift/sanshift/internal/toolchain"
)

// llvmLinker does the links for which the user has chosen none.
const llvmLinker = "ld.lld"

// guessLink stands in for the record of a link that another compiler has done with our objects. It is clang's default
// link of all embedded objects with the shared libraries that the program needs. The origin is the program's folder.
func guessLink(ctx context.Context, llvm *toolchain.Toolchain, c *code, file *elf.File, origin string) (*linkPlan, error) {
	plan := &linkPlan{Linker: llvmLinker, Folder: absolute(".")}
	folders := append(runPath(file, origin), filepath.SplitList(os.Getenv("LD_LIBRARY_PATH"))...)
	var search []string
	for _, folder := range folders {
		search = append(search, "-L"+folder)
	}
	needed, _ := file.ImportedLibraries()
	cxx := false
	for _, name := range needed {
		if path := findFile(name, folders); path != "" && !isSystemFolder(path) {
			plan.Libraries = append(plan.Libraries, absolute(path))
		} else {
			search, cxx = append(search, "-l:"+name), cxx || strings.Contains(name, "c++")
		}
	}
	before, after, err := defaultLine(ctx, llvm, cxx, "-no-pie")
	if err != nil {
		return nil, err
	}
	// The first link may have been GNU ld's, which is more lenient in both.
	lenient := []string{"-z", "nostart-stop-gc", "--undefined-version"}
	plan.Steps = slices.Concat(wordSteps(before...), objectSteps(c.loose("", "")...), wordSteps(slices.Concat(lenient, plan.Libraries, search, after)...))
	for i, s := range plan.Steps {
		if filepath.IsAbs(s.Word) && kindOf(s.Word) == objectFile {
			content, err := os.ReadFile(s.Word)
			if err != nil {
				return nil, err
			}
			plan.Steps[i] = step{Object: &linkObject{Name: s.Word, Content: digest(content), System: true}}
			c.contents[digest(content)] = content
		}
	}
	return plan, nil
}
