package campaign

import (
	"os"
	"path/filepath"
	"time"

	"github.com/sanshift/sanshift/internal/workdir/corpus"
)

// queueFollower follows one of the fuzzer's folders of inputs.
type queueFollower struct {
	folder string
	seen   map[string]bool
	// settled is the folder's time when it was last read whole.
	settled time.Time
	count   int
}

// writing is how long a fuzzer may take to write a file.
const writing = time.Second / 5

// readNew leaves for later the files that are younger than the age, and those that it cannot read.
func (q *queueFollower) readNew(age time.Duration, limit int, take func(input []byte, written time.Time) error) error {
	info, err := os.Stat(q.folder)
	if err != nil || info.ModTime().Equal(q.settled) {
		return nil //nolint:nilerr // the fuzzer is starting
	}
	isWhole := time.Since(info.ModTime()).Abs() > 2*time.Second // some file systems count in seconds
	entries, _ := os.ReadDir(q.folder)
	q.count = 0
	for _, entry := range entries {
		if entry.IsDir() || entry.Name()[0] == '.' {
			continue
		}
		q.count++
		if q.seen[entry.Name()] {
			continue
		}
		file, err := entry.Info()
		if err != nil || time.Since(file.ModTime()).Abs() < age {
			isWhole = false
			continue
		}
		input, err := corpus.File{Path: filepath.Join(q.folder, entry.Name()), Size: file.Size()}.Read(limit)
		if err != nil {
			isWhole = false
			continue
		}
		if err := take(input, file.ModTime()); err != nil {
			return err
		}
		q.seen[entry.Name()] = true
	}
	if isWhole {
		q.settled = info.ModTime()
	}
	return nil
}
