package fuzzers

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"

	"github.com/sanshift/sanshift/internal/text/textfile"
	"github.com/sanshift/sanshift/internal/workdir/saved"
)

const maxDictionary = 256 << 20

// cleanDictionary gives the path of a dictionary as a Unix editor would have saved it: the file itself, or a copy in the folder.
// afl-fuzz drops the first word after a byte order mark, and neither fuzzer reads UTF-16.
func cleanDictionary(path, folder string) (string, error) {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return path, nil //nolint:nilerr // it is a folder of words, or the fuzzer will tell
	}
	text, err := textfile.Read(path, maxDictionary)
	if err != nil {
		return "", fmt.Errorf("%w: give -x a dictionary", err)
	}
	if text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")); int64(len(text)) == info.Size() {
		return path, nil
	}
	clean := filepath.Join(folder, saved.Hash(text)+"-"+filepath.Base(path))
	return clean, saved.Whole(clean, text)
}
