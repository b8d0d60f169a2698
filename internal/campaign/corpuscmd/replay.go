package corpuscmd

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/sanshift/sanshift/internal/bugs"
	"github.com/sanshift/sanshift/internal/bugs/triage"
	"github.com/sanshift/sanshift/internal/run/judge"
)

// Replay runs every input with every check. Those that fail are triaged into the output, with a file of known bugs if there is one.
func Replay(ctx context.Context, o Options, output, known string) (sum Summary, found triage.List, err error) {
	files, err := list(o.Sources)
	if err = cmp.Or(err, keepOutOf(o.Sources, output)); err != nil {
		return sum, found, err
	}
	s, err := open(ctx, o, files, output, true)
	if err != nil {
		return sum, found, err
	}
	var failures []Failure
	s.keep = func(f Failure, _ []byte) error {
		failures = append(failures, f)
		return nil
	}
	if err = s.run(ctx, files, func(input, []byte) {}); err == nil {
		err = s.checkReading(ctx)
	}
	if err = errors.Join(err, s.engine.Close()); err != nil || (failures == nil && known == "") {
		return s.Summary, found, err
	}
	found, s.Known, err = sort(ctx, triage.Options{Job: o.Job, Output: output, Known: known, FailOn: []string{bugs.Hang, bugs.OutOfMemory}}, failures)
	return s.Summary, found, err
}

// sort counts the failures that are known. One that does not repeat is not.
func sort(ctx context.Context, o triage.Options, failures []Failure) (list triage.List, known int, err error) {
	t, err := triage.Open(ctx, o)
	if err != nil {
		return list, 0, err
	}
	defer func() { err = errors.Join(err, t.Close()) }()
	shown := make([][]*triage.Bug, len(failures))
	for i, f := range failures {
		if f.Outcome == judge.Crash {
			shown[i], err = t.AddCrash(ctx, f.File)
		} else {
			shown[i], err = t.AddStall(ctx, f.File, f.Outcome)
		}
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return list, 0, err
		}
	}
	list = t.List()
	for _, of := range shown {
		if of != nil && !slices.ContainsFunc(of, func(b *triage.Bug) bool { return !b.Known }) {
			known++
		}
	}
	return list, known, nil
}
