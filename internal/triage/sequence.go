package triage

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sanshift/sanshift/internal/corpus"
	"github.com/sanshift/sanshift/internal/judge"
	"github.com/sanshift/sanshift/internal/saved"
)

// sequencesIn lists the folders in which a bundle has saved crashes that take several inputs.
func sequencesIn(folder string) (sequences []corpus.File) {
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") {
			sequences = append(sequences, corpus.File{Path: filepath.Join(folder, entry.Name()), Modified: info.ModTime().UnixNano()})
		}
	}
	return sequences
}

// addSequence replays one. The bundle has shortened it already.
func (t *Triage) addSequence(ctx context.Context, folder corpus.File) ([]*Bug, error) {
	inputs, err := corpus.Sequence(folder.Path)
	if err != nil {
		return nil, err
	}
	crash, err := t.engine.Replay(context.WithoutCancel(ctx), inputs, max(minTimeout, t.engine.DefaultTimeout()))
	if err != nil || crash.Outcome != judge.Crash {
		return nil, err
	}
	bugs, size := t.bugsOf(crash, folder.Path), len(slices.Concat(inputs...))
	for _, b := range bugs {
		if len(b.Crashes) == 1 || (b.isSequence && size < b.InputBytes) {
			b.Input = filepath.Join(t.Output, b.ID, "inputs")
			b.InputBytes, b.Command, b.isSequence = size, t.engine.ReplayCommand(b.Input), true
			err = errors.Join(err, b.writeReport(crash), saved.Sequence(b.Input, inputs))
		}
	}
	return bugs, cannotWrite(err)
}
