package afl

import (
	"encoding/binary"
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
		".cur_input_12_0":               ".cur_input_12_0",
		"my.cur_input":                  "",
		"/work/out,1/main/input":        "",
	} {
		if got := inputWithin(arg, isFolder); got != want {
			t.Errorf("%s: got %q", arg, got)
		}
	}
}

func TestTheFirstInputSettlesWhereAllAreRead(t *testing.T) {
	for first, want := range map[string]string{"": "two", "one": "later"} {
		file := first
		fetch := fileOrSegment(func() ([]byte, error) { return []byte(file), nil }, append(binary.NativeEndian.AppendUint32(nil, 3), "two and the rest"...))
		_, _ = fetch()
		file = "later"
		if got, _ := fetch(); string(got) != want {
			t.Errorf("after %q: got %q", first, got)
		}
	}
}
