package triage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/sanshift/sanshift/internal/bugs"
	"github.com/sanshift/sanshift/internal/run/engine"
	"github.com/sanshift/sanshift/internal/run/replay"
	"github.com/sanshift/sanshift/internal/workdir"
	"github.com/sanshift/sanshift/internal/workdir/corpus"
)

// Batch is what one command triages.
type Batch struct {
	Artifacts []workdir.Artifact
	// Shared are the bugs of a shared campaign.
	Shared []bugs.SharedBug
}

// BatchIn lists the artifacts of a campaign's folder, or all files of any other but those of the list.
func BatchIn(folder string, list workdir.ListFolder) (Batch, error) {
	if campaign := workdir.Campaign(folder); len(campaign.Homes()) > 0 {
		return Batch{Artifacts: campaign.Artifacts()}, nil
	}
	files, err := corpus.List(folder)
	if err != nil {
		return Batch{}, fmt.Errorf("%w: name a folder of crashes, or afl-fuzz's output", err)
	}
	// The list may be the user's working folder, with the crashes below it.
	if corpus.Contains(string(list), folder) && corpus.Contains(folder, string(list)) {
		return Batch{}, fmt.Errorf("the crashes lie in %s, where the results would go: choose another folder with -o", list)
	}
	if !corpus.Contains(string(list), folder) {
		files = slices.DeleteFunc(files, func(f corpus.File) bool { return corpus.Contains(string(list), f.Path) })
	}
	return Batch{Artifacts: workdir.AsArtifacts(files)}, nil
}

// Begin starts the job's bundle, once it is clear that this is the list's own program, and that it reads its input.
func (t *Triage) Begin(ctx context.Context, job engine.Job, samples []corpus.File, acceptsChange bool) error {
	command, err := replay.CommandOf(job)
	if err != nil {
		return err
	}
	if err := t.CheckTarget(command.Target, string(t.folder)); err != nil && !acceptsChange {
		return err
	}
	for _, b := range t.earlier.All() {
		samples = append(samples, corpus.File{Path: t.folder.Bug(b.ID).Path(b.inputName()), Size: int64(b.InputBytes)})
	}
	if _, err := replay.Probe(ctx, job, samples); err != nil {
		return err
	}
	return t.Start(ctx, job, 0)
}

// Files are those of the artifacts.
func (b Batch) Files() (files []corpus.File) {
	for _, a := range b.Artifacts {
		files = append(files, a.File)
	}
	return files
}

// AddAll triages a batch, rechecks the earlier bugs, and minimises the inputs.
func (t *Triage) AddAll(ctx context.Context, b Batch, progress func(done, total int)) (err error) {
	// The smallest of a bug's crashes comes first, so that it is the only one to be saved.
	slices.SortStableFunc(b.Artifacts, func(x, y workdir.Artifact) int { return cmp.Compare(x.Size, y.Size) })
	for i, total := 0, len(b.Artifacts)+len(b.Shared); i < total; i++ {
		if i >= len(b.Artifacts) {
			_, err = t.Adopt(b.Shared[i-len(b.Artifacts)])
		} else if _, err = t.Add(b.Artifacts[i].File, b.Artifacts[i].Kind()); errors.Is(err, corpus.ErrBadFile) && errors.Is(err, os.ErrNotExist) {
			t.warn(err.Error()) // a running campaign has discarded or moved it
			err = nil
		}
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		progress(i+1, total)
	}
	return errors.Join(t.Recheck(ctx), t.Minimise(ctx), ctx.Err())
}
