package main

import (
	"errors"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/sanshift/sanshift/internal/triage"
)

const knownHelp = "a file of known bugs: lines of bugs.txt"

// errUnknownBugs has an exit status of its own, so that a CI job can tell it from a failure.
var errUnknownBugs = errors.New("there are bugs that are not known: fix them, or copy their lines into the file that --known names")

// onlyForCampaigns are the settings that mean nothing when chosen inputs are run once each.
var onlyForCampaigns = []string{"gate", "gate_audit", "policy", "sample_every", "trace", "unrepeated", "leaks", "listen", "token"}

func triageCommand() *cobra.Command {
	var o triage.Options
	cmd := &cobra.Command{
		Use:     "triage BUNDLE DIR [flags] [-- ARGS]",
		Short:   "Group crashes into bugs, each with a report and a small input",
		Example: "  sanshift triage prog.fuzz out/default/crashes -o bugs -- @@",
		Args:    files(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			o.Job = jobOf(cmd, slices.Concat(args[:1], args[2:]))
			bugs, err := triage.Folder(cmd.Context(), o, args[1], progress("replaying crashes"))
			if err != nil {
				return err
			}
			bugs.Print(os.Stdout)
			if len(bugs.Bugs) == 0 && len(bugs.Unrepeated) > 0 {
				warn("no input crashes: if the bugs are not fixed, give the program the campaign's arguments, such as -- @@")
			}
			if o.Known != "" && bugs.Unknown() > 0 {
				return errUnknownBugs
			}
			return nil
		},
	}
	cmd.Flags().StringVarP(&o.Output, "output", "o", "sanshift-bugs", "the folder for the results")
	cmd.Flags().StringVar(&o.Known, "known", "", knownHelp+"; any other then gives exit status 3")
	addLifetimeFlags(cmd)
	addSettings(cmd, configHelp, append(onlyForCampaigns, "reset")...)
	return cmd
}
