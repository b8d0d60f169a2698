// Package cover finds the source lines that a corpus reaches, and the branches that keep it from the rest. It also finds, of a program without source, the blocks.
package cover

import (
	"bytes"
	"cmp"
	"context"
	"crypto/md5"
	"debug/elf"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/sanshift/sanshift/internal/abi"
	"github.com/sanshift/sanshift/internal/bundle"
	"github.com/sanshift/sanshift/internal/bundle/notes"
	"github.com/sanshift/sanshift/internal/bundle/variants"
	"github.com/sanshift/sanshift/internal/diagnose/symbols"
	"github.com/sanshift/sanshift/internal/run/engine"
	"github.com/sanshift/sanshift/internal/run/replay"
	"github.com/sanshift/sanshift/internal/workdir/corpus"
)

// SourceFile is a source file. Its counts are of the inputs that reach a line or a function.
type SourceFile struct {
	Path      string
	Lines     map[int]*count
	Functions map[notes.SourceFunction]*count
	Ways      map[way]*count
	notes.SourceFile
	// Changed is set if the file on disk is not the one that was compiled.
	Changed bool
}

// way is one way out of one of a line's branches.
type way struct{ line, ordinal, way int }

// Share is so many of a whole.
type Share struct{ Reached, Of int }

// Percent is 0 if there is nothing to reach.
func (s Share) Percent() float64 { return 100 * float64(s.Reached) / float64(max(s.Of, 1)) }

func (s Share) plus(other Share) Share { return Share{s.Reached + other.Reached, s.Of + other.Of} }

// Totals is how much of some files any input reaches.
type Totals struct{ Lines, Branches, Functions Share }

// Sum adds up files.
func Sum(files ...*SourceFile) (s Totals) {
	for _, f := range files {
		s = Totals{s.Lines.plus(shareOf(f.Lines)), s.Branches.plus(shareOf(f.Ways)), s.Functions.plus(shareOf(f.Functions))}
	}
	return s
}

// count counts each input once, however many flags stand for the line.
type count struct{ Inputs, last int }

func shareOf[K comparable](counts map[K]*count) (s Share) {
	for _, c := range counts {
		s = s.plus(Share{min(c.Inputs, 1), 1})
	}
	return s
}

func countFor[K comparable](counts map[K]*count, key K) *count {
	if counts[key] == nil {
		counts[key] = &count{}
	}
	return counts[key]
}

// The C and C++ libraries' own headers are not the user's code. Any other header is.
var systemHeader = regexp.MustCompile(`/include/c\+\+/|/lib/clang/|-linux-gnu/(bits|sys|gnu|c\+\+)/|/usr/include/(bits/|sys/|` +
	`(argp|argz|byteswap|ctype|inttypes|math|pthread|stdio|stdlib|string|strings|threads|unistd|wchar|wctype)\.h$)`)

// hasChanged goes by checksums or, where the compiler has left none, by the time of the build.
func (f *SourceFile) hasChanged(built int64) bool {
	text, err := os.ReadFile(f.Path)
	if err != nil || f.Checksums == nil {
		return err == nil && bundle.SourceOf(f.Path).Modified > built
	}
	sum := fmt.Sprintf("%x", md5.Sum(text))
	return slices.ContainsFunc(f.Checksums, func(compiled string) bool { return len(compiled) == len(sum) && compiled != sum })
}

// table says what each byte of the coverage map counts for.
type table struct {
	files map[string]*SourceFile
	flags [][]*count
	graph
	// firstInputs numbers, from 1, the first input that has set each flag.
	firstInputs []int32
}

func readTable(b *bundle.Bundle) (*table, error) {
	t := &table{files: map[string]*SourceFile{}, flags: make([][]*count, b.MapSize), graph: newGraph(b.MapSize), firstInputs: make([]int32, b.MapSize)}
	var module bytes.Buffer
	err := b.CopyVariant(&module, variants.Inspector.Name)
	err = errors.Join(err, t.add(module.Bytes(), 0))
	for _, name := range slices.Sorted(maps.Keys(b.Inspection.Offsets)) {
		module.Reset()
		err = errors.Join(err, b.CopyLibrary(&module, name, variants.Inspector.Name), t.add(module.Bytes(), b.Inspection.Offsets[name]))
	}
	maps.DeleteFunc(t.files, func(_ string, f *SourceFile) bool { return f == nil })
	for _, f := range t.files {
		f.Changed = f.hasChanged(b.Source.Modified)
	}
	if err == nil && len(t.files) == 0 {
		err = fmt.Errorf("%s has no line tables: compile it without -g0", b.Program)
	}
	return t, err
}

func (t *table) add(module []byte, offset int) error {
	file, err := elf.NewFile(bytes.NewReader(module))
	if err != nil {
		return err
	}
	n, err := notes.Read(file)
	if err != nil {
		return err
	}
	first := offset + notes.FirstFlag
	if offset < 0 || first+len(n.Segments) > len(t.flags) {
		return errors.New("the bundle's lines do not fit its map: build it again")
	}
	for _, b := range n.Branches {
		for i, w := range b.Ways {
			if f, counts := t.file(b.Path), &t.flags[first+int(w.To)]; f != nil {
				*counts = append(*counts, countFor(f.Ways, way{b.Number, b.Ordinal, i}))
			}
		}
	}
	t.graph.add(n, int32(first))
	for i, s := range n.Segments {
		counts := &t.flags[first+i]
		for _, line := range s.Lines {
			f := t.file(line.Path)
			if f == nil {
				continue
			}
			*counts = append(*counts, countFor(f.Lines, line.Number), countFor(f.Functions, *line.SourceFunction))
			// A function's first line is reached with the function, as for gcov, though it may have no code.
			if line.Line > 0 {
				*counts = append(*counts, countFor(f.Lines, line.Line))
			}
		}
	}
	for path, source := range n.Sources {
		if f := t.files[path]; f != nil {
			f.Checksums, f.Optimised = append(f.Checksums, source.Checksums...), f.Optimised || source.Optimised
		}
	}
	return nil
}

// file is nil for a header of the system's, and for Rust's standard library.
func (t *table) file(path string) *SourceFile {
	f, known := t.files[path]
	if !known && !systemHeader.MatchString(path) && !symbols.IsOfRust(path) {
		f = newFile(path)
	}
	t.files[path] = f
	return f
}

func newFile(path string) *SourceFile {
	return &SourceFile{Path: path, Lines: map[int]*count{}, Functions: map[notes.SourceFunction]*count{}, Ways: map[way]*count{}}
}

// Coverage is what a corpus reaches.
type Coverage struct {
	// Files may be none for a program without source, which alone has Modules.
	Files   []*SourceFile
	Modules []*Binary
	// Blockers and Uncalled say why the rest is not reached, the largest first.
	Blockers []Blocker
	Uncalled []Uncalled
}

// mapCounter counts what each input's map shows.
type mapCounter interface {
	note(coverage []byte, input int)
	result() Coverage
}

func (c *count) note(input int) {
	if c.last <= input {
		c.Inputs, c.last = c.Inputs+1, input+1
	}
}

func (t *table) note(coverage []byte, input int) {
	for flag := range abi.Hits(coverage) {
		t.firstInputs[flag] = cmp.Or(t.firstInputs[flag], int32(input+1))
		for _, c := range t.flags[flag] {
			c.note(input)
		}
	}
}

func (t *table) result() Coverage {
	files := slices.DeleteFunc(slices.Collect(maps.Values(t.files)), func(f *SourceFile) bool { return f == nil })
	slices.SortFunc(files, func(a, b *SourceFile) int { return strings.Compare(a.Path, b.Path) })
	return Coverage{Files: files}
}

// Measure runs every input. One that crashes or hangs counts as far as it gets.
func Measure(ctx context.Context, job engine.Job, files []corpus.File, progress func(done, total int)) (r Coverage, err error) {
	s, err := replay.Open(ctx, job, replay.Options{Lines: true, Shallow: replay.ShallowOnce})
	if err != nil {
		return r, err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	var t mapCounter = newBlockTally(s.Engine.Pool.Host.CoveredFiles)
	if !s.Engine.Spec.Bundle.Emulated() {
		if t, err = readTable(s.Engine.Spec.Bundle); err != nil {
			return r, err
		}
	}
	if _, err := replay.Probe(ctx, job, files); err != nil {
		return r, err
	}
	var ran []corpus.File
	// A blocker is shown with the first input that comes nearest, so the small ones run first.
	err = s.Each(slices.SortedStableFunc(slices.Values(files), func(a, b corpus.File) int { return cmp.Compare(a.Size, b.Size) }), func(file corpus.File, input []byte) error {
		s.Engine.Pool.Nearest.Input = uint64(len(ran) + 1)
		_, err := s.Engine.Run(ctx, input, s.Timeout())
		t.note(s.Engine.Coverage, len(ran))
		ran = append(ran, file)
		progress(len(ran)+s.LeftOut, len(files))
		return err
	})
	if err == nil && ran == nil {
		err = errors.New("no input could be run: see the warnings above")
	}
	r = t.result()
	if lines, hasSource := t.(*table); hasSource && err == nil {
		r.Blockers, r.Uncalled = lines.blockers(s.Engine.Pool.Nearest, ran), lines.uncalledFunctions()
	}
	return r, err
}
