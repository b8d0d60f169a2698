package link

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestSharedLibrary(t *testing.T) {
	both, archive := t.TempDir(), t.TempDir()
	for _, path := range []string{filepath.Join(both, "libz.so"), filepath.Join(both, "libz.a"), filepath.Join(archive, "libz.a")} {
		if err := os.WriteFile(path, nil, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	for line, want := range map[string]string{
		"-lz -LBOTH":               "-lz",
		"-LBOTH -LARCHIVE -l z":    "-lz",
		"-LARCHIVE -LBOTH -lz":     "",
		"-LBOTH -lzip":             "",
		"-lz":                      "",
		"-LBOTH -Bstatic -lz":      "",
		"-LBOTH -Bstatic -dy -lz":  "-lz",
		"-l:libz.so.1":             "-l:libz.so.1",
		"-l:libz.a /lib/libz.a":    "",
		"-o libz.so /lib/libz.so":  "/lib/libz.so",
		"/lib/libzip.so libz.sort": "",

		"-LBOTH --push-state -Bstatic --pop-state -lz":           "-lz",
		"-LBOTH -Bstatic --push-state -Bdynamic --pop-state -lz": "",
	} {
		words := strings.Fields(strings.NewReplacer("BOTH", both, "ARCHIVE", archive).Replace(line))
		if got := ParseCommandLine(WordArgs(words...)).SharedLibrary("z"); got != want {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}
