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
	"slices"
	"strings"

	"github.com/sanshift/sanshift/internal/notes"
)

//go:embed pages.html
var pagesText string

// Percent is the share of the file's lines that are reached.
func (f *File) Percent() float64 { return 100 * float64(f.Reached()) / float64(len(f.Lines)) }

func (f *File) functions() []notes.Function {
	return slices.SortedFunc(maps.Keys(f.Functions), func(a, b notes.Function) int { return cmp.Or(a.Line-b.Line, cmp.Compare(a.Name, b.Name)) })
}

// Write makes lcov.info, index.html and a page for each file.
func Write(folder string, files []*File, warn func(string)) error {
	pages := template.Must(template.New("").Parse(pagesText))
	render := func(name, page string, data any) error {
		var text bytes.Buffer
		return errors.Join(pages.ExecuteTemplate(&text, page, data), os.WriteFile(filepath.Join(folder, name), text.Bytes(), 0o644))
	}
	err := os.MkdirAll(folder, 0o755)
	if err == nil {
		err = errors.Join(os.WriteFile(filepath.Join(folder, "lcov.info"), lcov(files, warn), 0o644), render("index.html", "index", files))
	}
	for i := 0; i < len(files) && err == nil; i++ {
		err = render(fmt.Sprintf("file%d.html", i), "file", files[i].listing())
	}
	if err != nil {
		return fmt.Errorf("%w: choose another folder with -o", err)
	}
	return nil
}

type listing struct {
	*File
	Missing   error
	Unreached []notes.Function
	Rows      []row
}

type row struct {
	Number int
	Text   string
	Count  *count // nil for a line without code
}

func (f *File) listing() listing {
	source, err := os.ReadFile(f.Path)
	l := listing{File: f, Missing: err, Unreached: slices.DeleteFunc(f.functions(), func(n notes.Function) bool { return f.Functions[n].Inputs > 0 })}
	for line := range strings.Lines(string(source)) {
		l.Rows = append(l.Rows, row{len(l.Rows) + 1, strings.TrimRight(line, "\r\n"), f.Lines[len(l.Rows)+1]})
	}
	return l
}
