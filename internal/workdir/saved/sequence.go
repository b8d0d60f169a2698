package saved

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/sanshift/sanshift/internal/workdir/corpus"
)

var isNumbered = regexp.MustCompile(`^\d{7}$`).MatchString

// SequenceName is the same for the same inputs.
func SequenceName(inputs [][]byte) string { return Hash(fmt.Appendf(nil, "%x", inputs)) }

// beside names the hidden folders through which a sequence is replaced, since no rename replaces a folder that has files.
func beside(folder, role string) string {
	return filepath.Join(filepath.Dir(folder), "."+filepath.Base(folder)+"."+role)
}

// Sequence writes inputs as the only files of a folder, in the order of their names.
func Sequence(folder string, inputs [][]byte) error {
	if present, err := corpus.Sequence(folder); err == nil && slices.EqualFunc(present, inputs, slices.Equal) {
		return nil
	}
	entries, readErr := os.ReadDir(folder)
	if slices.ContainsFunc(entries, func(e os.DirEntry) bool { return !isNumbered(e.Name()) }) {
		return fmt.Errorf("%s holds files that sanshift has not written: move them away", folder)
	}
	next, previous := beside(folder, "next"), beside(folder, "previous")
	err := errors.Join(os.RemoveAll(next), Folder(next))
	for i := 0; i < len(inputs) && err == nil; i++ {
		err = os.WriteFile(filepath.Join(next, fmt.Sprintf("%07d", i+1)), inputs[i], 0o644)
	}
	if err == nil && readErr == nil {
		err = errors.Join(os.RemoveAll(previous), os.Rename(folder, previous))
	}
	if err == nil {
		err = os.Rename(next, folder)
	}
	if err != nil {
		return err
	}
	return os.RemoveAll(previous)
}

// ReadSequence reads one back, also after a kill between the two renames of its replacement.
func ReadSequence(folder string) ([][]byte, error) {
	if _, err := os.Stat(folder); err != nil && os.Rename(beside(folder, "previous"), folder) != nil {
		return nil, err
	}
	return corpus.Sequence(folder)
}

// RemoveSequence leaves what Sequence has not written.
func RemoveSequence(folder string) (err error) {
	entries, _ := os.ReadDir(folder) // there may be none
	for _, entry := range entries {
		if isNumbered(entry.Name()) {
			err = errors.Join(err, os.Remove(filepath.Join(folder, entry.Name())))
		}
	}
	_ = os.Remove(folder) // unless the user keeps something there
	return err
}
