package corpuscmd

import (
	"context"
	"errors"
	"fmt"

	"github.com/sanshift/sanshift/internal/workdir"
	"github.com/sanshift/sanshift/internal/workdir/corpus"
)

// lockHomes gives the homes of the sources, which must be stopped campaigns.
func lockHomes(sources []string) (homes []workdir.Home, lock workdir.Lock, err error) {
	for _, source := range sources {
		own := workdir.Campaign(source).Homes()
		if len(own) == 0 {
			return nil, nil, fmt.Errorf("%s is no campaign's folder: name that of `sanshift fuzz -o`, or minimise a plain folder with `sanshift corpus merge`", source)
		}
		homes = append(homes, own...)
	}
	if lock, err = workdir.LockHomes(homes); errors.Is(err, workdir.ErrInUse) {
		err = fmt.Errorf("%w: stop that first, or copy its inputs with `sanshift corpus merge`", err)
	}
	return homes, lock, err
}

// Shrink moves out of each queue of a stopped campaign what that does not need to keep its own features. Inputs that do not end well stay.
// Nothing leaves a queue until all have run, and from then on each step leaves a campaign that can be resumed.
func Shrink(ctx context.Context, o Options) (sum Summary, err error) {
	homes, lock, err := lockHomes(o.Sources)
	if err != nil {
		return sum, err
	}
	defer lock.Release()
	files, err := list(o.Sources)
	if err != nil {
		return sum, err
	}
	p, err := open(ctx, o, files, o.asCampaign(homes[0]))
	if err != nil {
		return sum, err
	}
	defer func() { err = errors.Join(err, p.session.Close()) }()
	needless := make([][]corpus.File, len(homes))
	for i, home := range homes {
		if err := home.ReadyToShrink(); err != nil {
			return sum, err
		}
		if needless[i], err = p.findNeedless(ctx, home.Inputs()); err != nil {
			return sum, err
		}
	}
	for i, home := range homes {
		if err := home.Shrink(needless[i]); err != nil {
			return sum, err
		}
	}
	return p.sum, nil
}

// findNeedless gives only inputs that have been seen to end well, and to add nothing.
func (p *pass) findNeedless(ctx context.Context, files []corpus.File) (needless []corpus.File, err error) {
	var c selection[string]
	isNeedless := map[string]bool{}
	err = p.run(ctx, byPreference(files), func(in input, coverage []byte) {
		c.offer(in.Path, coverage, false)
		isNeedless[in.Path] = true
	})
	chosen := c.chosen()
	for _, path := range chosen {
		delete(isNeedless, path)
	}
	if len(chosen) == 0 { // there is no edge to tell them apart
		clear(isNeedless)
	}
	var kept []corpus.File
	for _, file := range files {
		if isNeedless[file.Path] {
			needless = append(needless, file)
		} else {
			kept = append(kept, file)
		}
	}
	p.count(kept, c.seen)
	return needless, err
}

// Unshrink puts back all that Shrink has moved out of the campaigns' queues, and counts it.
func Unshrink(sources []string) (total int, err error) {
	homes, lock, err := lockHomes(sources)
	if err != nil {
		return 0, err
	}
	defer lock.Release()
	for _, home := range homes {
		count, err := home.Unshrink()
		total += count
		if err != nil {
			return total, err
		}
	}
	return total, nil
}
