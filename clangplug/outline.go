package clangplug

import (
	"context"
	"debug/elf"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// llvmLinker does the links for which the user has chosen none.
const llvmLinker = "ld.lld"

// linkOutline is what is known of a link that we did not see whole: one by the first
// release, which wrote this form, or by another compiler.
type linkOutline struct {
	Args []string `json:"args"`
	// Libraries are the shared libraries, and Folders where those may find theirs.
	Libraries []string `json:"libraries"`
	Folders   []string `json:"folders"`
	// Files are the scripts and lists that options name, by option.
	Files map[string]string `json:"files"`
}

// outlineFromNeeds serves a program that some other driver linked from our objects.
func outlineFromNeeds(file *elf.File, origin string) *linkOutline {
	outline := &linkOutline{Folders: append(runPath(file, origin), filepath.SplitList(os.Getenv("LD_LIBRARY_PATH"))...)}
	needed, _ := file.ImportedLibraries()
	for _, name := range needed {
		if path := findFile(name, outline.Folders); path != "" && !isSystemFolder(path) {
			outline.Libraries = append(outline.Libraries, absolute(path))
		} else {
			outline.Args = append(outline.Args, "-l:"+name)
		}
	}
	return outline
}

// planFromOutline fills in what clang would link with. The flag says what kind of file is made.
func (b builder) planFromOutline(ctx context.Context, c *code, flag string) (*linkPlan, error) {
	cxx := slices.ContainsFunc(c.outline.Args, func(arg string) bool { return strings.Contains(arg, "c++") })
	before, after, err := b.defaultLine(ctx, cxx, flag)
	if err != nil {
		return nil, err
	}
	plan := &linkPlan{Linker: llvmLinker, Folder: absolute("."), Libraries: c.outline.Libraries}
	// The first link may have been GNU ld's, which is more lenient in both.
	words := append([]string{"-z", "nostart-stop-gc", "--undefined-version"}, c.outline.Libraries...)
	for _, folder := range c.outline.Folders {
		words = append(words, "-L"+folder)
	}
	for _, option := range slices.Sorted(maps.Keys(c.outline.Files)) {
		plan.Files = append(plan.Files, carriedFile{Path: option, Content: []byte(c.outline.Files[option])})
		words = append(words, "--"+option+"="+option)
	}
	plan.Steps = slices.Concat(wordSteps(before...), objectSteps(c.loose("", "")...), wordSteps(slices.Concat(words, c.outline.Args, after)...))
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
