package workdir

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/sanshift/sanshift/internal/workdir/saved"
)

// SeedFolder is afl-fuzz's -i. It looks like another fuzzer's queue, so a resumed afl-fuzz imports
// the seeds that have been added since, and a running one the inputs of other workers.
func (c Campaign) SeedFolder() string { return c.path("seeds", queueName) }

// Seeds adds to that folder. It is not safe for concurrent use.
type Seeds struct {
	folder string
	hashes map[string]bool
}

// Seeds reads what the folder has.
func (c Campaign) Seeds() *Seeds {
	s := &Seeds{c.SeedFolder(), map[string]bool{}}
	for _, file := range filesIn(s.folder) {
		_, hash, _ := strings.Cut(filepath.Base(file.Path), ",")
		s.hashes[hash] = true
	}
	return s
}

// Add numbers the inputs without a gap, at which afl-fuzz would stop taking them.
func (s *Seeds) Add(input []byte) error {
	hash := saved.Hash(input)
	if s.hashes[hash] {
		return nil
	}
	if err := saved.Whole(filepath.Join(s.folder, fmt.Sprintf("id:%06d,%s", len(s.hashes), hash)), input); err != nil {
		return err
	}
	s.hashes[hash] = true
	return nil
}
