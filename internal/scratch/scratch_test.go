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
	_, removeNext, nextErr := New(parent)
	if err := errors.Join(err, nextErr); err != nil {
		t.Fatal(err)
	}
	for folder, stays := range map[string]bool{held: true, abandoned: false, foreign: true} {
		if _, err := os.Stat(folder); (err == nil) != stays {
			t.Errorf("%s: %v", folder, err)
		}
	}
	if err := errors.Join(remove(), removeNext()); err != nil {
		t.Error(err)
	}
}
