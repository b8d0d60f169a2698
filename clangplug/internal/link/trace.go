package link

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/sanshift/sanshift/clangplug/internal/files"
	"github.com/sanshift/sanshift/internal/toolchain"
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

// traceLink runs the linker with the user's arguments, and has it list the files that it read.
func traceLink(ctx context.Context, llvm *toolchain.Toolchain, linker string, words []string, scratch string) (linkTrace, error) {
	// GNU ld names an archive's members only when asked twice.
	tracing, given := []string{"--trace", "--trace"}, ParseCommandLine(WordArgs(words...))
	dependencies := given.Last("dependency-file", filepath.Join(scratch, "dependencies"))
	isListed, err := listsDependencies(ctx, llvm, linker)
	if err != nil {
		return linkTrace{}, err
	}
	if isListed && !given.Has("dependency-file") {
		tracing = append(tracing, "--dependency-file="+dependencies)
	}
	cmd, err := files.Command(ctx, scratch, linker, slices.Concat(tracing, words), nil)
	if err != nil {
		return linkTrace{}, err
	}
	var printed bytes.Buffer
	cmd.Stdout = &printed
	failure := cmd.Run()
	loaded, rest := parseTrace(printed.String(), files.IsFile)
	if given.Has("trace", "verbose", "print-map") {
		rest = printed.String()
	}
	if _, err := os.Stdout.WriteString(rest); err != nil || failure != nil {
		return linkTrace{}, cmp.Or(failure, err)
	}
	// GNU ld gives a script's name as it was asked for, and not where it was found.
	locate := func(name string) string {
		if files.IsFile(name) {
			return name
		}
		return files.Find(name, given.Values("library-path"))
	}
	if !isListed {
		return linkTrace{loaded, scriptsNamedBy(words, locate)}, nil
	}
	text, err := os.ReadFile(dependencies)
	if errors.Is(err, fs.ErrNotExist) { // it was only asked for its version, or the like
		return linkTrace{}, nil
	}
	if err != nil {
		return linkTrace{}, err
	}
	if strings.Contains("\n"+printed.String(), "\n"+moldPrefix) {
		if loaded, err = linkedByMold(ctx, linker, given, loaded, scratch); err != nil {
			return linkTrace{}, err
		}
	}
	return linkTrace{loaded, parseDependencies(string(text), locate)}, nil
}

// listsDependencies reports whether a linker takes --dependency-file, as binutils' do from 2.35 on.
func listsDependencies(ctx context.Context, llvm *toolchain.Toolchain, linker string) (bool, error) {
	info, err := os.Stat(linker)
	if err != nil {
		return false, err
	}
	path, err := llvm.Cached("linkers/"+files.Digest(fmt.Append(nil, linker, info.ModTime(), info.Size()))+".help", func(out string) error {
		help, _ := toolchain.RunIn(ctx, "", linker, "--help") // a script in a linker's place may refuse that
		return os.WriteFile(out, []byte(help), 0o644)
	})
	if err != nil {
		return false, err
	}
	help, err := os.ReadFile(path)
	return bytes.Contains(help, []byte("-dependency-file")), err
}

var scriptOption = regexp.MustCompile(`^--?(?:T|dT|script|default-script|version-script|dynamic-list|retain-symbols-file)(?:=|$)|^-T`)

// scriptsNamedBy finds the scripts and lists that a command line names, for a linker that does not tell.
func scriptsNamedBy(words []string, locate func(name string) string) (paths []string) {
	for i, word := range words {
		option := scriptOption.FindString(word)
		name := word[len(option):]
		if name == "" && i+1 < len(words) {
			name = words[i+1]
		}
		if path := locate(name); option != "" && path != "" {
			paths = append(paths, path)
		}
	}
	return paths
}

// moldPrefix begins the lines of mold's trace, which names every member of an archive, linked or not.
const moldPrefix = "trace: "

// linkedByMold links again to get a link map, and keeps only the members that show in it.
func linkedByMold(ctx context.Context, linker string, given CommandLine, traced []loadedFile, scratch string) ([]loadedFile, error) {
	path := filepath.Join(scratch, "map")
	words, err := files.ViaResponseFile(scratch, append(given.withoutOutputs().words(), "-Map="+path, "-o", path+".out"))
	if err != nil {
		return nil, err
	}
	if _, err := toolchain.RunIn(ctx, "", linker, words...); err != nil {
		return nil, err
	}
	text, err := os.ReadFile(path)
	return inMap(traced, string(text)), err
}

// inMap drops the members that have no section in a link map, whose lines end in "ARCHIVE(MEMBER):(SECTION)". If
// several members share a name, the number that stays is how often one section of that name repeats.
func inMap(traced []loadedFile, text string) []loadedFile {
	sections, members := map[string]int{}, map[string]int{}
	for _, match := range mapLine.FindAllStringSubmatch(text, -1) {
		sections[match[1]]++
		members[match[2]] = max(members[match[2]], sections[match[1]])
	}
	return slices.DeleteFunc(slices.Clone(traced), func(file loadedFile) bool {
		name := file.path + "(" + file.member + ")"
		members[name]--
		return file.member != "" && members[name] < 0
	})
}

var mapLine = regexp.MustCompile(`(?m)^ *\w+ +\d+ +\d+ +((.*\)):\(.*\))$`)

// parseTrace takes the lines that name a file out of what a linker has printed.
func parseTrace(text string, exists func(path string) bool) (loaded []loadedFile, rest string) {
	var others strings.Builder
	for line := range strings.Lines(text) {
		if file, ok := parseTraceLine(strings.TrimPrefix(strings.TrimSuffix(line, "\n"), moldPrefix), exists); ok {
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

// parseDependencies reads a linker's dependency file, in which each input has an empty rule of its own. Only some
// linkers escape the names, so both readings are tried. locate gives a name's path, or "" if there is no such file.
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
