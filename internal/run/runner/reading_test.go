package runner

import (
	"os"
	"path/filepath"
	"testing"
)

// This is what serves on a disk without access times. Writing the next input must not pass for reading it.
func TestWatchingAFileTellsReadingFromWriting(t *testing.T) {
	path := filepath.Join(t.TempDir(), "input")
	write := func() {
		if err := os.WriteFile(path, []byte("a"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write()
	isTouched, stop := watchOpening(path)
	defer stop()
	write()
	if isTouched() {
		t.Error("it counts as read after a write")
	}
	if _, err := os.ReadFile(path); err != nil || !isTouched() {
		t.Errorf("it does not count as read: %v", err)
	}
}
