package cache

import (
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestTheCacheIsPrunedByLastUse(t *testing.T) {
	t.Setenv(capVariable, "3")
	c := Cache{t.TempDir()}
	use := func(name string) {
		if _, err := c.Cached(name, func(out string) error { return os.WriteFile(out, make([]byte, 1<<20), 0o644) }); err != nil {
			t.Fatal(err)
		}
	}
	hold := func() func() {
		release, err := c.Hold()
		if err != nil {
			t.Fatal(err)
		}
		return release
	}
	stays := map[string]bool{"objects/used-again": true, "parts/recent": true, "objects/new": true}
	names := []string{"objects/used-again", "parts/old", "parts/recent", "objects/old", "objects/new"}
	for i, age := range []time.Duration{9 * time.Hour, 8 * time.Hour, 3 * time.Minute, 2 * time.Minute, time.Minute} {
		use(names[i])
		if err := os.Chtimes(filepath.Join(c.root, names[i]), time.Time{}, time.Now().Add(-age)); err != nil {
			t.Fatal(err)
		}
	}
	first, second := hold(), hold()
	use("objects/used-again")
	first()
	if len(c.entries()) != len(names) {
		t.Error("it was pruned under another build")
	}
	second()
	for _, name := range names {
		if c.Holds(name) != stays[name] {
			t.Errorf("%s stays: %v", name, c.Holds(name))
		}
	}
	// It is not looked at again until a build has added to it.
	if err := os.Truncate(filepath.Join(c.root, "objects/new"), 9<<20); err != nil {
		t.Fatal(err)
	}
	hold()()
	if !c.Holds("objects/new") {
		t.Error("it was pruned with nothing added")
	}
	use("objects/newer")
	hold()()
	if c.Holds("objects/new") {
		t.Error("it was not pruned after an addition")
	}
	t.Setenv(capVariable, "3G")
	if _, err := c.Hold(); err == nil {
		t.Error("a cap that is no number was taken")
	}
}

func TestLibrariesCountAndStayWhileInUse(t *testing.T) {
	t.Setenv(capVariable, "2")
	c := Cache{t.TempDir()}
	for _, key := range []string{"running", "ended", "ended later", "new"} {
		_, lock, err := c.Libraries(key, func(folder string) (bool, error) {
			return true, os.WriteFile(filepath.Join(folder, "lib.so"), make([]byte, 1<<20), 0o644)
		})
		if err != nil {
			t.Fatal(err)
		}
		if key == "running" {
			defer lock.Close()
		} else {
			_ = lock.Close()
		}
	}
	if len(c.entries()) != 2 || !c.Holds("libraries/running/lib.so") || !c.Holds("libraries/new/lib.so") {
		t.Errorf("got %v", c.entries())
	}
}
