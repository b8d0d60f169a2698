package scratch

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestOnlyAbandonedFoldersAreSwept(t *testing.T) {
	parent := t.TempDir()
	held, remove, err := New(parent)
	abandoned, foreign := filepath.Join(parent, prefix+"1"), filepath.Join(parent, "other")
	for _, folder := range []string{held, abandoned, foreign} {
		err = errors.Join(err, os.MkdirAll(folder, 0o755), os.Chtimes(folder, time.Time{}, time.Now().Add(-2*grace)))
	}
	_, removeSoon, soonErr := New(parent)
	_, notYet := os.Stat(abandoned)
	swept.Store(parent, time.Now().Add(-2*sweepEvery))
	_, removeNext, nextErr := New(parent)
	if err := errors.Join(err, soonErr, notYet, nextErr); err != nil {
		t.Fatal(err)
	}
	for folder, stays := range map[string]bool{held: true, abandoned: false, foreign: true} {
		if _, err := os.Stat(folder); (err == nil) != stays {
			t.Errorf("%s: %v", folder, err)
		}
	}
	if err := errors.Join(remove(), removeSoon(), removeNext()); err != nil {
		t.Error(err)
	}
}
