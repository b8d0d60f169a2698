package notes

import (
	"cmp"
	"encoding/binary"
	"math/bits"
	"slices"
)

const (
	// afl-fuzz sorts its dictionary again for each word, and uses each the less, the more there are.
	maxWords      = 1024
	maxWordLength = 32
)

// Spellings gives a number in both byte orders, unless a fuzzer finds it by itself.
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
	// Past four telling bytes, a longer word is no likelier to be a magic value.
	hardness := func(word string) (telling int) {
		for _, b := range []byte(word) {
			if b != 0 && b != 0xff {
				telling++
			}
		}
		return min(telling, 4)
	}
	slices.SortFunc(words, func(a, b string) int { return cmp.Or(hardness(b)-hardness(a), len(a)-len(b), cmp.Compare(a, b)) })
	words = slices.Compact(words)
	for _, word := range words[:min(len(words), maxWords)] {
		dictionary = append(append(dictionary, byte(len(word))), word...)
	}
	return dictionary
}
