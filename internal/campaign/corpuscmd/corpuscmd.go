// Package corpuscmd runs whole corpora: to merge them, to shrink a campaign's queues, or as a regression test.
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
	"time"

	"github.com/zeebo/xxh3"
	"golang.org/x/sys/unix"

	"github.com/sanshift/sanshift/internal/bundle/variants"
	"github.com/sanshift/sanshift/internal/diagnose/explain"
	"github.com/sanshift/sanshift/internal/run/engine"
	"github.com/sanshift/sanshift/internal/run/judge"
	"github.com/sanshift/sanshift/internal/run/runner"
	"github.com/sanshift/sanshift/internal/workdir/corpus"
	"github.com/sanshift/sanshift/report"
)

// Options are those that all three share.
type Options struct {
	engine.Job
	// Sources are folders: plain ones, or those of campaigns.
	Sources  []string
	Progress func(done, total int)
	// Failed hears of each input that does not end well.
	Failed func(Failure)
}

// Failure is an input that crashes, hangs or runs out of memory.
type Failure struct {
	corpus.File
	Outcome judge.Outcome
	// What names the bug and its place. Report is empty if there is none.
	What, Report string
}

// Summary counts files. Distinct are those that differ in content, and Known those of the Failed that show only known bugs.
type Summary struct {
	Inputs, Distinct, Failed, Known, Kept, Edges int
	Bytes, KeptBytes                             int64
}

// name is the one that libFuzzer gives an input.
type name [sha1.Size]byte

func (n name) String() string { return fmt.Sprintf("%x", n[:]) }

// input is a file that has been read.
type input struct {
	corpus.File
	name name
}

// queuesOf are where a fuzzer's inputs lie. afl-fuzz moves them to the second while it resumes, and may be killed then.
func queuesOf(home string) []string {
	return []string{filepath.Join(home, "queue"), filepath.Join(home, "_resume")}
}

// listQueue takes a folder that is missing for empty.
func listQueue(folder string) ([]corpus.File, error) {
	if _, err := os.Stat(folder); errors.Is(err, os.ErrNotExist) {
		return nil, nil
	}
	return corpus.List(folder)
}

// list finds the inputs of the sources, which must not all be empty.
func list(sources []string) (all []corpus.File, err error) {
	for _, source := range sources {
		homes := corpus.Instances(source)
		if len(homes) == 0 {
			files, err := corpus.List(source)
			if all = append(all, files...); err != nil {
				return nil, fmt.Errorf("%w: name a folder of inputs, or a campaign's", err)
			}
		}
		for _, home := range homes {
			for _, queue := range queuesOf(home) {
				files, err := listQueue(queue)
				if all = append(all, files...); err != nil {
					return nil, err
				}
			}
		}
	}
	if len(all) == 0 {
		return nil, fmt.Errorf("there are no inputs in %q: name a folder of inputs, or a campaign's", sources)
	}
	return all, nil
}

// byPreference puts small inputs first. An empty one comes last, since afl-fuzz passes over it.
func byPreference(files []corpus.File) []corpus.File {
	slices.SortStableFunc(files, func(a, b corpus.File) int { return cmp.Compare(uint64(a.Size-1), uint64(b.Size-1)) })
	return files
}

// session runs the inputs of one command.
type session struct {
	Options
	Summary
	engine *engine.Engine
	total  int
	// failed says of each content so far whether it has. paths has up to two hashes of coverage.
	failed map[name]bool
	paths  map[uint64]bool
	sample []byte
	edges  map[int]bool
	// keep, if set, is given each distinct failure.
	keep func(Failure, []byte) error
}

// open readies a session for so many files. The engine saves what does not repeat in the folder apart.
func open(ctx context.Context, o Options, files []corpus.File, apart string, thorough bool) (s *session, err error) {
	s = &session{Options: o, total: len(files), failed: map[name]bool{}, paths: map[uint64]bool{}, edges: map[int]bool{}}
	s.Job = s.With(map[string]string{"gate": "off", "leaks": "crash", "trace": "", "sample_every": fmt.Sprint(1 << 30), "unrepeated": ""})
	c := engine.Config{Wiring: runner.Wiring{Explain: true}, Thorough: thorough, FuzzerFolder: apart}
	if s.engine, err = engine.Open(ctx, s.Job, c); err != nil {
		return nil, err
	}
	// That is better said now than after all the smaller ones.
	if at := slices.IndexFunc(files, func(f corpus.File) bool { return f.Size > int64(s.engine.InputLimit) }); at >= 0 {
		_, err = files[at].Read(s.engine.InputLimit)
		return nil, errors.Join(err, s.engine.Close())
	}
	return s, nil
}

// run runs each content among the files once, and has passed see the coverage of those that end well.
func (s *session) run(ctx context.Context, files []corpus.File, passed func(in input, coverage []byte)) error {
	ran := map[name]bool{}
	for _, file := range files {
		content, err := file.Read(s.engine.InputLimit)
		if err != nil {
			return err
		}
		in := input{file, sha1.Sum(content)}
		if !ran[in.name] && !s.failed[in.name] {
			if err := s.runOne(ctx, in, content); err != nil {
				return err
			}
			if ran[in.name] = true; !s.failed[in.name] {
				passed(in, s.engine.Coverage)
			}
		}
		s.Inputs, s.Bytes, s.Distinct = s.Inputs+1, s.Bytes+file.Size, len(s.failed)
		s.Progress(s.Inputs, s.total)
	}
	return nil
}

func (s *session) runOne(ctx context.Context, in input, content []byte) error {
	e := s.engine
	r, err := e.Run(ctx, content, e.DefaultTimeout())
	// The machine may just have been busy. And libFuzzer takes a huge request for a want of memory, even if it is never touched.
	if r.Outcome == judge.Timeout || r.Outcome == judge.OutOfMemory || (s.tookHugeHeap() && r.Outcome == judge.OK && err == nil) {
		r, err = e.Stall(ctx, content, e.DefaultTimeout()*patience(r.Outcome))
	}
	if err != nil {
		return err
	}
	if s.failed[in.name] = r.Outcome != judge.OK; r.Outcome == judge.OK && !r.Unsteady {
		if len(s.paths) < 2 && len(content) > 0 {
			s.paths[xxh3.Hash(e.Coverage)], s.sample = true, content
		}
		return nil
	}
	failure := describe(in.File, r)
	s.Summary.Failed++
	if s.Options.Failed(failure); s.keep == nil || r.Outcome == judge.OK {
		return nil
	}
	return s.keep(failure, content)
}

func (s *session) tookHugeHeap() bool {
	const huge = 1 << 30
	e := s.engine
	return e.Peaks().HeapBytes > huge && e.TakePeaks(e.FirstSetup()).HeapBytes > huge && e.Has(variants.LibFuzzer)
}

// patience is how many timeouts a second run gets. It records the stacks of allocations, which must not make a hang of an input that has many.
func patience(first judge.Outcome) time.Duration {
	if first == judge.Timeout {
		return 1
	}
	return 10
}

func describe(file corpus.File, r engine.Result) Failure {
	f := Failure{File: file, Outcome: r.Outcome, What: unix.SignalName(r.Status.Signal())}
	if r.Outcome == judge.OK {
		f.What = "a crash that it does not repeat alone"
	}
	if r.Finding == nil {
		return f
	}
	f.Report = r.Finding.Symbolized()
	if parsed, err := report.Parse(f.Report); err == nil {
		f.What = parsed.Bug
	}
	if places := slices.DeleteFunc(r.Finding.Places(), explain.Place.IsSystem); len(places) > 0 {
		f.What += " " + places[0].String()
	}
	return f
}

// checkReading fails if all inputs have taken one path because the program has read none. All but one would pass for needless.
func (s *session) checkReading(ctx context.Context) error {
	if len(s.paths) != 1 || s.Summary.Failed > 0 {
		return nil
	}
	job := s.With(map[string]string{"reset": "fork"})
	job.Warn = func(string) {}
	e, err := engine.Open(ctx, job, engine.Config{})
	if err != nil {
		return err
	}
	mayHaveRead := e.WatchReading()
	if _, err = e.Run(ctx, s.sample, e.DefaultTimeout()); err == nil && !mayHaveRead() {
		err = errors.New("the program does not read its input: give it the campaign's arguments, such as `-- @@`, and the files that it needs")
	}
	return errors.Join(err, e.Close())
}

// keepOutOf fails if one of the folders that are written lies in a source, or holds one.
func keepOutOf(sources []string, written ...string) error {
	for _, source := range sources {
		for _, folder := range written {
			if corpus.Contains(source, folder) || corpus.Contains(folder, source) {
				return fmt.Errorf("one of %s and %s lies in the other, and a source is never changed: write to another folder", source, folder)
			}
		}
	}
	return nil
}
