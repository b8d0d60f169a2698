// Package saved keeps the inputs that a caller will not hear of as crashes.
package saved

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"
)

// The names of the folders, where they lie beside afl-fuzz's crashes.
const (
	UnrepeatedName  = "unrepeated"
	OutOfMemoryName = "out-of-memory"
	SequencesName   = "sequences"
	LeaksName       = "leaks"
	ReportsName     = "reports"
	HangsName       = "hangs"
)

// What a campaign keeps in its own folder.
const (
	BugsName  = "bugs"
	TallyName = "status.json"
)

// Folders are made when they are first needed.
type Folders struct{ Unrepeated, OutOfMemory, Sequences, Leaks, Reports string }

// At chooses the folders: in the one that the user has set, else in the fuzzer's, else in the working directory.
func At(set, fuzzers string) Folders {
	if set != "" {
		return Folders{set, filepath.Join(set, OutOfMemoryName), filepath.Join(set, SequencesName), filepath.Join(set, LeaksName), filepath.Join(set, ReportsName)}
	}
	prefix := "sanshift-"
	if fuzzers != "" {
		prefix = fuzzers + "/"
	}
	return Folders{prefix + UnrepeatedName, prefix + OutOfMemoryName, prefix + SequencesName, prefix + LeaksName, prefix + ReportsName}
}

// Whole writes a file, and its folder. A reader, or a kill, finds the old content or the new.
func Whole(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	partial := filepath.Join(filepath.Dir(path), fmt.Sprintf(".%s.%d", filepath.Base(path), os.Getpid()))
	if err := os.WriteFile(partial, content, 0o644); err != nil {
		return errors.Join(err, os.Remove(partial))
	}
	return os.Rename(partial, path)
}

// MaxInputs is how many a folder takes for one reason.
const MaxInputs = 2000

func nameOf(reason string, content []byte) string {
	return fmt.Sprintf("%016x,%s", xxh3.Hash(content), reason)
}

// Input writes one under a name made of its hash and the reason.
func Input(folder, reason string, input []byte) error {
	return Whole(filepath.Join(folder, nameOf(reason, input)), input)
}

// Room gives the name that Input would, while the folder has room. A full one has a
// place left for each signature of a crash, so that no crash crowds out another. Else there is no name.
func Room(folder, reason, signature string, input []byte) string {
	entries, _ := os.ReadDir(folder) // there is none at first
	entries = slices.DeleteFunc(entries, func(e os.DirEntry) bool { return !strings.HasSuffix(e.Name(), ","+reason) })
	if len(entries) < MaxInputs {
		return nameOf(reason, input)
	}
	name := nameOf(reason, []byte(signature))
	if signature == "" || slices.ContainsFunc(entries, func(e os.DirEntry) bool { return e.Name() == name }) {
		return ""
	}
	return name
}

// SequenceName is the same for the same inputs.
func SequenceName(inputs [][]byte) string {
	return fmt.Sprintf("%016x", xxh3.Hash(fmt.Appendf(nil, "%x", inputs)))
}

// Sequence writes inputs as the only files of a folder, in the order of their names. The folder appears whole.
func Sequence(folder string, inputs [][]byte) error {
	partial := filepath.Join(filepath.Dir(folder), "."+filepath.Base(folder))
	err := errors.Join(os.RemoveAll(partial), os.MkdirAll(partial, 0o755))
	for i := 0; i < len(inputs) && err == nil; i++ {
		err = os.WriteFile(filepath.Join(partial, fmt.Sprintf("%07d", i+1)), inputs[i], 0o644)
	}
	if err != nil {
		return err
	}
	return errors.Join(os.RemoveAll(folder), os.Rename(partial, folder))
}
