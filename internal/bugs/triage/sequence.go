package triage

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/sanshift/sanshift/internal/bugs"
	"github.com/sanshift/sanshift/internal/run/judge"
	"github.com/sanshift/sanshift/internal/workdir/corpus"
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
	crash, err := t.engine.Replay(context.WithoutCancel(ctx), inputs, t.Patience())
	if err != nil || crash.Outcome != judge.Crash {
		return nil, err
	}
	return t.take(crash, folder, bugs.Evidence{Inputs: inputs, IsSequence: true}, crash.Took)
}
