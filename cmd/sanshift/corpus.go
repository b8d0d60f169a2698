package main

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sanshift/sanshift/internal/bugs/triage"
	"github.com/sanshift/sanshift/internal/campaign/corpuscmd"
	"github.com/sanshift/sanshift/internal/share/bucket"
	"github.com/sanshift/sanshift/internal/text/shell"
	"github.com/sanshift/sanshift/internal/workdir"
)

func corpusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "corpus merge|shrink|replay",
		Short: "Merge and minimise corpora, shrink a campaign's queue, or replay a corpus as a test",
		Args:  cobra.ArbitraryArgs,
		RunE: func(*cobra.Command, []string) error {
			return errors.New("say merge, shrink or replay: see `sanshift corpus --help`")
		},
		FParseErrWhitelist: cobra.FParseErrWhitelist{UnknownFlags: true},
	}
	for _, sub := range []*cobra.Command{mergeCommand(), shrinkCommand(), replayCommand()} {
		sub.Args = files(1, math.MaxInt)
		addAcceptance(sub)
		addSettings(sub, configHelp)
		cmd.AddCommand(sub)
	}
	return cmd
}

// corpusOptions makes the options of a corpus command. isStrict is as for checkedJob.
func corpusOptions(cmd *cobra.Command, s operands, isStrict bool) (o corpuscmd.Options, err error) {
	if len(s.folders) == 0 {
		return o, wrongArguments(cmd)
	}
	o = corpuscmd.Options{Sources: s.folders, Progress: progress("running inputs"), Failed: printFailure}
	o.HasShared, o.AsksForLeaks = slices.ContainsFunc(s.folders, bucket.IsShared), cmd.Flags().Changed(leaksFlag)
	o.Job, err = s.checkedJob(cmd, isStrict)
	return o, err
}

// withSources runs a command on the inputs at its sources, of which some may have to be fetched.
func withSources(run func(*cobra.Command, corpuscmd.Options) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		o, err := corpusOptions(cmd, operandsOf(cmd, args), false)
		if err != nil {
			return err
		}
		for i, address := range o.Sources {
			if o.Sources[i], err = inputsAt(cmd.Context(), address); err != nil {
				return err
			}
		}
		return run(cmd, o)
	}
}

func printFailure(f corpuscmd.FailedInput) { fmt.Println(shell.Printable(f.Path + ": " + f.What)) }

func printKept(s corpuscmd.Summary) {
	fmt.Printf("# inputs: %d (%d bytes); failing: %d; kept: %d (%d bytes); edges: %d\n", s.Inputs, s.Bytes, s.Failed, s.Kept, s.KeptBytes, s.Edges)
}

func mergeCommand() *cobra.Command {
	var output, apart string
	cmd := &cobra.Command{
		Use:     "merge [BUNDLE] DIR|URL... -o OUT [flags] [-- ARGS]",
		Short:   "Copy few small inputs that keep all edges and classes of hit counts",
		Example: "  sanshift corpus merge prog.fuzz out seeds -o corpus -- @@",
		RunE: withSources(func(cmd *cobra.Command, o corpuscmd.Options) error {
			if apart == "" {
				apart, _ = filepath.Abs(output)
				apart += "-apart"
			}
			s, err := corpuscmd.Merge(cmd.Context(), o, output, apart)
			if err != nil {
				return err
			}
			printKept(s)
			if s.Failed > 0 {
				warn("the inputs that fail are left out, and lie in " + apart + ": see `sanshift triage`")
			}
			return errLeftOut(s.LeftOut)
		}),
	}
	cmd.Flags().StringVarP(&output, "output", "o", "", "the folder to add the inputs to")
	cmd.Flags().StringVar(&apart, "apart", "", "the folder for inputs that crash, hang or run out of memory (default OUT-apart)")
	require(cmd, "output")
	return cmd
}

func shrinkCommand() *cobra.Command {
	var undoes bool
	cmd := &cobra.Command{
		Use:     "shrink [BUNDLE] CAMPAIGN... [flags] [-- ARGS]",
		Short:   "Set aside what a stopped campaign's queues do not need",
		Example: "  sanshift corpus shrink out\n  sanshift corpus shrink out --undo",
		RunE: func(cmd *cobra.Command, args []string) error {
			s := operandsOf(cmd, args)
			if at := slices.IndexFunc(s.folders, bucket.IsShared); at >= 0 {
				return fmt.Errorf("%s is a shared campaign, whose objects never change: copy what it needs with `sanshift corpus merge`", s.folders[at])
			}
			if undoes && len(s.folders) > 0 {
				count, err := corpuscmd.Unshrink(s.folders)
				if err == nil {
					fmt.Println("# inputs put back:", count)
				}
				return err
			}
			o, err := corpusOptions(cmd, s, true)
			if err != nil {
				return err
			}
			sum, err := corpuscmd.Shrink(cmd.Context(), o)
			if err != nil {
				return err
			}
			printKept(sum)
			if sum.Kept < sum.Inputs {
				tell("the others lie in a folder named shrunk beside each queue, from which --undo puts them back")
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&undoes, "undo", false, "put back all that has been set aside")
	return cmd
}

func replayCommand() *cobra.Command {
	var output, known string
	cmd := &cobra.Command{
		Use:     "replay [BUNDLE] DIR|URL... [flags] [-- ARGS]",
		Short:   "Run every input with every check, and exit with 3 if one crashes, hangs or runs out of memory",
		Example: "  sanshift corpus replay prog.fuzz corpus regressions -- @@",
		RunE: withSources(func(cmd *cobra.Command, o corpuscmd.Options) error {
			shown := map[string]bool{}
			o.Failed = func(f corpuscmd.FailedInput) {
				printFailure(f)
				if !shown[f.What] {
					shown[f.What] = true
					for line := range strings.Lines(f.Report) {
						cmd.PrintErrln(shell.Printable(strings.TrimSuffix(line, "\n")))
					}
				}
			}
			s, list, err := corpuscmd.Replay(cmd.Context(), o, triage.Options{Folder: workdir.ListFolder(output), Known: known, Warn: warn}, acceptsChange(cmd))
			if err != nil {
				return err
			}
			if s.Failed > 0 {
				list.Print(os.Stdout)
			}
			fmt.Printf("# inputs: %d; distinct: %d; failing: %d; of those known: %d\n", s.Inputs, s.Distinct, s.Failed, s.Known)
			if s.Failed > s.Known {
				return errUnknownBugs
			}
			return errLeftOut(s.LeftOut)
		}),
	}
	cmd.Flags().StringVarP(&output, "output", "o", defaultList, "the folder for the results")
	cmd.Flags().StringVar(&known, "known", "", knownHelp+", which do not fail the test")
	return cmd
}
