package triage

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sanshift/sanshift/internal/bugs"
	"github.com/sanshift/sanshift/internal/run/judge"
	"github.com/sanshift/sanshift/internal/workdir/corpus"
	"github.com/sanshift/sanshift/internal/workdir/saved"
)

// CampaignCrashes lists what the fuzzers and the bundle have saved as crashes, and then what as hangs or as out of memory.
func CampaignCrashes(homes []string) (crashes []corpus.File) {
	var stalls []corpus.File
	for _, home := range homes {
		entries, _ := os.ReadDir(home)
		for _, entry := range entries {
			// On resuming, afl-fuzz adds the date to the name of the folder.
			if name := entry.Name(); strings.HasPrefix(name, "crashes") || name == saved.UnrepeatedName || name == saved.LeaksName {
				files, _ := corpus.List(filepath.Join(home, name))
				crashes = append(crashes, files...)
			} else if strings.HasPrefix(name, saved.HangsName) || name == saved.OutOfMemoryName {
				files, _ := corpus.List(filepath.Join(home, name))
				stalls = append(stalls, files...)
			}
		}
		crashes = append(crashes, sequencesIn(filepath.Join(home, saved.SequencesName))...)
	}
	return slices.DeleteFunc(append(crashes, stalls...), isReadme)
}

// saidOf is what a fuzzer has saved a file as, by its name or its folder's.
func saidOf(path string) judge.Outcome {
	switch folder, name := filepath.Base(filepath.Dir(path)), filepath.Base(path); {
	case strings.HasPrefix(folder, saved.HangsName) || strings.HasPrefix(name, "timeout-"):
		return judge.Timeout
	case strings.HasSuffix(folder, saved.OutOfMemoryName) || strings.HasPrefix(name, "oom-"):
		return judge.OutOfMemory
	default:
		return judge.Crash
	}
}

// IsStall reports whether a fuzzer has saved the file as a hang, or as out of memory.
func IsStall(f corpus.File) bool { return saidOf(f.Path) != judge.Crash }

func isReadme(f corpus.File) bool { return filepath.Base(f.Path) == "README.txt" }

// Add triages a file for what it is said to be.
func (t *Triage) Add(ctx context.Context, file corpus.File) ([]*Bug, error) {
	if IsStall(file) {
		return t.AddStall(ctx, file, saidOf(file.Path))
	}
	return t.AddCrash(ctx, file)
}

// Folder triages the crashes of a campaign's folder, or all files of any other. It also takes in a shared campaign's findings.
func Folder(ctx context.Context, o Options, folder string, shared []bugs.Finding, progress func(done, total int)) (t *Triage, err error) {
	homes := corpus.Instances(folder)
	crashes := CampaignCrashes(homes)
	if len(homes) == 0 {
		if crashes, err = corpus.List(folder); err != nil {
			return nil, fmt.Errorf("%w: name a folder of crashes, or afl-fuzz's output", err)
		}
		if corpus.Contains(o.Output, folder) && shared == nil {
			return nil, fmt.Errorf("the crashes lie in %s, where the results would go: choose another folder with -o", o.Output)
		}
		crashes = slices.DeleteFunc(crashes, func(f corpus.File) bool { return isReadme(f) || (shared == nil && corpus.Contains(o.Output, f.Path)) })
	}
	if t, err = Open(ctx, o); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, t.Close()) }()
	// The smallest of a bug's crashes comes first, so that it is the only one to be saved.
	slices.SortStableFunc(crashes, func(a, b corpus.File) int { return int(a.Size - b.Size) })
	for i, total := 0, len(crashes)+len(shared); i < total; i++ {
		if i < len(crashes) {
			_, err = t.Add(ctx, crashes[i])
		} else {
			_, err = t.Adopt(ctx, shared[i-len(crashes)])
		}
		if err != nil || ctx.Err() != nil {
			return t, errors.Join(err, ctx.Err())
		}
		progress(i+1, total)
	}
	return t, errors.Join(t.Recheck(ctx, shared != nil || len(homes) > 0), t.Minimise(ctx), ctx.Err())
}
