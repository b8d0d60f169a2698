package workdir

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/sanshift/sanshift/internal/run/judge"
	"github.com/sanshift/sanshift/internal/workdir/corpus"
	"github.com/sanshift/sanshift/internal/workdir/saved"
)

// The names that sanshift adds to a home.
const (
	unrepeatedName  = "unrepeated"
	outOfMemoryName = "out-of-memory"
	sequencesName   = "sequences"
	leaksName       = "leaks"
	shallowName     = "shallow"
	reportsName     = "reports"
	rawReportsName  = ".reports"
)

// Apart are the folders for what a fuzzer does not hear of as a crash. They are made when they are first needed.
type Apart struct{ Unrepeated, OutOfMemory, Sequences, Leaks, Shallow, Reports string }

// ApartIn chooses them: in the folder that the user has set, else in the home, else in the working folder.
func ApartIn(set string, home Home) Apart {
	prefix := "sanshift-"
	if set != "" {
		prefix = filepath.Clean(set) + "/"
	} else if home != "" {
		prefix = string(home) + "/"
	}
	a := Apart{prefix + unrepeatedName, prefix + outOfMemoryName, prefix + sequencesName, prefix + leaksName, prefix + shallowName, prefix + reportsName}
	if set != "" {
		a.Unrepeated = set
	}
	return a
}

// Failure is what an input was saved as.
type Failure int

// The kinds.
const (
	Crash Failure = iota
	Hang
	OutOfMemory
)

// FailureOf takes an outcome that is not judge.OK.
func FailureOf(outcome judge.Outcome) Failure {
	return map[judge.Outcome]Failure{judge.Timeout: Hang, judge.OutOfMemory: OutOfMemory}[outcome]
}

// Folder is where the home has inputs of a kind.
func (h Home) Folder(k Failure) string {
	return h.path(map[Failure]string{Crash: crashesName, Hang: hangsName, OutOfMemory: outOfMemoryName}[k])
}

// SaveReplayed keeps an input that failed when sanshift ran it. Such inputs stay out of the folders that afl-fuzz empties.
func (h Home) SaveReplayed(k Failure, input []byte) error {
	folder := h.Folder(k)
	if k != OutOfMemory {
		folder += "-replayed"
	}
	return saved.Input(folder, "replayed", input)
}

// Artifact is an input that was saved because it failed, or the folder of a sequence that did.
type Artifact struct{ corpus.File }

// Kind goes by its name, or its folder's.
func (a Artifact) Kind() Failure {
	switch folder, name := filepath.Base(filepath.Dir(a.Path)), filepath.Base(a.Path); {
	case strings.HasPrefix(folder, hangsName) || strings.HasPrefix(name, "timeout-"):
		return Hang
	case strings.HasSuffix(folder, outOfMemoryName) || strings.HasPrefix(name, "oom-"):
		return OutOfMemory
	default:
		return Crash
	}
}

// Report is where the report of the run that saved it lies, if there is one.
func (a Artifact) Report() string {
	return filepath.Join(filepath.Dir(filepath.Dir(a.Path)), reportsName, filepath.Base(a.Path))
}

// RawReport is where a bundle keeps the report of a crash that it has told of.
func (h Home) RawReport(input []byte) string {
	return filepath.Join(h.path(rawReportsName), saved.Hash(input))
}

// Reports are all the places where a run of its input may have left a report: beside it, or in the list that it is triaged into.
// The raw ones come first, since they give the id that a run of the input would.
func (a Artifact) Reports(input []byte, list ListFolder) []string {
	unrepeated := saved.Hash(input) + "," + unrepeatedName
	return []string{
		Home(filepath.Dir(filepath.Dir(a.Path))).RawReport(input), Home(list).RawReport(input), a.Report(),
		filepath.Join(ApartIn("", Home(list)).Reports, unrepeated), filepath.Join(ApartIn(list.Unrepeated(), "").Reports, unrepeated),
	}
}

// IsWrittenInPlace reports whether afl-fuzz has saved it, so that it may still be growing. All others arrive whole, by a rename.
func (a Artifact) IsWrittenInPlace() bool { return strings.HasPrefix(filepath.Base(a.Path), "id:") }

// IsBoundedByBundle reports whether it lies in the folder of which the bundle limits the size itself.
func (a Artifact) IsBoundedByBundle() bool {
	return filepath.Base(filepath.Dir(a.Path)) == unrepeatedName
}

// ourName matches the names that afl-fuzz, libFuzzer and a bundle give.
var ourName = regexp.MustCompile(`^(id:\d|[a-z-]+-[0-9a-f]{40}$|[0-9a-f]{16}(,[a-z-]+)?$)`)

// Discard deletes it with its report, and reports whether it has. What the user has put there stays.
func (a Artifact) Discard() bool {
	if !ourName.MatchString(filepath.Base(a.Path)) || os.RemoveAll(a.Path) != nil {
		return false
	}
	_, _ = os.Remove(a.Report()), os.Remove(SequenceReport(a.Path)) // it may have neither
	return true
}

// SequenceReport is the path of a saved sequence's report.
func SequenceReport(folder string) string { return folder + ".txt" }

// AsArtifacts leaves out the note that afl-fuzz puts among its crashes.
func AsArtifacts(files []corpus.File) (all []Artifact) {
	for _, file := range files {
		if filepath.Base(file.Path) != "README.txt" {
			all = append(all, Artifact{file})
		}
	}
	return all
}

// Artifacts lists those of all homes: the crashes first, and then the hangs and what ran out of memory.
func (c Campaign) Artifacts() []Artifact {
	var crashes, stalls []corpus.File
	for _, home := range c.Homes() {
		entries, _ := os.ReadDir(string(home))
		for _, entry := range entries {
			// The folders of earlier runs have a date after their names.
			switch name := entry.Name(); {
			case strings.HasPrefix(name, crashesName) || name == unrepeatedName || name == leaksName || name == shallowName:
				crashes = append(crashes, filesIn(home.path(name))...)
			case strings.HasPrefix(name, hangsName) || name == outOfMemoryName:
				stalls = append(stalls, filesIn(home.path(name))...)
			case name == sequencesName:
				crashes = append(crashes, foldersIn(home.path(name))...)
			}
		}
	}
	return AsArtifacts(slices.Concat(crashes, stalls))
}

func foldersIn(folder string) (folders []corpus.File) {
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") {
			folders = append(folders, corpus.File{Path: filepath.Join(folder, entry.Name()), Modified: info.ModTime().UnixNano()})
		}
	}
	return folders
}

// move renames a file into a folder that may have to be made.
func move(from, to string) error {
	if err := saved.Folder(filepath.Dir(to)); err != nil {
		return err
	}
	return os.Rename(from, to)
}

func unlessMissing(err error) error {
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	return err
}
