package corpuscmd

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/sanshift/sanshift/internal/bugs"
	"github.com/sanshift/sanshift/internal/bugs/triage"
	"github.com/sanshift/sanshift/internal/run/replay"
	"github.com/sanshift/sanshift/internal/workdir"
)

// Replay runs every input with every check. Those that fail are triaged into a list, whose earlier bugs are checked again too.
func Replay(ctx context.Context, o Options, into triage.Options, acceptsChange bool) (sum Summary, found triage.List, err error) {
	files, err := list(o.Sources)
	if err = cmp.Or(err, keepOutOf(o.Sources, string(into.Folder))); err != nil {
		return sum, found, err
	}
	p, err := open(ctx, o, files, replay.Options{EveryOracle: true, Home: workdir.Home(into.Folder)})
	if err != nil {
		return sum, found, err
	}
	var failures []FailedInput
	p.keepsFlaky = true
	p.keep = func(f FailedInput, _ []byte) error {
		failures = append(failures, f)
		return nil
	}
	err = errors.Join(p.run(ctx, files, func(input, []byte) {}), p.session.Close())
	if err != nil || (failures == nil && into.Known == "") {
		return p.sum, found, err
	}
	into.FailOn = []string{bugs.Hang, bugs.OutOfMemory}
	t, err := triage.Open(into)
	if err != nil {
		return p.sum, found, err
	}
	defer func() { err = errors.Join(err, t.Close()) }()
	if err := t.Begin(ctx, o.Job, files, acceptsChange); err != nil {
		return p.sum, found, err
	}
	found, p.sum.Known, err = sort(ctx, t, failures)
	return p.sum, found, err
}

// sort counts the failures that are known. One that does not repeat is not.
func sort(ctx context.Context, t *triage.Triage, failures []FailedInput) (list triage.List, known int, err error) {
	shown := make([][]*triage.Listed, len(failures))
	for i, f := range failures {
		shown[i], err = t.Add(f.File, f.Kind)
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return list, 0, err
		}
	}
	if err := t.Recheck(ctx); err != nil {
		return list, 0, err
	}
	list = t.List()
	for _, of := range shown {
		if of != nil && !slices.ContainsFunc(of, func(b *triage.Listed) bool { return !b.Known }) {
			known++
		}
	}
	return list, known, nil
}
