package afl

import (
	"path/filepath"
	"slices"
	"testing"
)

func TestTheInputIsFoundAnywhereInAnArgument(t *testing.T) {
	isFolder := func(path string) bool {
		return slices.Contains([]string{"/", ".", "/work/out,1/main", "out/main"}, filepath.Clean(path))
	}
	const file = "/work/out,1/main/.cur_input"
	for arg, want := range map[string]string{
		file:                            file,
		file + ":ro":                    file,
		"--in=" + file + ",raw":         file,
		"-i" + file + "/member":         file,
		"--map=a/b:" + file:             file,
		"out/main/.cur_input_12":        "out/main/.cur_input_12",
		"png:./.afl-showmap-temp-77[0]": "./.afl-showmap-temp-77",
		"/work/out,1/main/input":        "",
	} {
		if got := inputWithin(arg, isFolder); got != want {
			t.Errorf("%s: got %q", arg, got)
		}
	}
}
