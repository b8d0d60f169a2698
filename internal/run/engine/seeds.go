package engine

import (
	"github.com/zeebo/xxh3"

	"github.com/sanshift/sanshift/internal/workdir/corpus"
)

// Seeds tells a fuzzer's seeds from its mutations, so that every oracle can run each. A fuzzer runs its seeds first, some of
// them many times in a row, and may have cut them short. So they are counted, and not recognised.
type Seeds struct {
	left int
	last uint64
}

// ownInputs is how many a fuzzer may run besides, such as the empty one.
const ownInputs = 2

// SeedsIn counts the files that the paths name or hold. One that cannot be listed counts as one file.
func SeedsIn(paths ...string) (s Seeds) {
	for _, path := range paths {
		files, _ := corpus.List(path)
		s.left += max(len(files), 1)
	}
	if s.left > 0 {
		s.left += ownInputs
	}
	return s
}

// Remain reports whether the next input may be a seed.
func (s *Seeds) Remain() bool { return s.left > 0 }

// Count follows each input.
func (s *Seeds) Count(input []byte) {
	if !s.Remain() {
		return
	}
	if hash := xxh3.Hash(input); hash != s.last {
		s.left, s.last = s.left-1, hash
	}
}
