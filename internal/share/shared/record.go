package shared

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"

	"github.com/sanshift/sanshift/internal/bundle/target"
	"github.com/sanshift/sanshift/internal/share/bucket"
	"github.com/sanshift/sanshift/internal/share/tally"
)

// recordKey is an object of its own, since workers that know of no record write the mark anew.
const recordKey = "sanshift-command.json"

// maxNote is the size of the largest mark or record that is read.
const maxNote = 1 << 20

// Header says what a shared campaign tests.
type Header struct {
	Version int `json:"version"`
	// Command has no path of any machine. It is nil if nothing is known.
	Command *target.Command `json:"command"`
	// First is the target that the campaign began with, and so that of the bugs which name none.
	First *target.Target `json:"first"`

	isStored bool
}

// Check fails for another target than the campaign's.
func (r Header) Check(place string, now target.Target) error {
	if r.Command == nil {
		return nil
	}
	return now.Check(place, &r.Command.Target)
}

// ReadRecord takes the program's name from the workers' statistics, if the campaign has no record.
func (c *Ledgers) ReadRecord(ctx context.Context) (r Header, err error) {
	text, err := c.Bucket.Get(ctx, recordKey, maxNote)
	switch {
	case err == nil && json.Unmarshal(text, &r) == nil && r.Command != nil:
		r.Command.Bundle, r.Command.Folder, r.Command.LSanOptions, r.isStored = "", "", "", true
		return r, nil
	case err == nil || bucket.IsUnreadable(err):
		c.warn(fmt.Sprintf("%q in %s is skipped: it is damaged", recordKey, c.Bucket))
	case !errors.Is(err, fs.ErrNotExist):
		return r, c.failure(err)
	}
	var sum tally.Tally
	if err := c.UpdateTally(ctx, c.Heartbeats.Follow(), &sum); err != nil || sum.Program() == "" {
		return Header{}, c.failure(err)
	}
	named := target.Target{Program: target.Program{Name: sum.Program()}}
	return Header{Command: &target.Command{Target: named}}, nil
}

// with is the record once a worker with this command has joined, and whether that has to be written.
func (r Header) with(command target.Command) (_ Header, isChanged bool) {
	isSame := r.Check("", command.Target) == nil
	if r.isStored && isSame {
		return r, false
	}
	if r.First == nil && !isSame {
		r.First = &r.Command.Target
	}
	command.Bundle, command.Folder, command.LSanOptions = "", "", ""
	return Header{formatVersion, &command, cmp.Or(r.First, &command.Target), true}, true
}
