package triage

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sanshift/sanshift/internal/corpus"
	"github.com/sanshift/sanshift/internal/saved"
)

// CampaignCrashes lists what afl-fuzz and the bundle have saved as crashes.
func CampaignCrashes(folder string) (crashes []corpus.File) {
	for _, home := range corpus.Instances(folder) {
		entries, _ := os.ReadDir(home)
		for _, entry := range entries {
			// On resuming, afl-fuzz adds the date to the name of the folder.
			if strings.HasPrefix(entry.Name(), "crashes") || entry.Name() == saved.UnrepeatedName || entry.Name() == saved.LeaksName {
				files, _ := corpus.List(filepath.Join(home, entry.Name()))
				crashes = append(crashes, files...)
			}
		}
		crashes = append(crashes, sequencesIn(filepath.Join(home, saved.SequencesName))...)
	}
	return slices.DeleteFunc(crashes, isReadme)
}

func isReadme(f corpus.File) bool { return filepath.Base(f.Path) == "README.txt" }

// Folder triages the crashes of a campaign's folder, or all files of any other.
func Folder(ctx context.Context, o Options, folder string, progress func(done, total int)) (t *Triage, err error) {
	crashes := CampaignCrashes(folder)
	if len(corpus.Instances(folder)) == 0 {
		if crashes, err = corpus.List(folder); err != nil {
			return nil, fmt.Errorf("%w: name a folder of crashes, or afl-fuzz's output", err)
		}
		if corpus.Contains(o.Output, folder) {
			return nil, fmt.Errorf("the crashes lie in %s, where the results would go: choose another folder with -o", o.Output)
		}
		crashes = slices.DeleteFunc(crashes, func(f corpus.File) bool { return isReadme(f) || corpus.Contains(o.Output, f.Path) })
	}
	if t, err = Open(ctx, o); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, t.Close()) }()
	// The smallest of a bug's crashes comes first, so that it is the only one to be minimised.
	slices.SortStableFunc(crashes, func(a, b corpus.File) int { return int(a.Size - b.Size) })
	for i, crash := range crashes {
		if _, err := t.AddCrash(ctx, crash); err != nil || ctx.Err() != nil {
			return t, errors.Join(err, ctx.Err())
		}
		progress(i+1, len(crashes))
	}
	return t, nil
}
