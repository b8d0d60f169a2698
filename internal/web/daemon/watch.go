package daemon

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/sanshift/sanshift/forksrv"
	"github.com/sanshift/sanshift/internal/workdir/corpus"
)

const lookEvery = 300 * time.Millisecond

// watch runs each file of a folder, once it has stayed the same between two
// looks: whoever writes it may not have finished before. The folder may appear
// later, as afl-fuzz's queue does.
func (d *daemon) watch(ctx context.Context, folder string) error {
	if info, err := os.Stat(folder); err != nil {
		slog.Warn("waiting for the watched folder to appear", "folder", folder)
	} else if !info.IsDir() {
		return fmt.Errorf("%s is no folder: give --watch a folder of inputs", folder)
	}
	type sighting struct {
		corpus.File
		done bool
	}
	var seen map[string]sighting
	for ticks := time.Tick(lookEvery); ; {
		files, _ := corpus.List(folder) // it may be between two campaigns
		now := make(map[string]sighting, len(files))
		for _, file := range files {
			last := seen[file.Path]
			settled := last.File == file
			if settled && !last.done {
				d.runFile(ctx, file)
			}
			now[file.Path] = sighting{file, settled}
		}
		seen = now
		select {
		case <-ctx.Done():
			return nil
		case <-ticks:
		}
	}
}

func (d *daemon) runFile(ctx context.Context, file corpus.File) {
	input, err := file.Read(d.maxInput)
	var a runReply
	if err == nil {
		a, err = d.run(ctx, input, filepath.Base(file.Path))
	}
	switch {
	case ctx.Err() != nil:
	case err != nil:
		slog.Warn("input passed over", "error", err)
	case a.Outcome != forksrv.OK.String():
		slog.Warn(a.Outcome, "input", file.Path)
	}
}
