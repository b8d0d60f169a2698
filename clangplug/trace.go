package clangplug

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// linkTrace is what a linker says of the files that it read.
type linkTrace struct {
	// loaded are the inputs, in order.
	loaded []loadedFile
	// read are all files, scripts and lists too.
	read []string
}

// loadedFile is a file, or a member of it.
type loadedFile struct{ path, member string }

// traceLink runs the linker as the user meant it to run, and has it tell what it read.
func traceLink(ctx context.Context, linker string, words []string, scratch string) (linkTrace, error) {
	// GNU ld names an archive's members only when asked twice.
	asking, given := []string{"--trace", "--trace"}, parseOptions(wordSteps(words...))
	dependencies := given.last("dependency-file", filepath.Join(scratch, "dependencies"))
	if !given.has("dependency-file") {
		asking = append(asking, "--dependency-file="+dependencies)
	}
	cmd, err := visibleCommand(ctx, scratch, linker, slices.Concat(asking, words), nil)
	if err != nil {
		return linkTrace{}, err
	}
	var printed bytes.Buffer
	cmd.Stdout = &printed
	failure := cmd.Run()
	loaded, rest := parseTrace(printed.String(), isFile)
	if given.has("trace", "verbose", "print-map") {
		rest = printed.String()
	}
	if _, err := os.Stdout.WriteString(rest); err != nil || failure != nil {
		return linkTrace{}, cmp.Or(failure, err)
	}
	text, err := os.ReadFile(dependencies)
	if errors.Is(err, fs.ErrNotExist) { // it was only asked for its version, or the like
		return linkTrace{}, nil
	}
	// GNU ld gives a script's name as it was asked for, and not where it was found.
	locate := func(name string) string {
		if isFile(name) {
			return name
		}
		return findFile(name, given.values("library-path"))
	}
	return linkTrace{loaded, parseDependencies(string(text), locate)}, err
}

// parseTrace takes the lines that name a file out of what a linker has printed.
func parseTrace(text string, exists func(path string) bool) (loaded []loadedFile, rest string) {
	var others strings.Builder
	for line := range strings.Lines(text) {
		if file, ok := parseTraceLine(strings.TrimPrefix(strings.TrimSuffix(line, "\n"), "trace: "), exists); ok {
			loaded = append(loaded, file)
		} else {
			others.WriteString(line)
		}
	}
	return loaded, others.String()
}

// parseTraceLine reads FILE, GNU ld's (ARCHIVE)MEMBER and the others' ARCHIVE(MEMBER).
// Any of the names may hold brackets itself.
func parseTraceLine(line string, exists func(path string) bool) (loadedFile, bool) {
	if exists(line) {
		return loadedFile{path: line}, true
	}
	for i, c := range line {
		switch {
		case c == ')' && line[0] == '(' && exists(line[1:i]):
			return loadedFile{line[1:i], line[i+1:]}, true
		case c == '(' && strings.HasSuffix(line, ")") && exists(line[:i]):
			return loadedFile{line[:i], line[i+1 : len(line)-1]}, true
		}
	}
	return loadedFile{}, false
}

// parseDependencies reads a rule for make, after which each file has an empty rule of
// its own. Only some linkers escape the names. A name that is no file's is located at "".
func parseDependencies(text string, locate func(name string) string) (paths []string) {
	unescape := strings.NewReplacer(`\ `, " ", `\#`, "#", "$$", "$", `\\`, `\`)
	for line := range strings.Lines(text) {
		if name, isRule := strings.CutSuffix(line, ":\n"); isRule {
			if path := cmp.Or(locate(name), locate(unescape.Replace(name))); path != "" {
				paths = append(paths, path)
			}
		}
	}
	return paths
}
