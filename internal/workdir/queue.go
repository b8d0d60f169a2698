package workdir

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"

	"github.com/sanshift/sanshift/internal/workdir/corpus"
)

// numbered matches the start of the names in afl-fuzz's queue.
var numbered = regexp.MustCompile(`^id:(\d+)`)

// numberOf is -1 for a name that has none.
func numberOf(path string) int {
	found := numbered.FindStringSubmatch(filepath.Base(path))
	if found == nil {
		return -1
	}
	number, _ := strconv.Atoi(found[1])
	return number
}

// queue is a home's, while no fuzzer runs there.
type queue struct {
	home Home
	// bySize has the paths of its inputs, so that few have to be read to find a content.
	bySize map[int64][]string
	next   int
}

func (h Home) openQueue() *queue {
	q := &queue{home: h, bySize: map[int64][]string{}}
	for _, file := range filesIn(h.Queue()) {
		q.bySize[file.Size], q.next = append(q.bySize[file.Size], file.Path), max(q.next, numberOf(file.Path)+1)
	}
	return q
}

func (q *queue) has(content []byte) bool {
	return slices.ContainsFunc(q.bySize[int64(len(content))], func(path string) bool {
		present, err := os.ReadFile(path)
		return err == nil && bytes.Equal(present, content)
	})
}

// place gives the path for a new input, under a name that the home's fuzzer takes.
func (q *queue) place(content []byte) string {
	name := ContentName(content)
	if !q.home.isLibFuzzers() {
		name = fmt.Sprintf("id:%06d,orig:%s", q.next, name)
		q.next++
	}
	path := filepath.Join(q.home.Queue(), name)
	q.bySize[int64(len(content))] = append(q.bySize[int64(len(content))], path)
	return path
}

// takeBack moves files into the queue, but for those whose content is there. It leaves one that it cannot read.
func (q *queue) takeBack(files []corpus.File) (count int, err error) {
	// Those that are there already may be many of one size, so they are hashed once.
	present := map[string]bool{}
	for _, file := range files {
		for _, path := range q.bySize[file.Size] {
			if content, err := os.ReadFile(path); err == nil {
				present[ContentName(content)] = true
			}
		}
		delete(q.bySize, file.Size)
	}
	for _, file := range files {
		content, readErr := os.ReadFile(file.Path)
		switch name := ContentName(content); {
		case readErr != nil:
		case present[name]:
			err = os.Remove(file.Path)
		default:
			present[name], count = true, count+1
			err = move(file.Path, q.place(content))
		}
		if err != nil {
			return count, err
		}
	}
	return count, nil
}

// renumber closes the gaps between afl-fuzz's numbers, at which its other instances would stop taking the inputs.
func (h Home) renumber() error {
	files := slices.DeleteFunc(filesIn(h.Queue()), func(f corpus.File) bool { return numberOf(f.Path) < 0 })
	slices.SortStableFunc(files, func(a, b corpus.File) int { return cmp.Compare(numberOf(a.Path), numberOf(b.Path)) })
	done, isForgotten := filepath.Join(h.Queue(), ".state", "deterministic_done"), false
	for i, file := range files {
		was := filepath.Base(file.Path)
		now := numbered.ReplaceAllString(was, fmt.Sprintf("id:%06d", i))
		if now == was {
			continue
		}
		now = filepath.Base(unusedName(filepath.Join(h.Queue(), now)))
		if !isForgotten {
			if err := h.forgetNumbers(); err != nil {
				return err
			}
			isForgotten = true
		}
		if err := os.Rename(file.Path, filepath.Join(h.Queue(), now)); err != nil {
			return err
		}
		_ = os.Rename(filepath.Join(done, was), filepath.Join(done, now)) // most have no such mark
	}
	return nil
}

// forgetNumbers removes what goes by the numbers in a queue: its fuzzer's saved state, and how far the others have read it.
func (h Home) forgetNumbers() error {
	err := h.forgetState()
	for _, fellow := range h.Campaign().Homes() {
		mark := fellow.path(".synced", filepath.Base(absolute(string(h))))
		err = errors.Join(err, unlessMissing(os.Remove(mark)), unlessMissing(os.Remove(mark+".max")))
	}
	return err
}

// forgetState has a newer afl-fuzz run its queue again, where it would otherwise trust a file that may be cut off or stale.
func (h Home) forgetState() error { return unlessMissing(os.Remove(h.path("fastresume.bin"))) }
