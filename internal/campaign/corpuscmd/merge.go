package corpuscmd

import (
	"cmp"
	"context"
	"crypto/sha1"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/sanshift/sanshift/internal/abi"
	"github.com/sanshift/sanshift/internal/run/judge"
	"github.com/sanshift/sanshift/internal/workdir/corpus"
	"github.com/sanshift/sanshift/internal/workdir/saved"
)

var foldersApart = map[judge.Outcome]string{judge.Crash: "crashes", judge.Timeout: saved.HangsName, judge.OutOfMemory: saved.OutOfMemoryName}

// Merge adds to the output what it needs to have all features of the sources. What is there already stays.
// Inputs that do not end well are copied to the folder apart.
func Merge(ctx context.Context, o Options, output, apart string) (sum Summary, err error) {
	files, err := list(o.Sources)
	if err = cmp.Or(err, keepOutOf(o.Sources, output, apart)); err != nil {
		return sum, err
	}
	if len(corpus.Instances(output)) > 0 {
		return sum, fmt.Errorf("%s is a campaign's folder: merge into another, and give that to the campaign with -i", output)
	}
	if err := os.MkdirAll(output, 0o755); err != nil {
		return sum, fmt.Errorf("%w: choose another folder with -o", err)
	}
	if corpus.Contains(output, apart) {
		return sum, fmt.Errorf("%s lies in %s, where a fuzzer would take its crashes for seeds: choose another with --apart", apart, output)
	}
	present, err := corpus.List(output)
	if err != nil {
		return sum, err
	}
	s, err := open(ctx, o, slices.Concat(present, files), apart, false)
	if err != nil {
		return sum, err
	}
	defer func() { err = errors.Join(err, s.engine.Close()) }()
	s.keep = func(f Failure, content []byte) error {
		return write(filepath.Join(apart, foldersApart[f.Outcome]), content)
	}
	var c choice[input]
	err = s.run(ctx, present, func(in input, coverage []byte) { c.offer(in, coverage, true) })
	if err == nil {
		err = s.run(ctx, byPreference(files), func(in input, coverage []byte) { c.offer(in, coverage, false) })
	}
	if err != nil {
		return sum, err
	}
	if err := s.checkReading(ctx); err != nil {
		return sum, err
	}
	for _, in := range c.chosen() {
		content, err := in.Read(s.engine.InputLimit)
		if err == nil && sha1.Sum(content) != in.name {
			err = fmt.Errorf("%s has changed meanwhile: merge again, or stop its fuzzer first", in.Path)
		}
		if err == nil {
			err = write(output, content)
		}
		if err != nil {
			return sum, err
		}
		present = append(present, in.File)
	}
	s.count(present)
	s.cover(c.seen)
	return s.Summary, nil
}

// cover counts the edges that are new.
func (s *session) cover(coverage []byte) {
	for edge := range abi.Hits(coverage) {
		s.edges[edge] = true
	}
	s.Edges = len(s.edges)
}

func (s *Summary) count(kept []corpus.File) {
	for _, file := range kept {
		s.Kept, s.KeptBytes = s.Kept+1, s.KeptBytes+file.Size
	}
}

// write has an input appear whole, under the name that libFuzzer would give it.
func write(folder string, content []byte) error {
	return saved.Whole(filepath.Join(folder, name(sha1.Sum(content)).String()), content)
}
