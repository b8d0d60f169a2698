package cargo

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/sanshift/sanshift/clangplug/internal/files"
	"github.com/sanshift/sanshift/internal/toolchain"
)

// objectSuffix ends the name of each object that rustc generates.
const objectSuffix = ".rcgu.o"

// compileInPlace replaces a file of bitcode by an object like any other of sanshift-cc's.
func compileInPlace(ctx context.Context, path, level string) error {
	compiler, err := files.OurCommand("sanshift-cc")
	if err != nil {
		return err
	}
	object := path + ".o"
	flags := []string{checks(), levelFlag + level, "-w", "-fPIC", "-ffunction-sections", "-fdata-sections", "-c", "-x", "ir", path, "-o", object}
	if _, err := toolchain.RunIn(ctx, "", compiler, flags...); err != nil {
		return err
	}
	return os.Rename(object, path)
}

// compileMembers does that to the bitcode in an archive.
func compileMembers(ctx context.Context, archive, level string) error {
	content, err := os.ReadFile(archive)
	if err != nil {
		return err
	}
	members, err := files.ArchiveMembers(content, filepath.Dir(archive))
	if err != nil {
		return fmt.Errorf("%s: %w", archive, err)
	}
	scratch, remove, err := files.ScratchFolder()
	if err != nil {
		return err
	}
	defer remove()
	var objects []string
	for _, member := range members {
		if !files.IsBitcode(member.Content) {
			continue
		}
		path := filepath.Join(scratch, filepath.Base(member.Name))
		if err := os.WriteFile(path, member.Content, 0o644); err != nil {
			return err
		}
		if err := compileInPlace(ctx, path, level); err != nil {
			return err
		}
		objects = append(objects, path)
	}
	llvm, err := toolchain.Find()
	if err != nil || objects == nil {
		return err
	}
	return llvm.Run(ctx, "llvm-ar", append([]string{"rs", archive}, objects...)...)
}
