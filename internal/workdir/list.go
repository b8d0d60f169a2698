package workdir

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/sanshift/sanshift/internal/bugs"
	"github.com/sanshift/sanshift/internal/bundle/target"
	"github.com/sanshift/sanshift/internal/text/textfile"
	"github.com/sanshift/sanshift/internal/workdir/saved"
)

// ListHeading begins bugs.txt, and is followed by the version of its format.
const ListHeading = "# sanshift bugs, version "

const fixedName = "fixed"

// ListFolder is the path of a folder of bugs: the -o of triage, or a campaign's own.
type ListFolder string

// ListIn gives a campaign's list, or the folder itself if that is one.
func ListIn(folder string) ListFolder {
	if ListFolder(folder).Exists() && len(Campaign(folder).Homes()) == 0 {
		return ListFolder(folder)
	}
	return Campaign(folder).List()
}

func (l ListFolder) path(names ...string) string { return Campaign(l).path(names...) }

// Text is the list for people.
func (l ListFolder) Text() string { return l.path("bugs.txt") }

// JSON is the list that the next run goes on from.
func (l ListFolder) JSON() string { return l.path("bugs.json") }

// SARIF is the list for code hosts.
func (l ListFolder) SARIF() string { return l.path("bugs.sarif") }

// Unrepeated is for the inputs that crash only once while they are triaged.
func (l ListFolder) Unrepeated() string { return l.path(unrepeatedName) }

// SharedUnrepeated is for a shared campaign's crashes that belong to no bug.
func (l ListFolder) SharedUnrepeated() string { return l.path("shared-unrepeated") }

// Own makes the folder if need be, and locks it. It fails if a file of the user's has the name of one of the lists.
func (l ListFolder) Own() (lock Lock, err error) {
	if err := saved.Folder(string(l)); err != nil {
		return nil, fmt.Errorf("%w: choose another folder with -o", err)
	}
	if err = lock.take(string(l), 0); err != nil {
		err = fmt.Errorf("%w: wait for that one, or choose another folder with -o", err)
	} else {
		err = l.checkOwn()
	}
	if err != nil {
		lock.Release()
		return nil, err
	}
	return lock, nil
}

// checkOwn takes a bugs.json that is damaged for ours if bugs.txt is. A lone bugs.txt is the user's copy, for --known.
func (l ListFolder) checkOwn() error {
	text, _ := textfile.Read(l.Text(), 1<<30)
	hasOurText := bytes.HasPrefix(text, []byte(ListHeading))
	sarif, _ := os.ReadFile(l.SARIF())
	hasOurSARIF := bytes.Contains(sarif, []byte(`"name": "sanshift"`))
	hasOurJSON := l.read().Bugs != nil
	for path, isOurs := range map[string]bool{
		l.Text():  hasOurText && (exists(l.JSON()) || hasOurSARIF),
		l.JSON():  hasOurJSON || (hasOurText && hasOurSARIF),
		l.SARIF(): hasOurSARIF,
	} {
		// An empty file is what a crash of the machine leaves, and holds nothing that could be lost.
		if info, err := os.Lstat(path); err == nil && !isOurs && (info.Size() > 0 || !info.Mode().IsRegular()) {
			return ErrNotOurs(path)
		}
	}
	return nil
}

// Rewrites reports whether a path leads to one of the lists.
func (l ListFolder) Rewrites(path string) bool {
	given, err := os.Stat(path)
	return err == nil && slices.ContainsFunc([]string{l.Text(), l.JSON(), l.SARIF()}, func(own string) bool {
		info, err := os.Stat(own)
		return err == nil && os.SameFile(given, info)
	})
}

// KeepDamaged moves a bugs.json that cannot be read out of the way, and gives its new path.
func (l ListFolder) KeepDamaged() (string, error) {
	path := unusedName(l.JSON() + ".damaged")
	return path, os.Rename(l.JSON(), path)
}

// listSummary is what this package reads of bugs.json.
type listSummary struct {
	Version                      int
	Command                      *target.Command
	Bugs, Stalls, Fixed, Earlier []listedBug
}

type listedBug struct{ ID, Input, Command string }

func (l listSummary) all() []listedBug { return slices.Concat(l.Bugs, l.Stalls, l.Earlier, l.Fixed) }

// read gives nothing of a file that is missing, damaged or foreign.
func (l ListFolder) read() (list listSummary) {
	text, err := os.ReadFile(l.JSON())
	if errors.Join(err, json.Unmarshal(text, &list)) != nil || list.Version == 0 {
		return listSummary{}
	}
	return list
}

// Exists reports whether the folder has a list.
func (l ListFolder) Exists() bool { return l.read().Version > 0 }

// HasBugs counts those of every state.
func (l ListFolder) HasBugs() bool { return len(l.read().all()) > 0 }

// Command is the one that has last written the list, or nil.
func (l ListFolder) Command() *target.Command {
	list := l.read()
	if all := list.all(); list.Command == nil && len(all) > 0 && bugs.IsID(all[0].ID) {
		return l.deduceCommand(all[0])
	}
	return list.Command
}

// BugIDs are those that have a folder, whether or not the list has them.
func (l ListFolder) BugIDs() (ids []string) {
	for _, folder := range slices.Concat(foldersIn(string(l)), foldersIn(l.path(fixedName))) {
		if id := filepath.Base(folder.Path); bugs.IsID(id) {
			ids = append(ids, id)
		}
	}
	return ids
}
