package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sanshift/sanshift/internal/bugs"
	"github.com/sanshift/sanshift/internal/bugs/triage"
)

const knownHelp = "a file of known bugs: lines of bugs.txt"

// errUnknownBugs has an exit status of its own, so that a CI job can tell it from a failure.
var errUnknownBugs = errors.New("there are bugs that are not known: fix them, or copy their lines into the file that --known names")

// onlyForCampaigns are the settings that mean nothing when chosen inputs are run once each.
var onlyForCampaigns = []string{"gate", "gate_audit", "policy", "sample_every", "trace", "unrepeated", "leaks", "listen", "token"}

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

func triageCommand() *cobra.Command {
	var o triage.Options
	cmd := &cobra.Command{
		Use:     "triage BUNDLE DIR|URL [flags] [-- ARGS]",
		Short:   "Group crashes into bugs, each with a report and a small input",
		Example: "  sanshift triage prog.fuzz out/default/crashes -o bugs -- @@",
		Args:    files(2),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			o.Job = jobOf(cmd, slices.Concat(args[:1], args[2:]))
			if o.FailOn, err = failOn(cmd); err != nil {
				return err
			}
			crashes, findings, err := crashesAt(cmd.Context(), args[1], o.Output)
			if err != nil {
				return err
			}
			sorted, err := triage.Folder(cmd.Context(), o, crashes, findings, progress("replaying crashes"))
			if err != nil {
				return err
			}
			list := sorted.List()
			if list.Print(os.Stdout); len(list.Bugs)+len(list.Stalls) == 0 && len(list.Unrepeated)+len(list.All()) > 0 {
				warn("no input crashes: if the bugs are not fixed, give the program the campaign's arguments, such as -- @@")
			}
			if (o.Known != "" || len(o.FailOn) > 0) && list.Unknown > 0 {
				return errUnknownBugs
			}
			return nil
		},
	}
	addFailOn(cmd)
	cmd.Flags().StringVarP(&o.Output, "output", "o", "sanshift-bugs", "the folder for the results")
	cmd.Flags().StringVar(&o.Known, "known", "", knownHelp+"; any other then gives exit status 3")
	addLifetimeFlags(cmd)
	addSettings(cmd, configHelp, append(onlyForCampaigns, "reset")...)
	return cmd
}
