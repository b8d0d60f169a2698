package corpus

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func folderWith(t *testing.T, names ...string) string {
	dir := t.TempDir()
	for _, name := range names {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(name), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestListPassesOverWhatIsNoInput(t *testing.T) {
	dir := folderWith(t, "b", "a/deep", ".hidden", ".state/mark")
	if err := errors.Join(os.Symlink("nowhere", dir+"/dangling"), os.Symlink("b", dir+"/c"), os.Symlink(".", dir+"/loop")); err != nil {
		t.Fatal(err)
	}
	inputs, err := Sequence(dir)
	if want := [][]byte{[]byte("a/deep"), []byte("b"), []byte("b")}; err != nil || !slices.EqualFunc(inputs, want, slices.Equal) {
		t.Errorf("got %q, %v", inputs, err)
	}
	if _, err := List(dir + "/missing"); !errors.Is(err, os.ErrNotExist) {
		t.Error(err)
	}
}

func TestABadFileIsToldFromOtherErrors(t *testing.T) {
	dir := folderWith(t, "four")
	for want, file := range map[string]File{
		"over 3 bytes": {Path: dir + "/four", Size: 4}, "is over": {Path: dir + "/four", Size: 1}, "no such file": {Path: dir + "/gone"}, "is a directory": {Path: dir},
	} {
		if _, err := file.Read(3); !errors.Is(err, ErrBadFile) || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), file.Path) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
	if _, err := Sequence(t.TempDir()); !errors.Is(err, ErrBadFile) {
		t.Error(err)
	}
}

func TestContainsSeesThroughLinks(t *testing.T) {
	dir := folderWith(t, "in/a", "inner/a")
	if err := os.Symlink("in", dir+"/link"); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]bool{"in": true, "link/a": true, "link/new/deep": true, "inner": false, "in/..": false} {
		if Contains(dir+"/in", dir+"/"+path) != want {
			t.Errorf("%s: want %v", path, want)
		}
	}
}
