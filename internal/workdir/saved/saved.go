// Package saved writes files so that a kill or a full disk leaves the old content or the new, and never a part.
// The folders that it makes are private to their user, since inputs may be.
package saved

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"
)

// Folder makes one that only this user can enter. One that is there already keeps its mode.
func Folder(path string) error { return os.MkdirAll(path, 0o700) }

// Whole writes a file, and its folder.
func Whole(path string, content []byte) error {
	if err := Folder(filepath.Dir(path)); err != nil {
		return err
	}
	partial, err := os.OpenFile(filepath.Join(filepath.Dir(path), ".sanshift-"+rand.Text()), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = partial.Write(content)
	// A machine that loses power could otherwise keep the rename, and neither content.
	if _, statErr := os.Lstat(path); err == nil && statErr == nil {
		err = partial.Sync()
	}
	if err = errors.Join(err, partial.Close()); err == nil {
		err = os.Rename(partial.Name(), path)
	}
	if err != nil {
		_ = os.Remove(partial.Name()) // readers pass over its hidden name
		return fmt.Errorf("cannot write %s: %w", path, err)
	}
	return nil
}

// MaxInputs is how many a folder takes for one reason.
const MaxInputs = 2000

// Hash names a content.
func Hash(content []byte) string { return fmt.Sprintf("%016x", xxh3.Hash(content)) }

// Input writes one under a name made of its hash and the reason.
func Input(folder, reason string, input []byte) error {
	return Whole(filepath.Join(folder, Hash(input)+","+reason), input)
}

// Room gives the name that Input would, while the folder has room. A full one has a
// place left for each signature of a crash, so that no crash crowds out another. Else there is no name.
func Room(folder, reason, signature string, input []byte) string {
	entries, _ := os.ReadDir(folder) // there is none at first
	entries = slices.DeleteFunc(entries, func(e os.DirEntry) bool { return !strings.HasSuffix(e.Name(), ","+reason) })
	if len(entries) < MaxInputs {
		return Hash(input) + "," + reason
	}
	name := Hash([]byte(signature)) + "," + reason
	if signature == "" || slices.ContainsFunc(entries, func(e os.DirEntry) bool { return e.Name() == name }) {
		return ""
	}
	return name
}
