package main

import (
	"context"
	"errors"
	"path/filepath"

	"github.com/sanshift/sanshift/internal/bugs"
	"github.com/sanshift/sanshift/internal/share/bucket"
	"github.com/sanshift/sanshift/internal/share/shared"
	"github.com/sanshift/sanshift/internal/toolchain/scratch"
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

// crashesAt gives, of a shared campaign, its bugs and a folder among the results with the crashes that belong to none.
func crashesAt(ctx context.Context, address, output string) (folder string, findings []bugs.Finding, err error) {
	if !bucket.IsShared(address) {
		return address, nil, nil
	}
	c, err := shared.Visit(ctx, address, warn)
	if err != nil {
		return "", nil, err
	}
	folder = filepath.Join(output, "shared-unrepeated")
	if findings, err = c.Findings(ctx); err == nil {
		err = c.Download(ctx, c.Unrepeated, folder, 0)
	}
	return folder, findings, err
}
