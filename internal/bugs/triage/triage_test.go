package triage

import (
	"bytes"
	"flag"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func init() { _ = flag.Set("rapid.seed", "1") } // rapid has defined the flag by now

func TestMinimiseKeepsJustWhatMatters(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		junk := rapid.SliceOfN(rapid.ByteRange('a', 'z'), 0, 200)
		input := bytes.Join([][]byte{junk.Draw(t, "before"), []byte("X"), junk.Draw(t, "between"), []byte("Y"), junk.Draw(t, "after"), []byte("pad")}, nil)
		shows := func(b []byte) bool {
			return len(b) >= 4 && bytes.Contains(b, []byte("X")) && bytes.Contains(b, []byte("Y"))
		}
		s := newShrinker(input, removing)
		for s.sweep != finished {
			s.step(shows)
		}
		if small := s.input; strings.ReplaceAll(string(small), "0", "") != "XY" || len(small) != 4 {
			t.Fatalf("got %q", small)
		}
	})
}

func TestKnownBugsAsPeopleSaveThem(t *testing.T) {
	path := filepath.Join(t.TempDir(), "known")
	read := func(text string) (map[string]bool, error) {
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
		return readKnown(path)
	}
	for _, text := range []string{"0123abcd SEGV in f\n", "\ufeff# sanshift bugs, version 1\r\n\r\n  0123ABCD\t# later\r\n", "0123abcd"} {
		if known, err := read(text); err != nil || !maps.Equal(known, map[string]bool{"0123abcd": true}) {
			t.Errorf("%q: got %v, %v", text, known, err)
		}
	}
	for text, want := range map[string]string{"\nheap-buffer-overflow\n": `known:2: "heap-buffer-overflow" is no bug's id`, "# sanshift bugs, version 2\n": "update sanshift"} {
		if _, err := read(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v", text, err)
		}
	}
}
