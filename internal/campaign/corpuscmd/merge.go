package corpuscmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/sanshift/sanshift/internal/abi"
	"github.com/sanshift/sanshift/internal/run/replay"
	"github.com/sanshift/sanshift/internal/workdir"
	"github.com/sanshift/sanshift/internal/workdir/corpus"
	"github.com/sanshift/sanshift/internal/workdir/saved"
)

// Merge adds to the output what it needs to have all features of the sources. What is there already stays.
// Inputs that do not end well are copied to the folder apart.
func Merge(ctx context.Context, o Options, output, apart string) (sum Summary, err error) {
	files, err := list(o.Sources)
	if err = cmp.Or(err, keepOutOf(o.Sources, output, apart)); err != nil {
		return sum, err
	}
	if len(workdir.Campaign(output).Homes()) > 0 {
		return sum, fmt.Errorf("%s is a campaign's folder: merge into another, and give that to the campaign with -i", output)
	}
	if err := saved.Folder(output); err != nil {
		return sum, fmt.Errorf("%w: choose another folder with -o", err)
	}
	if corpus.Contains(output, apart) {
		return sum, fmt.Errorf("%s lies in %s, where a fuzzer would take its crashes for seeds: choose another with --apart", apart, output)
	}
	present, err := corpus.List(output)
	if err != nil {
		return sum, err
	}
	how := replay.Options{Home: workdir.Home(apart)}
	if o.HasShared || slices.ContainsFunc(o.Sources, func(source string) bool { return len(workdir.Campaign(source).Homes()) > 0 }) {
		how = o.asCampaign(how.Home)
	}
	p, err := open(ctx, o, slices.Concat(present, files), how)
	if err != nil {
		return sum, err
	}
	defer func() { err = errors.Join(err, p.session.Close()) }()
	p.keep = func(f FailedInput, content []byte) error { return write(workdir.Home(apart).Folder(f.Kind), content) }
	var c selection[input]
	err = p.run(ctx, present, func(in input, coverage []byte) { c.offer(in, coverage, true) })
	if err == nil {
		err = p.run(ctx, byPreference(files), func(in input, coverage []byte) { c.offer(in, coverage, false) })
	}
	if err != nil {
		return sum, err
	}
	for _, in := range c.chosen() {
		content, err := p.session.Read(in.File)
		if err == nil && workdir.ContentName(content) != in.name {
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
	p.count(present, c.seen)
	return p.sum, nil
}

// count adds up the inputs that are kept, and the edges that are new.
func (p *pass) count(kept []corpus.File, coverage []byte) {
	for _, file := range kept {
		p.sum.Kept, p.sum.KeptBytes = p.sum.Kept+1, p.sum.KeptBytes+file.Size
	}
	for edge := range abi.Hits(coverage) {
		p.edges[edge] = true
	}
	p.sum.Edges = len(p.edges)
}

// write has an input appear whole, under the name that libFuzzer would give it.
func write(folder string, content []byte) error {
	return saved.Whole(filepath.Join(folder, workdir.ContentName(content)), content)
}
