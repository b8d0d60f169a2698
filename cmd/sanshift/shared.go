package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sanshift/sanshift/internal/bugs/triage"
	"github.com/sanshift/sanshift/internal/share/bucket"
	"github.com/sanshift/sanshift/internal/share/shared"
	"github.com/sanshift/sanshift/internal/toolchain/scratch"
	"github.com/sanshift/sanshift/internal/workdir"
	"github.com/sanshift/sanshift/internal/workdir/corpus"
)

// inputsAt gives the folder of inputs at an address. A shared campaign's are fetched into one that lasts until the command ends.
func inputsAt(ctx context.Context, address string) (string, error) {
	if !bucket.IsShared(address) {
		return address, nil
	}
	c, err := shared.Visit(ctx, address, warn)
	if err != nil {
		return "", err
	}
	folder, remove, err := scratch.New("")
	if err != nil {
		return "", err
	}
	cobra.OnFinalize(func() { _ = remove() }) // a later command sweeps what is left
	return folder, c.Download(ctx, c.Inputs, folder, 0)
}

// filesAt lists the inputs at an address, which must have some.
func filesAt(ctx context.Context, address string) ([]corpus.File, error) {
	folder, err := inputsAt(ctx, address)
	if err != nil {
		return nil, err
	}
	files, err := workdir.Inputs(folder)
	if err == nil && len(files) == 0 {
		return nil, fmt.Errorf("%s holds no inputs: put at least one file there", address)
	}
	return files, err
}

// sharedBatch gives a shared campaign's bugs, and fetches its crashes that belong to none into the list's folder.
func sharedBatch(ctx context.Context, address string, list workdir.ListFolder) (b triage.Batch, err error) {
	c, err := shared.Visit(ctx, address, warn)
	if err != nil {
		return b, err
	}
	if b.Shared, err = c.Findings(ctx); err != nil {
		return b, err
	}
	if err := c.Download(ctx, c.Unrepeated, list.SharedUnrepeated(), 0); err != nil {
		return b, err
	}
	files, err := corpus.List(list.SharedUnrepeated())
	b.Artifacts = workdir.AsArtifacts(files)
	return b, err
}
