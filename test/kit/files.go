package kit

import (
	"encoding/json"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sanshift/sanshift/profiler"
	"github.com/sanshift/sanshift/test/aflclient"
)

func CrashesIn(dir string) []string {
	paths, _ := filepath.Glob(filepath.Join(dir, "out", "default", "crashes", "id*"))
	return paths
}

// FilesBelow gives each file's content by its path, hidden ones too.
func FilesBelow(t *testing.T, path ...string) map[string]string {
	t.Helper()
	root, files := filepath.Join(path...), map[string]string{}
	Check(t, filepath.WalkDir(root, func(path string, entry os.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			files[strings.TrimPrefix(path, root+"/")] = Read(t, path)
		}
		return err
	}))
	return files
}

func InputsBelow(t *testing.T, path ...string) []string {
	t.Helper()
	return slices.Sorted(maps.Values(FilesBelow(t, path...)))
}

func FilesNamed(t *testing.T, pattern ...string) []string {
	found, err := filepath.Glob(filepath.Join(pattern...))
	Check(t, err)
	return found
}

func Write(t testing.TB, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	Check(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644)))
	return path
}

func Read(t testing.TB, path ...string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	Check(t, err)
	return string(content)
}

// CopyOf returns a scratch copy of a folder of testdata.
func CopyOf(t testing.TB, folder string) string {
	t.Helper()
	dir := t.TempDir()
	Check(t, os.CopyFS(dir, os.DirFS(filepath.Join(Testdata, folder))))
	return dir
}

func ReadTrace(t testing.TB, path string) (lines []profiler.Stats) {
	t.Helper()
	for line := range strings.Lines(Read(t, path)) {
		var stats profiler.Stats
		Check(t, json.Unmarshal([]byte(line), &stats))
		lines = append(lines, stats)
	}
	return lines
}

// ContentsOf reads the files in the folders that match a pattern.
func ContentsOf(t testing.TB, pattern ...string) (contents []string) {
	paths, _ := filepath.Glob(filepath.Join(append(pattern, "*")...))
	for _, path := range paths {
		if info, err := os.Stat(path); err != nil || !info.IsDir() {
			contents = append(contents, Read(t, path))
		}
	}
	return contents
}

// Logged starts a bundle whose warnings can be read.
func Logged(t *testing.T, o aflclient.Options) (f Fuzzed, log func() string) {
	stderr, err := os.Create(filepath.Join(t.TempDir(), "stderr"))
	Check(t, err)
	t.Cleanup(func() { Check(t, stderr.Close()) })
	o.Stderr = stderr
	return UnderFuzzer(t, o), func() string { return Read(t, stderr.Name()) }
}
