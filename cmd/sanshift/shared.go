package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/sanshift/sanshift/internal/bugs/triage"
	"github.com/sanshift/sanshift/internal/share/bucket"
	"github.com/sanshift/sanshift/internal/share/shared"
	"github.com/sanshift/sanshift/internal/toolchain/scratch"
	"github.com/sanshift/sanshift/internal/workdir"
	"github.com/sanshift/sanshift/internal/workdir/corpus"
)

// inputsAt gives the folder of inputs at an address. A shared campaign's are fetched into one that lasts until it is released.
func inputsAt(ctx context.Context, address string) (folder string, release func() error, err error) {
	if !bucket.IsShared(address) {
		return address, func() error { return nil }, nil
	}
	c, err := shared.Visit(ctx, address, warn)
	if err != nil {
		return "", nil, err
	}
	if folder, release, err = scratch.New(""); err != nil {
		return "", nil, err
	}
	if err := c.Download(ctx, c.Inputs, folder, 0); err != nil {
		return "", nil, errors.Join(err, release())
	}
	return folder, release, nil
}

// filesAt lists the inputs at an address, which must have some. They last until they are released.
func filesAt(ctx context.Context, address string) (files []corpus.File, release func() error, err error) {
	folder, release, err := inputsAt(ctx, address)
	if err != nil {
		return nil, nil, err
	}
	if files, err = workdir.Inputs(folder); err == nil && len(files) == 0 {
		err = fmt.Errorf("%s holds no inputs: put at least one file there", address)
	}
	if err != nil {
		return nil, nil, errors.Join(err, release())
	}
	return files, release, nil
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
