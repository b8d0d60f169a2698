package clangplug

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sanshift/sanshift/internal/toolchain"
)

// The flags that the wrapper has the pass keep, besides -I and -Wa.
const (
	intelSyntax       = "-masm=intel"
	externalAssembler = "-fno-integrated-as"
)

// assembly is what the assembly in a module's bitcode depends on, since that is only text.
type assembly struct {
	// flags are clang's.
	flags []string
	// files are those of .include and .incbin, by the paths that they were found under.
	files []namedFile
}

func (a *assembly) add(r record) {
	if r.kind == assemblerRecord {
		a.flags = strings.FieldsFunc(string(r.content), func(c rune) bool { return c == '\n' })
	} else {
		path, content, _ := bytes.Cut(r.content, []byte{0})
		a.files = append(a.files, namedFile{string(path), content})
	}
}

func (a assembly) isPlain() bool { return len(a.flags) == 0 && len(a.files) == 0 }

// assemblerSettings picks out of a compiler's arguments the folders that an assembler
// searches, and the flags that make it read the same text in another way.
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
			intel = arg == intelSyntax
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
		flags = append(flags, intelSyntax)
	}
	if external {
		flags = append(flags, externalAssembler)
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
	// clang hands its own folders to another assembler first, and to its own last.
	if external {
		return append(compilers, folders...), flags
	}
	return append(folders, compilers...), flags
}

// generateWithAssembly runs the back end in a mirror of the files that the assembler once read.
func (b builder) generateWithAssembly(ctx context.Context, a assembly, generate []string, out string) (err error) {
	// The working folder lies deep enough for every path that leads up from it.
	folder := "/.sanshift"
	for _, file := range a.files {
		folder += strings.Repeat("/up", max(0, strings.Count(file.name, "..")-strings.Count(folder, "/up")))
	}
	m, err := newMirror("", folder)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, m.remove()) }()
	for _, file := range a.files {
		// An assembler tries an absolute path as it stands before it looks in the mirror.
		if now, err := os.ReadFile(file.name); filepath.IsAbs(file.name) && err == nil && !bytes.Equal(now, file.content) {
			return fmt.Errorf("its assembly includes %s, which has changed since: compile it again", file.name)
		}
		if err := unlessExists(m.create(file.name, file.content)); err != nil {
			return err
		}
	}
	var search, others []string
	for _, flag := range a.flags {
		if folder, ok := strings.CutPrefix(flag, "-I"); ok {
			search = append(search, "-I", m.path(folder))
		} else if flag != intelSyntax {
			others = append(others, flag)
		}
	}
	search = append(search, "-I", m.path("/"))
	if slices.Contains(a.flags, intelSyntax) {
		generate = append(generate, "-mllvm", "-x86-asm-syntax=intel")
	}
	run := func(args ...[]string) error {
		_, err := toolchain.RunIn(ctx, m.path("."), b.Tool("clang"), slices.Concat(args...)...)
		return err
	}
	if !slices.Contains(a.flags, externalAssembler) {
		return run(generate, search, []string{"-emit-obj", "-o", out})
	}
	// Sections that the linker must retain came with that release of binutils.
	text := m.path("/.sanshift/module.s")
	if err := run(generate, []string{"-S", "-no-integrated-as", "-fbinutils-version=2.36", "-o", text}); err != nil {
		return err
	}
	return run(others, search, []string{"-c", text, "-o", out})
}
