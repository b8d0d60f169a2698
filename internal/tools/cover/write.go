package cover

import (
	"bytes"
	"cmp"
	_ "embed"
	"encoding/json"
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
	"github.com/sanshift/sanshift/internal/workdir"
	"github.com/sanshift/sanshift/internal/workdir/saved"
)

//go:embed pages.html
var pagesText string

// OptimisedNote goes with files of which AnyOptimised is true.
const OptimisedNote = "This is optimised code, in which the compiler has merged, moved and dropped lines and branches. Build with -O0 for an exact picture."

// AnyOptimised reports whether the optimiser has had any of the files' code.
func AnyOptimised(files ...*SourceFile) bool {
	return slices.ContainsFunc(files, func(f *SourceFile) bool { return f.Optimised })
}

func (f *SourceFile) functions() []notes.SourceFunction {
	return slices.SortedFunc(maps.Keys(f.Functions), func(a, b notes.SourceFunction) int { return cmp.Or(a.Line-b.Line, cmp.Compare(a.Name, b.Name)) })
}

func (f *SourceFile) waysByLine() map[int][]way {
	lines := map[int][]way{}
	for _, w := range slices.SortedFunc(maps.Keys(f.Ways), func(a, b way) int { return cmp.Or(a.ordinal-b.ordinal, a.way-b.way) }) {
		lines[w.line] = append(lines[w.line], w)
	}
	return lines
}

// Write makes blocks.drcov for modules, and for files lcov.info, blockers.json, index.html and a page for each. It gives the paths that the user is to open.
func Write(folder string, r Coverage, warn func(string)) (written []string, err error) {
	if err := checkOwn(folder, r); err != nil {
		return nil, err
	}
	err = errors.Join(saved.Folder(folder), removeEarlierPages(folder))
	if err == nil && r.Modules != nil {
		written = append(written, filepath.Join(folder, "blocks.drcov"))
		err = saved.Whole(written[0], drcov(r.Modules))
	}
	if err == nil && len(r.Files) > 0 {
		written = append(written, filepath.Join(folder, "lcov.info"), filepath.Join(folder, "index.html"))
		err = writeLines(folder, r, warn)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: choose another folder with -o", err)
	}
	return written, nil
}

// blockersFile is what blockers.json holds.
type blockersFile struct {
	Version  int        `json:"version"`
	Blockers []Blocker  `json:"blockers"`
	Uncalled []Uncalled `json:"uncalled"`
}

func writeLines(folder string, r Coverage, warn func(string)) error {
	files := r.Files
	templates := pages.Parse(pagesText, template.FuncMap{
		"sum": Sum, "total": func() Totals { return Sum(files...) }, "demangled": func(name string) string { return demangle.Filter(name) },
		"anyOptimised": func() bool { return AnyOptimised(files...) }, "optimisedNote": func() string { return OptimisedNote },
		"link": func(p Place) string {
			if at := slices.IndexFunc(files, func(f *SourceFile) bool { return f.Path == p.File }); at >= 0 {
				return fmt.Sprintf("file%d.html#L%d", at, p.Line)
			}
			return ""
		},
		"base": filepath.Base,
	})
	render := func(name, page string, data any) error {
		var text bytes.Buffer
		return errors.Join(templates.ExecuteTemplate(&text, page, data), saved.Whole(filepath.Join(folder, name), text.Bytes()))
	}
	// The index comes first, since it shows that the lcov.info beside it is ours.
	err := render("index.html", "index", r)
	if err == nil {
		text, _ := json.MarshalIndent(blockersFile{1, r.Blockers, r.Uncalled}, "", "  ") // it holds only numbers and strings
		err = errors.Join(saved.Whole(filepath.Join(folder, "lcov.info"), lcov(files, warn)), saved.Whole(filepath.Join(folder, "blockers.json"), append(text, '\n')))
	}
	for i := 0; i < len(files) && err == nil; i++ {
		err = render(fmt.Sprintf("file%d.html", i), "file", files[i].listing())
	}
	return err
}

var pageName = regexp.MustCompile(`^file\d+\.html$`)

// Each of our files holds one of these.
const (
	indexSign = "<title>Coverage</title>"
	pageSign  = `<a href="index.html">All files</a>`
	drcovSign = "DRCOV FLAVOR: drcov\nModule Table: version 2"
)

func holds(path, sign string) bool {
	text, _ := os.ReadFile(path) // one that cannot be read is not ours
	return bytes.Contains(text, []byte(sign))
}

// checkOwn fails if a result would take the place of a file of the user's.
func checkOwn(folder string, r Coverage) error {
	in := func(name string) string { return filepath.Join(folder, name) }
	isOurs := map[string]bool{}
	if r.Modules != nil {
		isOurs[in("blocks.drcov")] = holds(in("blocks.drcov"), drcovSign)
	}
	for i := range r.Files {
		page := in(fmt.Sprintf("file%d.html", i))
		isOurs[page] = holds(page, pageSign)
	}
	if len(r.Files) > 0 {
		isOurs[in("index.html")] = holds(in("index.html"), indexSign) && holds(in("index.html"), "% of the lines are reached")
		isOurs[in("blockers.json")] = holds(in("blockers.json"), `"uncalled": [`)
		isOurs[in("lcov.info")] = isOurs[in("index.html")]
	}
	for _, path := range slices.Sorted(maps.Keys(isOurs)) {
		if _, err := os.Lstat(path); err == nil && !isOurs[path] {
			return workdir.ErrNotOurs(path)
		}
	}
	return nil
}

func removeEarlierPages(folder string) (err error) {
	entries, _ := os.ReadDir(folder) // writing to it will tell
	for _, entry := range entries {
		if path := filepath.Join(folder, entry.Name()); pageName.MatchString(entry.Name()) && holds(path, pageSign) {
			err = errors.Join(err, os.Remove(path))
		}
	}
	return err
}

type listing struct {
	*SourceFile
	Missing   error
	Unreached []notes.SourceFunction
	Rows      []listedLine
}

type listedLine struct {
	Number   int
	Text     string
	Count    *count // nil for a line without code
	Branches Share
}

func (f *SourceFile) listing() listing {
	source, err := os.ReadFile(f.Path)
	l := listing{SourceFile: f, Missing: err, Unreached: slices.DeleteFunc(f.functions(), func(n notes.SourceFunction) bool { return f.Functions[n].Inputs > 0 })}
	if f.Changed {
		return l
	}
	ways := f.waysByLine()
	for line := range strings.Lines(string(source)) {
		r := listedLine{Number: len(l.Rows) + 1, Text: strings.TrimRight(line, "\r\n"), Count: f.Lines[len(l.Rows)+1]}
		for _, w := range ways[r.Number] {
			r.Branches = r.Branches.plus(Share{min(f.Ways[w].Inputs, 1), 1})
		}
		l.Rows = append(l.Rows, r)
	}
	return l
}
