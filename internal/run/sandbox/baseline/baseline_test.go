package baseline

import (
	"errors"
	"os"
	"os/exec"
	"slices"
	"testing"

	"golang.org/x/sys/unix"
)

// These trees have no overlay. test/files has those that do.

func shell(t *testing.T, dir, script string) string {
	t.Helper()
	cmd := exec.Command("bash", "-ec", script)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v: %s", script, err, out)
	}
	return string(out)
}

const describe = `find . -printf '%p %M %T@ %l\n' | sort; find . -type f | sort | xargs cat`

func taken(t *testing.T, tree Tree) *Baseline {
	tree.Path = t.TempDir()
	shell(t, tree.Path, "mkdir -p a/b; echo one >a/b/file; echo two >top; ln -s top link")
	folder, err := os.Open(tree.Path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = folder.Close() })
	tree.Live, tree.Own = int(folder.Fd()), int(folder.Fd())
	b, err := tree.Take()
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func TestEveryChangeIsUndone(t *testing.T) {
	outside := t.TempDir()
	shell(t, outside, "mkdir b; echo mine >b/file")
	b, theirs := taken(t, Tree{}), shell(t, outside, describe)
	before := shell(t, b.Path, describe)
	for _, script := range []string{
		"echo more >>top", "cp -p top x; echo TWO >top; touch -r x top; rm x", "rm -r a", "mv a z; mv top a", "ln -sfn a link", "chmod 0 a/b/file a/b a",
		"rm top; ln a/b/file top; echo both >top", "mkdir -p n/e/w; chmod 0 n/e n", "rm -r a; ln -s " + outside + " a", "ln -s " + outside + " new",
		"for i in $(seq 60); do mkdir " + string(slices.Repeat([]byte("d"), 100)) + "; cd d*; done",
	} {
		shell(t, b.Path, script)
		if err := b.Restore(Options{OnlyCompares: true}); !errors.Is(err, ErrDiffers) {
			t.Errorf("%s: comparing gives %v", script, err)
		}
		if err := errors.Join(b.Restore(Options{}), b.Restore(Options{OnlyCompares: true})); err != nil || shell(t, b.Path, describe) != before {
			t.Fatalf("%s: %v: got\n%s\nwant\n%s", script, err, shell(t, b.Path, describe), before)
		}
	}
	if shell(t, outside, describe) != theirs {
		t.Error("a link has been followed")
	}
}

func TestWhatIsHeldOpenCannotBeReplaced(t *testing.T) {
	b := taken(t, Tree{})
	shell(t, b.Path, "mv a z")
	if err := b.Restore(Options{Pinned: []string{b.Path + "/a/b"}}); !errors.Is(err, errSpoilt) {
		t.Errorf("got %v", err)
	}
}

func TestOnlyClaimedNamesOfASharedFolderAreTouched(t *testing.T) {
	b := taken(t, Tree{IsShared: true})
	b.Claim("early")
	shell(t, b.Path, "mkdir early; echo kept >early/file")
	b, err := b.Retake()
	b.Claim("late")
	shell(t, b.Path, "echo x | tee late theirs early/file early/new >top")
	if err := errors.Join(err, b.Restore(Options{})); err != nil || shell(t, b.Path, "ls . early | xargs; cat early/file top") != ".: a early link theirs top early: file\nkept\nx\n" {
		t.Errorf("%v: got %s", err, shell(t, b.Path, describe))
	}
	// The name is free again, for somebody else.
	shell(t, b.Path, "touch late")
	if err := errors.Join(b.DiscardAllBut(nil), unix.Access(b.Path+"/late", 0)); err != nil || unix.Access(b.Path+"/early", 0) == nil {
		t.Errorf("%v: got %s", err, shell(t, b.Path, describe))
	}
}
