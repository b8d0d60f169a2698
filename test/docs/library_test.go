// Package docs runs the examples of the manual.
package docs

import (
	"bytes"
	"context"
	"fmt"
	"go/format"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
	"time"
)

// fencedBlock matches a block of Markdown, with its language and its text.
var fencedBlock = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")

// The page's blocks are taken in order: c is parse.c, sh is run, and each go is a program that must print the text after it.
func TestTheLibrarysExamplesPrintWhatThePageSays(t *testing.T) {
	if testing.Short() {
		t.Skip("needs LLVM")
	}
	page, err := os.ReadFile("../../docs/library.md")
	if err != nil {
		t.Fatal(err)
	}
	dependOnAllSources(t)
	bin, dir := t.TempDir(), t.TempDir()
	t.Setenv("CGO_ENABLED", "0")
	t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
	run(t, ".", "go", "build", "-o", bin, "../../cmd/...")

	blocks, examples := fencedBlock.FindAllStringSubmatch(string(page), -1), 0
	for i := 0; i < len(blocks); i++ {
		switch language, text := blocks[i][1], blocks[i][2]; {
		case language == "c":
			write(t, filepath.Join(dir, "parse.c"), text)
		case language == "sh":
			run(t, dir, "sh", "-ec", text)
		case language == "go" && i+1 < len(blocks) && blocks[i+1][1] == "text":
			i++
			examples++
			t.Run(fmt.Sprint("example ", examples), func(t *testing.T) { checkExample(t, dir, text, blocks[i][2]) })
		default:
			t.Fatalf("this block is not tested:\n%s", blocks[i][0])
		}
	}
	if examples == 0 {
		t.Error("found no examples")
	}
}

// dependOnAllSources keeps `go test` from reusing a result after the product has changed. It knows only of the
// folders that the test reads itself, and not of those that `go build` reads.
func dependOnAllSources(t *testing.T) {
	err := filepath.WalkDir("../..", func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && entry.Name() == ".git" {
			return fs.SkipDir
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

// checkExample compiles a program that lies outside the module, and so can import only what a user can.
func checkExample(t *testing.T, dir, source, want string) {
	if formatted, err := format.Source([]byte(source)); err != nil || string(formatted) != source {
		t.Errorf("it is not as gofmt writes it: %v", err)
	}
	program := filepath.Join(t.TempDir(), "example")
	write(t, program+".go", source)
	run(t, ".", "go", "build", "-o", program, program+".go")
	if got := run(t, dir, program); got != want {
		t.Errorf("it prints\n%sand the page says\n%s", got, want)
	}
}

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
}

// run gives the standard output of a command that must succeed.
func run(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
	defer cancel()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Stderr, cmd.WaitDelay = dir, &stderr, time.Second
	stdout, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, stdout, &stderr)
	}
	return string(stdout)
}
