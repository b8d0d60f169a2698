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
			_, collectErr := h.Collect(instance, "", false)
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

const slowPrefix = "slow-unit-"

// CrashIn gives the path of the crash that has ended an instance, before that is collected.
func (h Home) CrashIn(instance string) (path string, isThere bool) {
	for _, file := range filesIn(h.Inbox(instance)) {
		if !strings.HasPrefix(filepath.Base(file.Path), slowPrefix) && (Artifact{file}).Kind() == Crash {
			return file.Path, true
		}
	}
	return "", false
}

// Collect files what lies in an instance's inbox, with the report of its process, and names the input that has ended that.
// A doubtful report is kept where triage does not take it for a bug.
func (h Home) Collect(instance, report string, isDoubtful bool) (found string, err error) {
	for _, file := range filesIn(h.Inbox(instance)) {
		name := filepath.Base(file.Path)
		isSlow := strings.HasPrefix(name, slowPrefix)
		kind := Artifact{file}.Kind()
		if isSlow {
			kind = Hang
		}
		to := Artifact{file}
		to.Path = filepath.Join(h.Folder(kind), name)
		if path := to.Report(); kind == Crash && report != "" {
			if isDoubtful {
				path += ",doubtful"
			}
			err = errors.Join(err, saved.Whole(path, []byte(report)))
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
