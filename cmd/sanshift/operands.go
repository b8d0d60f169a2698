package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/sanshift/sanshift/internal/bundle/target"
	"github.com/sanshift/sanshift/internal/campaign"
	"github.com/sanshift/sanshift/internal/run/engine"
	"github.com/sanshift/sanshift/internal/run/replay"
	"github.com/sanshift/sanshift/internal/share/bucket"
	"github.com/sanshift/sanshift/internal/share/shared"
	"github.com/sanshift/sanshift/internal/workdir"
)

// operands are what a command line names: "[BUNDLE] FOLDER... [-- ARGS]".
type operands struct {
	// bundle is empty if the first folder is to name it.
	bundle  string
	folders []string
	// args are nil if there is no "--".
	args []string
}

func isFolder(address string) bool {
	info, err := os.Stat(address)
	return bucket.IsShared(address) || (err == nil && info.IsDir())
}

func operandsOf(cmd *cobra.Command, words []string) (s operands) {
	if dash := cmd.ArgsLenAtDash(); dash >= 0 {
		words, s.args = words[:dash], append([]string{}, words[dash:]...)
	}
	if len(words) > 0 && !isFolder(words[0]) {
		s.bundle, words = words[0], words[1:]
	}
	s.folders = slices.Clone(words)
	return s
}

// withInputs adds the folder of -i, for which the campaign's own stands if there is none. It gives that folder.
func (s *operands) withInputs(cmd *cobra.Command, inputs string) (string, error) {
	if len(s.folders) > 1 || (len(s.folders) == 0 && inputs == "") {
		return "", wrongArguments(cmd)
	}
	if inputs != "" {
		s.folders = append(s.folders, inputs)
	}
	return s.folders[len(s.folders)-1], nil
}

// memory is what one folder remembers.
type memory struct {
	place   string
	command *target.Command
	// isByHand is set for the folder of the user's own afl-fuzz, which may well have run another build with other arguments.
	isByHand bool
}

// recall gives no command for a plain folder.
func recall(cmd *cobra.Command, address string) (memory, error) {
	if bucket.IsShared(address) {
		c, err := shared.Visit(cmd.Context(), address, warn)
		if err != nil {
			return memory{}, err
		}
		r, err := c.ReadRecord(cmd.Context())
		return memory{place: c.Bucket.String(), command: r.Command}, err
	}
	r, err := workdir.RecordOf(address)
	if list := workdir.ListFolder(address); err == nil && r.Command == nil && list.Exists() {
		return memory{place: address, command: list.Command()}, nil
	}
	return memory{address, r.Command, r.IsByHand}, err
}

const acceptFlag = "accept-change"

func acceptsChange(cmd *cobra.Command) bool {
	accepts, _ := cmd.Flags().GetBool(acceptFlag) // a command without it accepts none
	return accepts
}

// job takes what the command line leaves out from the first folder that remembers a command. It
// fails if the result is another program, or has other arguments, than any of the folders remembers.
func (s operands) job(cmd *cobra.Command) (engine.Job, error) { return s.checkedJob(cmd, false) }

// checkedJob is job. With isStrict, it also fails if the arguments differ from those that the user's own afl-fuzz has noted in a folder.
func (s operands) checkedJob(cmd *cobra.Command, isStrict bool) (job engine.Job, err error) {
	if s.bundle, err = bundleFor(cmd.Context(), s.bundle); err != nil {
		return job, err
	}
	var memories []memory
	for _, folder := range s.folders {
		m, err := recall(cmd, folder)
		if err != nil {
			return job, err
		}
		if m.command != nil && (!m.isByHand || isStrict || s.bundle == "") {
			memories = append(memories, m)
		}
	}
	job = jobOf(cmd, s.bundle, s.args)
	if len(memories) > 0 {
		if job, err = s.inherit(cmd, job, memories[0]); err != nil {
			return job, err
		}
	}
	if job.Bundle == "" {
		return job, fmt.Errorf("%s does not say which bundle to run: name one first, as in `%s`", cmp.Or(s.folders...), cmd.UseLine())
	}
	if len(memories) == 0 || acceptsChange(cmd) {
		return job, nil
	}
	command, err := replay.CommandOf(job)
	for _, m := range memories {
		if m.isByHand { // only its arguments are known to matter
			m.command.Program = target.Program{}
		}
		if err == nil {
			err = command.Check(m.place, &m.command.Target)
		}
	}
	return job, err
}

func (s operands) inherit(cmd *cobra.Command, job engine.Job, m memory) (_ engine.Job, err error) {
	job = replay.Inherit(job, *m.command)
	if s.args == nil {
		job.Args = m.command.Args
		if isFolder(m.command.Folder) {
			job.Folder = m.command.Folder
		}
	}
	if job.Bundle = cmp.Or(s.bundle, m.command.Bundle); s.bundle != "" || job.Bundle == "" {
		return job, nil
	}
	if c := workdir.Campaign(m.place); c.IsOurs() {
		job.Bundle, err = campaign.Refresh(cmd.Context(), c, job.Bundle, campaign.Building{Build: buildOrder}, tell)
	} else if _, err = os.Stat(job.Bundle); errors.Is(err, os.ErrNotExist) {
		err = fmt.Errorf("the bundle of %s is gone (%w): name one before the folder", m.place, err)
	}
	return job, err
}
