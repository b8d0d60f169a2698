package workdir

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/sanshift/sanshift/internal/workdir/saved"
)

// Owner is the one command that may write to a campaign's folder.
type Owner struct {
	Campaign
	// Record is written by Save.
	Record Record
	lock   Lock
}

// Own makes the folder if need be, locks it, and gives it an empty Scratch.
func (c Campaign) Own() (o *Owner, err error) {
	o = &Owner{Campaign: c}
	if err := saved.Folder(string(c)); err != nil {
		return nil, fmt.Errorf("%w: choose another folder with -o", err)
	}
	// The homes' locks only show that no afl-fuzz is running. Ours will take them themselves.
	var homes Lock
	if err = o.lock.take(string(c), 0); err == nil {
		err = homes.takeHomes(c)
	}
	homes.Release()
	if err != nil {
		err = fmt.Errorf("%w: stop that one, or choose another folder with -o", err)
	} else if o.Record, err = c.ReadRecord(); err == nil {
		err = errors.Join(os.RemoveAll(c.Scratch()), saved.Folder(c.Scratch()))
	}
	if err != nil {
		o.lock.Release()
		return nil, err
	}
	return o, nil
}

// Release gives the folder up.
func (o *Owner) Release() {
	_ = os.RemoveAll(o.Scratch()) // the next owner does that too
	o.lock.Release()
}

// Claim has to come before the first write to each path of the folder. It fails if something of the user's is there.
func (o *Owner) Claim(paths ...string) error {
	isNew := false
	for _, path := range paths {
		name, err := filepath.Rel(absolute(string(o.Campaign)), absolute(path))
		if err != nil {
			return err
		}
		if slices.Contains(o.Record.Own, name) {
			continue
		}
		if isTaken(path) && !o.wasWrittenUnrecorded(name) {
			return ErrNotOurs(path)
		}
		o.Record.Own, isNew = append(o.Record.Own, name), true
	}
	if !isNew {
		return nil
	}
	return o.Save()
}

// isTaken takes an empty folder for free.
func isTaken(path string) bool {
	entries, err := os.ReadDir(path)
	return exists(path) && (err != nil || len(entries) > 0)
}

// ErrNotOurs refuses to overwrite a file.
func ErrNotOurs(path string) error {
	return fmt.Errorf("%s would be overwritten, and sanshift has not written it: move it away, or choose another place with -o", path)
}
