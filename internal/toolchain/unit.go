package toolchain

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// CFlags are for all C that runs inside a target.
var CFlags = []string{
	"-std=gnu2x", "-O2", "-D_GNU_SOURCE", "-fno-builtin", "-fno-strict-aliasing", "-fno-stack-protector",
	"-fno-omit-frame-pointer", "-momit-leaf-frame-pointer",
}

// CompileUnit joins the sources that the patterns match into one translation
// unit of that name. That lets a store's fast paths inline into the allocator,
// and parses LLVM's headers only once.
func (t *Toolchain) CompileUnit(ctx context.Context, root, name string, patterns, flags []string, out string) error {
	var unit strings.Builder
	for _, pattern := range patterns {
		paths, _ := filepath.Glob(filepath.Join(root, pattern))
		if paths == nil {
			return fmt.Errorf("no embedded source matches %s: please report this", pattern)
		}
		for _, path := range paths {
			fmt.Fprintf(&unit, "#include %q\n", strings.TrimPrefix(path, root+"/"))
		}
	}
	path := filepath.Join(root, name)
	if err := os.WriteFile(path, []byte(unit.String()), 0o644); err != nil {
		return err
	}
	compiler := map[string]string{".c": "clang", ".cpp": "clang++"}[filepath.Ext(name)]
	return t.Run(ctx, compiler, slices.Concat(flags, []string{"-I", root, path, "-o", out})...)
}
