// Package workdir owns the folders that users keep: a campaign's, and a list of bugs. No other package spells a path in them.
//
//	OUT/sanshift-command.json   the Record: what is tested, and which names here are ours
//	OUT/PROG.fuzz               the bundle, unless the user has given one
//	OUT/seeds/queue             copies of the seeds and of other workers' inputs, for afl-fuzz
//	OUT/main, OUT/secondary1…   a Home for each afl-fuzz, with its log beside it
//	OUT/libfuzzer               the one Home of all instances of libFuzzer
//	OUT/status.json             the statistics
//	OUT/bugs                    the List
//
// The user may keep files there too, so nothing is overwritten or deleted that sanshift or its fuzzer has not written.
package workdir

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/sanshift/sanshift/internal/workdir/corpus"
)

// MainInstance is the name of a campaign's first instance.
const MainInstance = "main"

// InstanceNames are those of a campaign's first so many.
func InstanceNames(count int) []string {
	names := []string{MainInstance}
	for i := 1; i < count; i++ {
		names = append(names, fmt.Sprint("secondary", i))
	}
	return names
}

// Campaign is the path of the -o of `sanshift fuzz`, or of afl-fuzz.
type Campaign string

func (c Campaign) path(names ...string) string {
	return filepath.Join(append([]string{string(c)}, names...)...)
}

// Home is that of the afl-fuzz of this name.
func (c Campaign) Home(instance string) Home { return Home(c.path(instance)) }

// LibFuzzerHome is the one that the instances of libFuzzer share.
func (c Campaign) LibFuzzerHome() Home { return Home(c.path("libfuzzer")) }

// Homes lists the fuzzers' folders that are there. The folder may be one itself.
func (c Campaign) Homes() []Home {
	entries, _ := os.ReadDir(string(c)) // one that is missing has none
	homes := []Home{Home(c)}
	for _, entry := range entries {
		homes = append(homes, Home(c.path(entry.Name())))
	}
	return slices.DeleteFunc(homes, func(h Home) bool { return !h.exists() })
}

// Log is where an instance's output goes. When that is full it becomes OlderLog.
func (c Campaign) Log(instance string) string { return c.path(instance + ".log") }

// OlderLog has the output before that in Log.
func (c Campaign) OlderLog(instance string) string { return c.Log(instance) + ".1" }

// Bundle is where the campaign keeps its own of a program.
func (c Campaign) Bundle(program string) string { return c.path(BundleName(program)) }

// BundleName is the usual name of a program's bundle.
func BundleName(program string) string { return filepath.Base(program) + ".fuzz" }

// Status is the file of statistics.
func (c Campaign) Status() string { return c.path("status.json") }

// List is the campaign's own list of bugs.
func (c Campaign) List() ListFolder { return ListFolder(c.path("bugs")) }

// Scratch holds a running campaign's temporary files. What a kill leaves there, the next run removes.
func (c Campaign) Scratch() string { return absolute(c.path(".sanshift-scratch")) }

// Count is where an instance's bundle keeps its count of executions. The fuzzers give their own only now and then.
func (c Campaign) Count(instance string) string {
	return filepath.Join(c.Scratch(), instance+".executions")
}

// CrashKeys is the file in which libFuzzer's instances note the crashes that they need not end at again.
func (c Campaign) CrashKeys() string { return filepath.Join(c.Scratch(), "crash-keys") }

// IsAbandoning reports whether that has a crash, so that libFuzzer abandons inputs like it.
func (c Campaign) IsAbandoning() bool {
	keys, err := os.Stat(c.CrashKeys())
	return err == nil && keys.Size() > 0
}

// StopAbandoning makes each crash end its instance from now on, if inputs have been abandoned and may have done harm.
func (c Campaign) StopAbandoning() {
	if c.IsAbandoning() {
		_ = os.Remove(c.CrashKeys()) // another instance may have been first
	}
}

// Written are the folders in which a campaign changes inputs, and so where no seed may lie.
func (c Campaign) Written() []string {
	folders := []string{c.SeedFolder(), string(c.List()), c.Scratch()}
	for _, home := range append(c.Homes(), c.Home(MainInstance), c.LibFuzzerHome()) {
		folders = append(folders, string(home))
	}
	return folders
}

// Inputs lists the queues of a campaign's folder, or all files of any other.
func Inputs(folder string) (files []corpus.File, err error) {
	homes := Campaign(folder).Homes()
	if len(homes) == 0 {
		if files, err = corpus.List(folder); err != nil {
			return nil, fmt.Errorf("%w: name a folder of inputs, or a campaign's", err)
		}
	}
	for _, home := range homes {
		files = append(files, home.Inputs()...)
	}
	return files, nil
}

func absolute(path string) string {
	if whole, err := filepath.Abs(path); err == nil {
		return whole
	}
	return path // the working folder is gone, so using it will fail
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// filesIn takes a folder that is missing for empty.
func filesIn(folder string) []corpus.File {
	files, _ := corpus.List(folder)
	return files
}
