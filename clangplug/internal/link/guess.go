package link

import (
	"context"
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sanshift/sanshift/clangplug/internal/files"
	"github.com/sanshift/sanshift/internal/toolchain"
)

// llvmLinker repeats the links that were not recorded.
const llvmLinker = "ld.lld"

// Guess makes up a recording for a program that another compiler has linked from our objects. It is clang's default
// link of all embedded objects with the shared libraries that the program needs. The origin is the program's folder.
func Guess(ctx context.Context, llvm *toolchain.Toolchain, e *Embedded, file *elf.File, origin string) (*Recording, error) {
	recording := &Recording{Linker: llvmLinker, Folder: files.Absolute(".")}
	folders := append(RunPath(file, origin), filepath.SplitList(os.Getenv("LD_LIBRARY_PATH"))...)
	var search []string
	for _, folder := range folders {
		search = append(search, "-L"+folder)
	}
	needed, _ := file.ImportedLibraries()
	cxx := false
	for _, name := range needed {
		if path := files.Find(name, folders); path != "" && !files.IsSystemFolder(path) {
			recording.Libraries = append(recording.Libraries, files.Absolute(path))
		} else {
			search, cxx = append(search, "-l:"+name), cxx || strings.Contains(name, "c++")
		}
	}
	before, after, err := ClangLinkLine(ctx, llvm, cxx, "-no-pie")
	if err != nil {
		return nil, err
	}
	// The first link may have been GNU ld's, which is more lenient in both.
	lenient := []string{"-z", "nostart-stop-gc", "--undefined-version"}
	recording.Args = slices.Concat(WordArgs(before...), objectArgs(e.allObjects("", "")...), WordArgs(slices.Concat(lenient, recording.Libraries, search, after)...))
	for i, arg := range recording.Args {
		if filepath.IsAbs(arg.Word) && files.TypeOf(arg.Word) == files.Object {
			content, err := os.ReadFile(arg.Word)
			if err != nil {
				return nil, err
			}
			recording.Args[i] = Arg{Object: &LinkedObject{Name: arg.Word, Copy: files.Digest(content), System: true}}
			e.Copies[files.Digest(content)] = content
		}
	}
	return recording, nil
}

// ClangLinkLine asks clang for the arguments that it would give a linker, before and after the objects.
func ClangLinkLine(ctx context.Context, llvm *toolchain.Toolchain, cxx bool, flags ...string) (before, after []string, err error) {
	const objects = "--objects-go-here"
	compiler := "clang"
	if cxx {
		compiler = "clang++"
	}
	text, err := toolchain.RunIn(ctx, "", llvm.Tool(compiler), slices.Concat(flags, []string{"-###", "-Xlinker", objects})...)
	if err != nil {
		return nil, nil, err
	}
	words := files.SplitWords(text[strings.LastIndexByte(text, '\n')+1:])
	at := slices.Index(words, objects)
	if at < 1 {
		return nil, nil, fmt.Errorf("%s does not tell how it links: point SANSHIFT_CLANG at an unchanged clang\n%s", llvm.Tool(compiler), text)
	}
	return words[1:at], words[at+1:], nil
}
