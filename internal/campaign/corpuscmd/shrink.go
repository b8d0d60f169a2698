package corpuscmd

import (
	"context"
	"crypto/sha1"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/sanshift/sanshift/internal/workdir/corpus"
)

// Shrink deletes what each queue of a stopped campaign does not need to keep its own features. Inputs that do not end well stay.
// Nothing changes until all have run, and from then on each step leaves a campaign that can be resumed.
func Shrink(ctx context.Context, o Options) (sum Summary, err error) {
	var homes []string
	for _, source := range o.Sources {
		own := corpus.Instances(source)
		if homes = append(homes, own...); len(own) == 0 {
			return sum, fmt.Errorf("%s is no campaign's folder: name that of `sanshift fuzz -o`, or minimise a plain folder with `sanshift corpus merge`", source)
		}
	}
	unlock, err := lock(homes)
	if err != nil {
		return sum, err
	}
	defer unlock()
	files, err := list(o.Sources)
	if err != nil {
		return sum, err
	}
	s, err := open(ctx, o, files, homes[0], false)
	if err != nil {
		return sum, err
	}
	defer func() { err = errors.Join(err, s.engine.Close()) }()
	var plans []plan
	for _, home := range homes {
		for _, queue := range queuesOf(home) {
			p, err := s.plan(ctx, queue)
			if plans = append(plans, p); err != nil {
				return sum, err
			}
		}
	}
	if err := s.checkReading(ctx); err != nil {
		return sum, err
	}
	for _, p := range plans {
		if err := p.carryOut(); err != nil {
			return sum, err
		}
		s.count(p.kept)
	}
	return s.Summary, nil
}

// lock keeps out the campaigns of the instances, and their fellows, whose marks change too.
func lock(homes []string) (unlock func(), err error) {
	var folders []string
	for _, home := range homes {
		campaign := campaignOf(home)
		folders = append(append(folders, campaign), corpus.Instances(campaign)...)
	}
	slices.Sort(folders)
	var held []*os.File
	unlock = func() {
		for _, file := range held {
			_ = file.Close() // it was only read
		}
	}
	for _, folder := range slices.Compact(folders) {
		file, err := corpus.TryLock(folder)
		if errors.Is(err, corpus.ErrInUse) {
			err = fmt.Errorf("%w: stop that first, or copy its inputs with `sanshift corpus merge`", err)
		}
		if err != nil {
			unlock()
			return nil, err
		}
		held = append(held, file)
	}
	return unlock, nil
}

func campaignOf(home string) string {
	home, _ = filepath.EvalSymlinks(home) // it has just been read
	home, _ = filepath.Abs(home)
	return filepath.Dir(home)
}

// plan is what becomes of one queue. Its files are in the order of their names.
type plan struct {
	queue         string
	kept, dropped []corpus.File
}

func (s *session) plan(ctx context.Context, queue string) (p plan, err error) {
	files, err := listQueue(queue)
	if err != nil {
		return p, err
	}
	var c choice[string]
	if err := s.run(ctx, byPreference(slices.Clone(files)), func(in input, coverage []byte) { c.offer(in.Path, coverage, false) }); err != nil {
		return p, err
	}
	chosen := map[string]bool{}
	for _, path := range c.chosen() {
		chosen[path] = true
	}
	p.queue = queue
	s.cover(c.seen)
	for _, file := range files {
		content, err := file.Read(s.engine.InputLimit)
		if err != nil {
			return p, err
		}
		// With no edge to tell them apart, no input is known to be needless.
		if len(chosen) == 0 || chosen[file.Path] || s.failed[sha1.Sum(content)] {
			p.kept = append(p.kept, file)
		} else {
			p.dropped = append(p.dropped, file)
		}
	}
	return p, nil
}

var numbered = regexp.MustCompile(`^id:\d+`)

// carryOut leaves afl-fuzz's inputs numbered without a gap, at which its other instances would stop taking them.
func (p plan) carryOut() (err error) {
	var renames [][2]string
	for i, file := range p.kept {
		old := filepath.Base(file.Path)
		if now := numbered.ReplaceAllString(old, fmt.Sprintf("id:%06d", i)); now != old {
			renames = append(renames, [2]string{old, now})
		}
	}
	if len(p.dropped)+len(renames) == 0 {
		return nil
	}
	if err := forgetNumbers(filepath.Dir(p.queue)); err != nil {
		return err
	}
	for _, file := range p.dropped {
		if err := os.Remove(file.Path); err != nil {
			return err
		}
	}
	done := filepath.Join(p.queue, ".state", "deterministic_done")
	for _, names := range renames {
		to := filepath.Join(p.queue, names[1])
		if _, err := os.Lstat(to); err == nil { // the user has put it there
			continue
		}
		if err := os.Rename(filepath.Join(p.queue, names[0]), to); err != nil {
			return err
		}
		_ = os.Rename(filepath.Join(done, names[0]), filepath.Join(done, names[1])) // most have no such mark
	}
	return nil
}

// forgetNumbers removes what goes by the numbers in an instance's queue: its own saved state, and how far the others have read it.
func forgetNumbers(home string) error {
	err := os.RemoveAll(filepath.Join(home, "fastresume.bin"))
	absolute, _ := filepath.Abs(home)
	for _, fellow := range corpus.Instances(campaignOf(home)) {
		mark := filepath.Join(fellow, ".synced", filepath.Base(absolute))
		err = errors.Join(err, os.RemoveAll(mark), os.RemoveAll(mark+".max"))
	}
	return err
}
