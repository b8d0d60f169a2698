package saved

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func TestWholeMakesAPrivateFolderAndLeavesNothingElse(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "new")
	must(t, Whole(folder+"/file", []byte("old")), os.Link(folder+"/file", folder+".link"), Whole(folder+"/file", []byte("new")), os.MkdirAll(folder+"/busy/inside", 0o755))
	if Whole(folder+"/busy", nil) == nil {
		t.Error("a folder has been replaced")
	}
	info, _ := os.Stat(folder)
	entries, _ := os.ReadDir(folder)
	now, _ := os.ReadFile(folder + "/file")
	old, _ := os.ReadFile(folder + ".link")
	if info.Mode().Perm() != 0o700 || len(entries) != 2 || string(now) != "new" || string(old) != "old" {
		t.Errorf("got %v, %v, %q and %q", info.Mode(), entries, now, old)
	}
}

func TestAFullFolderHasRoomForEachNewCrash(t *testing.T) {
	folder := t.TempDir()
	for i := range MaxInputs {
		must(t, os.WriteFile(filepath.Join(folder, fmt.Sprint(i, ",late")), nil, 0o644))
	}
	name := Room(folder, "late", "a crash", nil)
	must(t, Whole(filepath.Join(folder, name), nil))
	if Room(folder, "late", "a crash", []byte("x")) != "" || Room(folder, "late", "", nil) != "" || Room(folder, "late", "another", nil) == "" || Room(folder, "leak", "", nil) == "" {
		t.Error("the wrong inputs have room")
	}
}

func TestASequenceIsReplacedWholeAndAmongNoOtherFiles(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "inputs")
	long, short := slices.Repeat([][]byte{[]byte("a"), {}}, 6), [][]byte{[]byte("b")}
	want := func(inputs [][]byte) {
		t.Helper()
		if got, err := ReadSequence(folder); err != nil || !slices.EqualFunc(got, inputs, slices.Equal) {
			t.Errorf("got %q, %v", got, err)
		}
	}
	must(t, Sequence(folder, long))
	want(long)
	// A kill has come between the two renames.
	must(t, os.Rename(folder, beside(folder, "previous")))
	want(long)
	must(t, Sequence(folder, short))
	want(short)

	must(t, os.WriteFile(folder+"/notes", []byte("mine"), 0o644))
	if err := Sequence(folder, long); err == nil || !strings.Contains(err.Error(), "has not written") {
		t.Error(err)
	}
	must(t, RemoveSequence(folder))
	want([][]byte{[]byte("mine")})
}
