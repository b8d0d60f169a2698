package cover

import (
	"bytes"
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"html/template"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/ianlancetaylor/demangle"

	"github.com/sanshift/sanshift/internal/bundle/notes"
	"github.com/sanshift/sanshift/internal/web/pages"
)

//go:embed pages.html
var pagesText string

// OptimisedNote goes with files of which AnyOptimised is true.
const OptimisedNote = "This is optimised code, in which the compiler has merged, moved and dropped lines and branches. Build with -O0 for an exact picture."

// AnyOptimised reports whether the optimiser has had any of the files' code.
func AnyOptimised(files ...*File) bool {
	return slices.ContainsFunc(files, func(f *File) bool { return f.Optimised })
}

func (f *File) functions() []notes.SourceFunction {
	return slices.SortedFunc(maps.Keys(f.Functions), func(a, b notes.SourceFunction) int { return cmp.Or(a.Line-b.Line, cmp.Compare(a.Name, b.Name)) })
}

func (f *File) waysByLine() map[int][]way {
	lines := map[int][]way{}
	for _, w := range slices.SortedFunc(maps.Keys(f.Ways), func(a, b way) int { return cmp.Or(a.turn-b.turn, a.way-b.way) }) {
		lines[w.line] = append(lines[w.line], w)
	}
	return lines
}

// Write makes blocks.drcov for modules, and for files lcov.info, index.html and a page for each. It gives the paths that the user is to open.
func Write(folder string, r Result, warn func(string)) (written []string, err error) {
	err = errors.Join(os.MkdirAll(folder, 0o755), removeEarlierPages(folder))
	if err == nil && r.Modules != nil {
		written = append(written, filepath.Join(folder, "blocks.drcov"))
		err = os.WriteFile(written[0], drcov(r.Modules), 0o644)
	}
	if err == nil && len(r.Files) > 0 {
		written = append(written, filepath.Join(folder, "lcov.info"), filepath.Join(folder, "index.html"))
		err = writeLines(folder, r.Files, warn)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: choose another folder with -o", err)
	}
	return written, nil
}

func writeLines(folder string, files []*File, warn func(string)) error {
	templates := pages.Parse(pagesText, template.FuncMap{
		"sum": Sum, "total": func() Summary { return Sum(files...) }, "demangled": func(name string) string { return demangle.Filter(name) },
		"anyOptimised": func() bool { return AnyOptimised(files...) }, "optimisedNote": func() string { return OptimisedNote },
	})
	render := func(name, page string, data any) error {
		var text bytes.Buffer
		return errors.Join(templates.ExecuteTemplate(&text, page, data), os.WriteFile(filepath.Join(folder, name), text.Bytes(), 0o644))
	}
	err := errors.Join(os.WriteFile(filepath.Join(folder, "lcov.info"), lcov(files, warn), 0o644), render("index.html", "index", files))
	for i := 0; i < len(files) && err == nil; i++ {
		err = render(fmt.Sprintf("file%d.html", i), "file", files[i].listing())
	}
	return err
}

var pageName = regexp.MustCompile(`^file\d+\.html$`)

// removeEarlierPages knows ours by their name, and by their link to the index.
func removeEarlierPages(folder string) (err error) {
	entries, _ := os.ReadDir(folder) // writing to it will tell
	for _, entry := range entries {
		if path := filepath.Join(folder, entry.Name()); pageName.MatchString(entry.Name()) {
			if text, _ := os.ReadFile(path); bytes.Contains(text, []byte(`<a href="index.html">All files</a>`)) {
				err = errors.Join(err, os.Remove(path))
			}
		}
	}
	return err
}

type listing struct {
	*File
	Missing   error
	Unreached []notes.SourceFunction
	Rows      []row
}

type row struct {
	Number   int
	Text     string
	Count    *count // nil for a line without code
	Branches Share
}

func (f *File) listing() listing {
	source, err := os.ReadFile(f.Path)
	l := listing{File: f, Missing: err, Unreached: slices.DeleteFunc(f.functions(), func(n notes.SourceFunction) bool { return f.Functions[n].Inputs > 0 })}
	if f.Changed {
		return l
	}
	ways := f.waysByLine()
	for line := range strings.Lines(string(source)) {
		r := row{Number: len(l.Rows) + 1, Text: strings.TrimRight(line, "\r\n"), Count: f.Lines[len(l.Rows)+1]}
		for _, w := range ways[r.Number] {
			r.Branches = r.Branches.plus(Share{min(f.Ways[w].Inputs, 1), 1})
		}
		l.Rows = append(l.Rows, r)
	}
	return l
}
