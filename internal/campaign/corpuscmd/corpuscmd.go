// Package corpuscmd runs whole corpora: to merge them, to shrink a campaign's queues, or as a regression test.
package corpuscmd

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sanshift/sanshift/internal/bundle/variants"
	"github.com/sanshift/sanshift/internal/diagnose/explain"
	"github.com/sanshift/sanshift/internal/run/engine"
	"github.com/sanshift/sanshift/internal/run/judge"
	"github.com/sanshift/sanshift/internal/run/replay"
	"github.com/sanshift/sanshift/internal/workdir"
	"github.com/sanshift/sanshift/internal/workdir/corpus"
	"github.com/sanshift/sanshift/report"
)

// Options are those that all three share.
type Options struct {
	Job engine.Job
	// Sources are folders: plain ones, or those of campaigns.
	Sources []string
	// HasShared is set if one of them holds the inputs of a shared campaign.
	HasShared bool
	// AsksForLeaks is set if the user has asked this command itself to look for leaks.
	AsksForLeaks bool
	Progress     func(done, total int)
	// Failed hears of each input that does not end well.
	Failed func(FailedInput)
}

// asCampaign says how to run a campaign's inputs, of which each may have the same shallow finding or the same leak.
func (o Options) asCampaign(home workdir.Home) replay.Options {
	return replay.Options{Home: home, Shallow: replay.ShallowOnce, IgnoresLeaks: !o.AsksForLeaks}
}

// FailedInput is an input that crashes, hangs or runs out of memory.
type FailedInput struct {
	corpus.File
	Kind workdir.Failure
	// What names the bug and its place. Report is empty if there is none.
	What, Report string
}

// Summary counts files. Distinct are those that differ in content, and Known those of the Failed that show only known bugs.
// LeftOut could not be run, and are not among the Inputs.
type Summary struct {
	Inputs, Distinct, Failed, Known, LeftOut, Kept, Edges int
	Bytes, KeptBytes                                      int64
}

// input is a file that has been read. Its name is that of its content.
type input struct {
	corpus.File
	name string
}

// list finds the inputs of the sources, which must not all be empty.
func list(sources []string) (all []corpus.File, err error) {
	for _, source := range sources {
		files, err := workdir.Inputs(source)
		if err != nil {
			return nil, err
		}
		all = append(all, files...)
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

// pass runs the inputs of one command.
type pass struct {
	options Options
	session *replay.Session
	sum     Summary
	total   int
	// failed has the name of each content that has been run, and whether it has failed.
	failed map[string]bool
	edges  map[int]bool
	// keep, if set, is given each distinct failure. With keepsFlaky, that includes a crash which has made a report and not repeated.
	keep       func(FailedInput, []byte) error
	keepsFlaky bool
}

// open readies a pass over the files, if the program reads its input. Otherwise all but one would pass for needless.
func open(ctx context.Context, o Options, files []corpus.File, how replay.Options) (*pass, error) {
	if _, err := replay.Probe(ctx, o.Job, files); err != nil {
		return nil, err
	}
	how.Reports = true
	session, err := replay.Open(ctx, o.Job, how)
	if err != nil {
		return nil, err
	}
	return &pass{options: o, session: session, total: len(files), failed: map[string]bool{}, edges: map[int]bool{}}, nil
}

// run runs each content among the files once. It tells of each file that ends well, with no coverage if its content has come before.
func (p *pass) run(ctx context.Context, files []corpus.File, tell func(in input, coverage []byte)) error {
	ran := map[string]bool{}
	err := p.session.Each(files, func(file corpus.File, content []byte) error {
		in := input{file, workdir.ContentName(content)}
		var coverage []byte
		if !ran[in.name] && !p.failed[in.name] {
			if err := p.runOne(ctx, in, content); err != nil {
				return err
			}
			ran[in.name], coverage = true, p.session.Engine.Coverage
		}
		if !p.failed[in.name] {
			tell(in, coverage)
		}
		p.sum.Inputs, p.sum.Bytes, p.sum.Distinct = p.sum.Inputs+1, p.sum.Bytes+file.Size, len(p.failed)
		p.options.Progress(p.sum.Inputs+p.session.LeftOut, p.total)
		return nil
	})
	p.sum.LeftOut = p.session.LeftOut
	return err
}

func (p *pass) runOne(ctx context.Context, in input, content []byte) error {
	e, timeout := p.session.Engine, p.session.Timeout()
	r, err := e.Run(ctx, content, timeout)
	// The machine may just have been busy. And libFuzzer takes a huge request for a want of memory, even if it is never touched.
	if r.Outcome == judge.Timeout || r.Outcome == judge.OutOfMemory || (tookHugeHeap(e) && r.Outcome == judge.OK && err == nil) {
		r, err = e.Stall(ctx, content, timeout*patience(r.Outcome))
	}
	if err != nil {
		return err
	}
	p.failed[in.name] = r.Outcome != judge.OK
	if r.Outcome == judge.OK && !r.Flaky {
		return nil
	}
	failure := describe(in.File, r)
	p.sum.Failed++
	p.options.Failed(failure)
	if p.keep == nil || (r.Outcome == judge.OK && (!p.keepsFlaky || !r.HasFlakyReport)) {
		return nil
	}
	return p.keep(failure, content)
}

func tookHugeHeap(e *engine.Engine) bool {
	const huge = 1 << 30
	return e.Pool.Peaks().HeapBytes > huge && e.Pool.TakePeaks(e.FirstSetup()).HeapBytes > huge && e.Spec.Has(variants.LibFuzzer)
}

// patience is how many timeouts a second run gets. It records the stacks of allocations, which must not make a hang of an input that has many.
func patience(first judge.Outcome) time.Duration {
	if first == judge.Timeout {
		return 1
	}
	return 10
}

func describe(file corpus.File, r engine.Result) FailedInput {
	f := FailedInput{File: file, Kind: workdir.FailureOf(r.Outcome), What: unix.SignalName(r.Status.Signal())}
	if r.Outcome == judge.OK {
		f.What = "a crash that it does not repeat alone"
	}
	if r.Report == nil {
		return f
	}
	f.Report = r.Report.Symbolized()
	if parsed, err := report.Parse(f.Report); err == nil {
		f.What = parsed.Bug
	}
	if places := slices.DeleteFunc(r.Report.TopStack(), explain.SourceFrame.IsSystem); len(places) > 0 {
		f.What += " " + places[0].String()
	}
	return f
}

// keepOutOf fails if one of the folders that are written lies in a source, or holds one.
func keepOutOf(sources []string, written ...string) error {
	for _, source := range sources {
		for _, folder := range written {
			if corpus.Overlap(source, folder) {
				return fmt.Errorf("one of %s and %s lies in the other, and a source is never changed: write to another folder", source, folder)
			}
		}
	}
	return nil
}
