package workdir

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/sanshift/sanshift/internal/bundle/target"
	"github.com/sanshift/sanshift/internal/workdir/saved"
)

const recordVersion = 1

// Record is what a campaign's folder remembers.
type Record struct {
	Version int `json:"version"`
	// Command is nil until one has been seen to read its input. Its Bundle is absolute here, and relative in the file if it lies in the folder.
	Command *target.Command `json:"command"`
	// Own are the paths in the folder that sanshift writes to.
	Own []string `json:"own"`
	// Shared are the addresses of the shared campaigns that this one has been a part of.
	Shared []string `json:"shared,omitempty"`
	// IsByHand is set for the folder of an afl-fuzz that the user has started, of which Command is only what that has noted.
	IsByHand bool `json:"-"`
}

func (c Campaign) recordPath() string { return c.path("sanshift-command.json") }

// ReadRecord works out what it can of a folder that has none, and changes nothing.
func (c Campaign) ReadRecord() (r Record, err error) {
	text, err := os.ReadFile(c.recordPath())
	if errors.Is(err, os.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return c.deduceRecord(), nil
	} else if err != nil {
		return r, fmt.Errorf("%w: run this as the campaign's user", err)
	}
	err = json.Unmarshal(text, &r)
	if r.Version > recordVersion {
		return r, fmt.Errorf("%s has format version %d, and this sanshift reads version %d: update sanshift", c.recordPath(), r.Version, recordVersion)
	} else if err != nil || r.Version == 0 {
		return r, fmt.Errorf("%s is damaged: delete it, and sanshift will work out what it can from the other files", c.recordPath())
	}
	if r.Command != nil && r.Command.Bundle != "" && !filepath.IsAbs(r.Command.Bundle) {
		r.Command.Bundle = absolute(c.path(r.Command.Bundle))
	}
	return r, nil
}

// Save writes the record.
func (o *Owner) Save() error {
	r := o.Record
	r.Version = recordVersion
	if r.Command != nil {
		command := *r.Command
		// The folder may be moved, as by a CI job's cache.
		if inside, err := filepath.Rel(absolute(string(o.Campaign)), command.Bundle); err == nil && filepath.IsLocal(inside) {
			command.Bundle = inside
		}
		r.Command = &command
	}
	text, _ := json.MarshalIndent(r, "", "  ") // it is made of strings
	return saved.Whole(o.recordPath(), append(text, '\n'))
}

// NoteShared records that the campaign has been a part of a shared one.
func (o *Owner) NoteShared(address string) error {
	if slices.Contains(o.Record.Shared, address) {
		return nil
	}
	o.Record.Shared = append(o.Record.Shared, address)
	return o.Save()
}

// HasResults reports whether the folder holds anything that another command could spoil.
func (c Campaign) HasResults() bool { return len(c.Homes()) > 0 || c.List().HasBugs() }

// RecordOf takes a campaign's folder, or one of its homes.
func RecordOf(folder string) (Record, error) {
	if home := Home(folder); home.exists() && home.Campaign().IsOurs() {
		return home.Campaign().ReadRecord()
	}
	return Campaign(folder).ReadRecord()
}
