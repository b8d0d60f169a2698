package toolchain

import (
	"os"
	"path/filepath"
	"testing"
)

func TestAnArtifactIsMadeAgainWhenAnIncludedHeaderChanges(t *testing.T) {
	sources := map[string][]byte{
		"pass/plugin.cpp": []byte("#include \"pass/passes.h\"\n"),
		"pass/passes.h":   []byte("#define LAYOUT \"abi/control.h\"\n#include LAYOUT\n"),
		"abi/control.h":   []byte("old"),
		"abi/unrelated.h": []byte("old"),
	}
	embedded := allSources
	allSources = func() map[string][]byte { return sources }
	t.Cleanup(func() { allSources = embedded })

	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	llvm, err := new(Toolchain).withCache()
	if err != nil {
		t.Fatal(err)
	}
	made := 0
	want := func(content string, times int) {
		t.Helper()
		path, err := llvm.Build(CachedFile{Name: "plugin", Sources: []string{"pass/*.cpp"}, Make: func(root, out string) error {
			made++
			if _, err := os.Stat(filepath.Join(root, "abi/unrelated.h")); err == nil {
				t.Error("a file that is not in the key can be read")
			}
			return os.Rename(filepath.Join(root, "abi/control.h"), out)
		}})
		if got, _ := os.ReadFile(path); err != nil || string(got) != content || made != times {
			t.Errorf("got %q, made %d times, and %v; want %q, made %d times", got, made, err, content, times)
		}
	}
	want("old", 1)
	sources["abi/unrelated.h"] = []byte("new")
	want("old", 1)
	sources["abi/control.h"] = []byte("new")
	want("new", 2)
}
