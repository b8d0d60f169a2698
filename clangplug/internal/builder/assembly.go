package builder

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sanshift/sanshift/clangplug/internal/files"
	"github.com/sanshift/sanshift/clangplug/internal/link"
	"github.com/sanshift/sanshift/internal/toolchain"
)

// generateWithAssembly compiles a module whose assembly needs flags or included files. It runs clang in a fake root
// that holds the saved copies of those files.
func (b Builder) generateWithAssembly(ctx context.Context, a link.AssemblerInputs, generate []string, out string) (err error) {
	// The working folder must lie deep enough that no ".." in a path leads out of the fake root.
	folder := "/.sanshift"
	for _, file := range a.Files {
		folder += strings.Repeat("/up", max(0, strings.Count(file.Name, "..")-strings.Count(folder, "/up")))
	}
	scratch, remove, err := files.ScratchFolder()
	if err != nil {
		return err
	}
	defer remove()
	root, err := files.NewFakeRoot(scratch, folder)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, root.Remove()) }()
	for _, file := range a.Files {
		// An assembler tries an absolute path as it stands before it looks in the fake root.
		if now, err := os.ReadFile(file.Name); filepath.IsAbs(file.Name) && err == nil && !bytes.Equal(now, file.Content) {
			return fmt.Errorf("its assembly includes %s, which has changed since: compile it again", file.Name)
		}
		if err := files.UnlessExists(root.Create(file.Name, file.Content)); err != nil {
			return err
		}
	}
	var search, others []string
	for _, flag := range a.Flags {
		if folder, ok := strings.CutPrefix(flag, "-I"); ok {
			search = append(search, "-I", root.Path(folder))
		} else if flag != link.IntelSyntax {
			others = append(others, flag)
		}
	}
	search = append(search, "-I", root.Path("/"))
	if slices.Contains(a.Flags, link.IntelSyntax) {
		generate = append(generate, "-mllvm", "-x86-asm-syntax=intel")
	}
	run := func(args ...[]string) error {
		_, err := toolchain.RunIn(ctx, root.Path("."), b.Tool("clang"), slices.Concat(args...)...)
		return err
	}
	if !slices.Contains(a.Flags, link.ExternalAssembler) {
		return run(generate, search, []string{"-emit-obj", "-o", out})
	}
	// The edge counters need SHF_GNU_RETAIN, which clang writes only for binutils 2.36 and later.
	text := root.Path("/.sanshift/module.s")
	if err := run(generate, []string{"-S", "-no-integrated-as", "-fbinutils-version=2.36", "-o", text}); err != nil {
		return err
	}
	return run(others, search, []string{"-c", text, "-o", out})
}
