// Package cover finds the source lines that a corpus reaches.
package cover

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sanshift/sanshift/internal/bundle"
	"github.com/sanshift/sanshift/internal/corpus"
	"github.com/sanshift/sanshift/internal/engine"
	"github.com/sanshift/sanshift/internal/notes"
	"github.com/sanshift/sanshift/internal/variants"
)

// File is a source file. Its counts are of the inputs that reach a line or a function.
type File struct {
	Path      string
	Lines     map[int]*count
	Functions map[notes.Function]*count
}

// count counts each input once, however many flags stand for the line.
type count struct{ Inputs, last int }

// Reached is the number of lines that any input reaches.
func (f *File) Reached() int { return reached(f.Lines) }

func reached[K comparable](counts map[K]*count) (n int) {
	for _, c := range counts {
		n += min(c.Inputs, 1)
	}
	return n
}

func countFor[K comparable](counts map[K]*count, key K) *count {
	if counts[key] == nil {
		counts[key] = &count{}
	}
	return counts[key]
}

// The C and C++ libraries' own headers are not the user's code. Any other header is.
func isSystem(path string) bool {
	return slices.ContainsFunc([]string{"/include/c++/", "/lib/clang/", "-linux-gnu/bits/", "-linux-gnu/c++/"}, func(part string) bool { return strings.Contains(path, part) })
}

// table says what each byte of the coverage map counts for.
type table struct {
	files map[string]*File
	flags [][]*count
}

func readTable(b *bundle.Bundle) (*table, error) {
	t := &table{files: map[string]*File{}, flags: make([][]*count, b.MapSize)}
	var module bytes.Buffer
	err := b.CopyVariant(&module, variants.Inspector.Name)
	err = errors.Join(err, t.add(module.Bytes(), 0))
	for name, offset := range b.Inspection.Offsets {
		module.Reset()
		err = errors.Join(err, b.CopyLibrary(&module, name, variants.Inspector.Name), t.add(module.Bytes(), offset))
	}
	if err == nil && len(t.files) == 0 {
		err = fmt.Errorf("%s has no line tables: compile it without -g0", b.Program)
	}
	return t, err
}

func (t *table) add(module []byte, offset int) error {
	n, err := notes.Read(bytes.NewReader(module))
	if err != nil {
		return err
	}
	if offset < 0 || offset+notes.FirstFlag+len(n.Flags) > len(t.flags) {
		return errors.New("the bundle's lines do not fit its map: build it again")
	}
	for i, lines := range n.Flags {
		counts := &t.flags[offset+notes.FirstFlag+i]
		for _, line := range slices.DeleteFunc(lines, func(l notes.Line) bool { return isSystem(l.Path) }) {
			if t.files[line.Path] == nil {
				t.files[line.Path] = &File{line.Path, map[int]*count{}, map[notes.Function]*count{}}
			}
			f := t.files[line.Path]
			*counts = append(*counts, countFor(f.Lines, line.Number), countFor(f.Functions, *line.Function))
			// A function's first line is reached with the function, as for gcov, though it may have no code.
			if line.Line > 0 {
				*counts = append(*counts, countFor(f.Lines, line.Line))
			}
		}
	}
	return nil
}

// Measure runs every input of a folder. One that crashes or hangs counts as far as it gets.
func Measure(ctx context.Context, job engine.Job, folder string, progress func(done, total int)) (files []*File, err error) {
	job.Inspect = true
	e, err := engine.Open(ctx, job, engine.Config{})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, e.Close()) }()
	t, err := readTable(e.Bundle)
	if err != nil {
		return nil, err
	}
	inputs, err := corpus.Load(folder, e.InputLimit)
	if err != nil {
		return nil, err
	}
	for i, input := range inputs {
		if _, err := e.Run(ctx, input, e.DefaultTimeout()); err != nil {
			return nil, err
		}
		for at, flag := range e.Coverage {
			for _, c := range t.flags[at] {
				if flag != 0 && c.last <= i {
					c.Inputs, c.last = c.Inputs+1, i+1
				}
			}
		}
		progress(i+1, len(inputs))
	}
	return slices.SortedFunc(maps.Values(t.files), func(a, b *File) int { return strings.Compare(a.Path, b.Path) }), nil
}
