package toolchain

import (
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestTheCacheIsPrunedByLastUse(t *testing.T) {
	t.Setenv(capVariable, "3")
	llvm := &Toolchain{cache: t.TempDir()}
	use := func(name string) {
		if _, err := llvm.Cached(name, func(out string) error { return os.WriteFile(out, make([]byte, 1<<20), 0o644) }); err != nil {
			t.Fatal(err)
		}
	}
	hold := func() func() {
		release, err := llvm.Hold()
		if err != nil {
			t.Fatal(err)
		}
		return release
	}
	stays := map[string]bool{"objects/used-again": true, "parts/recent": true, "objects/new": true}
	names := []string{"objects/used-again", "parts/old", "parts/recent", "objects/old", "objects/new"}
	for i, age := range []time.Duration{9 * time.Hour, 8 * time.Hour, 3 * time.Minute, 2 * time.Minute, time.Minute} {
		use(names[i])
		if err := os.Chtimes(filepath.Join(llvm.cache, names[i]), time.Time{}, time.Now().Add(-age)); err != nil {
			t.Fatal(err)
		}
	}
	first, second := hold(), hold()
	use("objects/used-again")
	if first(); len(llvm.entries()) != len(names) {
		t.Error("it was pruned under another build")
	}
	second()
	for _, name := range names {
		if llvm.Holds(name) != stays[name] {
			t.Errorf("%s stays: %v", name, llvm.Holds(name))
		}
	}
	// It is not looked at again until a build has added to it.
	if err := os.Truncate(filepath.Join(llvm.cache, "objects/new"), 9<<20); err != nil {
		t.Fatal(err)
	}
	if hold()(); !llvm.Holds("objects/new") {
		t.Error("it was pruned with nothing added")
	}
	use("objects/newer")
	if hold()(); llvm.Holds("objects/new") {
		t.Error("it was not pruned after an addition")
	}
	t.Setenv(capVariable, "3G")
	if _, err := llvm.Hold(); err == nil {
		t.Error("a cap that is no number was taken")
	}
}
