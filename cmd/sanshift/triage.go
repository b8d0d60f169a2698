package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sanshift/sanshift/internal/bugs"
	"github.com/sanshift/sanshift/internal/bugs/triage"
	"github.com/sanshift/sanshift/internal/share/bucket"
	"github.com/sanshift/sanshift/internal/workdir"
)

const knownHelp = "a file of known bugs: lines of bugs.txt"

// errUnknownBugs has an exit status of its own, so that a CI job can tell it from a failure.
var errUnknownBugs = errors.New("there are bugs that are not known: fix them, or copy their lines into the file that --known names")

func addFailOn(cmd *cobra.Command) {
	cmd.Flags().StringSlice("fail-on", nil, "hangs, out-of-memory, or both with a comma: they then give exit status 3, as crashes do")
}

func failOn(cmd *cobra.Command) (types []string, err error) {
	words, _ := cmd.Flags().GetStringSlice("fail-on") // it exists
	for _, word := range words {
		switch strings.ToLower(strings.TrimSpace(word)) {
		case "hangs", "hang", bugs.Hang:
			types = append(types, bugs.Hang)
		case bugs.OutOfMemory, "oom":
			types = append(types, bugs.OutOfMemory)
		default:
			return nil, fmt.Errorf("--fail-on does not know %q: give hangs, out-of-memory, or both with a comma", word)
		}
	}
	return types, nil
}

// errLeftOut keeps a command from passing that has not run all of its inputs.
func errLeftOut(count int) error {
	if count == 0 {
		return nil
	}
	return fmt.Errorf("inputs that could not be run: %d: see the warnings above", count)
}

func triageCommand() *cobra.Command {
	var output, known string
	cmd := &cobra.Command{
		Use:   "triage [BUNDLE] DIR|URL [flags] [-- ARGS]",
		Short: "Group crashes into bugs, each with a report and a small input",
		Example: `  sanshift triage out
  sanshift triage prog.fuzz crashes -o bugs -- @@`,
		Args: files(1, 2),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			s := operandsOf(cmd, args)
			if len(s.folders) != 1 {
				return wrongArguments(cmd)
			}
			o := triage.Options{Folder: listFor(s, output), Known: known, Warn: warn}
			if o.FailOn, err = failOn(cmd); err != nil {
				return err
			}
			list, leftOut, err := runTriage(cmd, s, o)
			if err != nil {
				return err
			}
			list.Print(os.Stdout)
			if len(list.Bugs)+len(list.Stalls) == 0 && len(list.Unrepeated) > 0 {
				warn("no input crashes: if the bugs are not fixed, give the program the arguments and the checks that found them")
			}
			switch {
			case o.Known == "" && len(o.FailOn) == 0:
				return nil
			case list.Unknown > 0:
				return errUnknownBugs
			default:
				return errLeftOut(leftOut)
			}
		},
	}
	addFailOn(cmd)
	cmd.Flags().StringVarP(&output, "output", "o", "", "the folder for the results (default "+defaultList+", or with no BUNDLE the folder's own list)")
	cmd.Flags().StringVar(&known, "known", "", knownHelp+"; any other then gives exit status 3")
	addAcceptance(cmd)
	addSettings(cmd, configHelp)
	return cmd
}

const defaultList = "sanshift-bugs"

func listFor(s operands, output string) workdir.ListFolder {
	switch {
	case output != "":
		return workdir.ListFolder(output)
	case s.bundle != "":
		return defaultList
	default:
		return workdir.ListIn(s.folders[0])
	}
}

func runTriage(cmd *cobra.Command, s operands, o triage.Options) (list triage.List, leftOut int, err error) {
	ctx, source := cmd.Context(), s.folders[0]
	job, err := s.job(cmd)
	if err != nil {
		return list, 0, err
	}
	var batch triage.Batch
	if !bucket.IsShared(source) && (s.bundle != "" || workdir.ListIn(source) != workdir.ListFolder(source)) {
		if batch, err = triage.BatchIn(source, o.Folder); err != nil {
			return list, 0, err
		}
	}
	t, err := triage.Open(o)
	if err != nil {
		return list, 0, err
	}
	defer func() { err = errors.Join(err, t.Close()) }()
	if bucket.IsShared(source) {
		batch, err = sharedBatch(ctx, source, o.Folder)
	}
	if err == nil {
		err = t.Begin(ctx, job, batch.Files(), acceptsChange(cmd))
	}
	if err == nil {
		err = t.AddAll(ctx, batch, progress("replaying crashes"))
	}
	return t.List(), t.LeftOut, err
}
