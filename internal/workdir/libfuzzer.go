package workdir

import (
	"crypto/sha1"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/sanshift/sanshift/internal/workdir/saved"
)

// ContentName is the name that libFuzzer gives an input.
func ContentName(input []byte) string { return fmt.Sprintf("%x", sha1.Sum(input)) }

// ReadyForLibFuzzer makes the home, and files what the instances of a killed campaign have left.
func (h Home) ReadyForLibFuzzer() error {
	err := errors.Join(saved.Whole(h.path(libFuzzerMark), nil), saved.Folder(h.Queue()))
	entries, _ := os.ReadDir(string(h))
	for _, entry := range entries {
		if instance, isHidden := strings.CutPrefix(entry.Name(), "."); isHidden && entry.IsDir() && isInstanceName(instance) {
			_, collectErr := h.Collect(instance, "")
			err = errors.Join(err, collectErr)
		}
	}
	return err
}

// Enqueue adds an input to libFuzzer's queue.
func (h Home) Enqueue(input []byte) error {
	return saved.Whole(filepath.Join(h.Queue(), ContentName(input)), input)
}

// Inbox is the folder into which an instance of libFuzzer writes the input that ends it.
func (h Home) Inbox(instance string) string { return h.path("." + instance) }

// Collect files what lies in an instance's inbox, with the report of its process, and names the input that has ended that.
func (h Home) Collect(instance, report string) (found string, err error) {
	for _, file := range filesIn(h.Inbox(instance)) {
		name := filepath.Base(file.Path)
		isSlow := strings.HasPrefix(name, "slow-unit-")
		kind := Artifact{file}.Kind()
		if isSlow {
			kind = Hang
		}
		to := Artifact{file}
		to.Path = filepath.Join(h.Folder(kind), name)
		if kind == Crash && report != "" {
			err = errors.Join(err, saved.Whole(to.Report(), []byte(report)))
		}
		if !isSlow {
			found = name
			// In the queue it would end each later process too. That copy is whole, which this one may not be on a full disk.
			queued := filepath.Join(h.Queue(), name[strings.LastIndex(name, "-")+1:])
			err = errors.Join(err, unlessMissing(os.Rename(queued, file.Path)))
		}
		err = errors.Join(err, moveUnlessShorter(file.Path, to.Path))
	}
	return found, err
}

// moveUnlessShorter is for files that are named by their content, of which a shorter one has been cut off.
func moveUnlessShorter(from, to string) error {
	ours, err := os.Stat(from)
	if present, statErr := os.Stat(to); err == nil && statErr == nil && present.Size() > ours.Size() {
		return os.Remove(from)
	}
	return move(from, to)
}
