package notes

import (
	"cmp"
	"encoding/binary"
	"math/bits"
	"slices"
)

const (
	// A large dictionary is slow to load, as afl-fuzz sorts it again for each word, and each word is tried less often.
	maxWords      = 1024
	maxWordLength = 32
)

// Spellings encodes a number of so many bytes in both byte orders. It gives nothing for one that a fuzzer finds by
// itself: a small number, a power of two, or one less than that.
func Spellings(value, size uint64) []string {
	signed := int64(value) << (64 - 8*size) >> (64 - 8*size)
	if (-256 < signed && signed < 256) || bits.OnesCount64(value) == 1 || bits.OnesCount64(value+1) == 1 {
		return nil
	}
	// A field is often narrower than the register that it is compared in.
	if size == 8 && int64(int32(signed)) == signed {
		size, value = 4, uint64(uint32(value))
	}
	for size > 2 && value>>(4*size) == 0 {
		size /= 2
	}
	return []string{string(binary.LittleEndian.AppendUint64(nil, value)[:size]), string(binary.BigEndian.AppendUint64(nil, value)[8-size:])}
}

// Dictionary picks the words that are hardest to guess, and writes them as AFL++
// takes them: each after a byte that gives its length.
func Dictionary(words []string) (dictionary []byte) {
	words = slices.DeleteFunc(slices.Clone(words), func(w string) bool { return len(w) < 2 || len(w) > maxWordLength })
	// A word is as hard to guess as it has bytes other than 0 and 0xff. Beyond four, length makes no magic value
	// likelier.
	hardness := func(word string) (count int) {
		for _, b := range []byte(word) {
			if b != 0 && b != 0xff {
				count++
			}
		}
		return min(count, 4)
	}
	slices.SortFunc(words, func(a, b string) int { return cmp.Or(hardness(b)-hardness(a), len(a)-len(b), cmp.Compare(a, b)) })
	words = slices.Compact(words)
	for _, word := range words[:min(len(words), maxWords)] {
		dictionary = append(append(dictionary, byte(len(word))), word...)
	}
	return dictionary
}
