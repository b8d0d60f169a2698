package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sanshift/sanshift/internal/campaign"
	"github.com/sanshift/sanshift/internal/config"
	"github.com/sanshift/sanshift/internal/workdir"
)

// afl-fuzz's options that are passed on: those with a value, and those without.
const (
	fuzzerOptions  = "abBceEFgGIlLmpPstTVwx"
	fuzzerSwitches = "CdDNRzZ"
)

func fuzzCommand() *cobra.Command {
	var o campaign.Options
	var output, duration, engine, round string
	cmd := &cobra.Command{
		Use:   "fuzz PROG -i SEEDS -o OUT [flags] [-- ARGS]",
		Short: "Fuzz a program or bundle with AFL++ or libFuzzer, and list its distinct bugs",
		Long: `Fuzz a program or bundle with AFL++ or libFuzzer, and list its distinct bugs. The same command resumes.

afl-fuzz's own options, such as -x DICTIONARY and -t MILLISECONDS, and its AFL_* variables are passed on.
libFuzzer's flags, such as -max_len=4096, follow the --.
The exit status is 3 if there is a bug that --known does not list, and otherwise 143 after SIGTERM.`,
		Example: "  sanshift fuzz ./prog -i seeds -o out -j 2 --time 10m --known known-bugs.txt -- @@",
		Args:    files(1, 1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if o.Time, err = parseTime("--time", duration); err != nil {
				return err
			}
			if o.SyncEvery, err = parseTime("--sync-every", round); err != nil {
				return err
			}
			if o.FailOn, err = failOn(cmd); err != nil {
				return err
			}
			switch {
			case o.Sync == "" && (cmd.Flags().Changed("sync") || cmd.Flags().Changed("sync-every")):
				return errors.New("there is nothing to sync with: give --sync the URL of a shared campaign")
			case o.SyncEvery < time.Second:
				return errors.New("--sync-every is under a second: give a longer time, such as 30s")
			case o.Seeds == "" && o.Sync == "":
				return errors.New("there are no seeds: give -i a folder of sample inputs")
			}
			if engine != "" {
				if o.Fuzzer, err = config.ParseFuzzer(engine); err != nil {
					return err
				}
			}
			if o.Instances < 1 || o.Instances > 1024 {
				return fmt.Errorf("-j is %d: give a number from 1 to 1024", o.Instances)
			}
			if o.Building.Recipe.Sysroot != "" {
				o.Building.Recipe.Sysroot, _ = filepath.Abs(o.Building.Recipe.Sysroot)
			}
			if o.Building.Recipe.Harness != nil {
				o.Building.Recipe.Folder, _ = os.Getwd()
			}
			line := newStatusLine()
			o.Job, o.FuzzerOptions, o.Status, o.Tell = jobOf(cmd, args[0], args[1:]), fuzzerFlags(cmd), line.show, line.tell
			o.Job.Warn = func(message string) { line.tell("sanshift: warning: " + message) }
			o.Output, o.AcceptsChange, o.Building.Build = workdir.Campaign(output), acceptsChange(cmd), buildOrder
			list, err := campaign.Run(cmd.Context(), o)
			line.clear()
			if list != nil {
				list.Print(os.Stdout)
			}
			if err == nil && list != nil && list.Unknown > 0 {
				return errUnknownBugs
			}
			return cmp.Or(err, ifTerminated(cmd.Context()))
		},
	}
	flags := cmd.Flags()
	flags.StringVarP(&o.Seeds, "inputs", "i", "", "the folder of seeds; with --sync, the shared inputs will do")
	flags.StringVarP(&output, "output", "o", "", "the campaign's folder")
	flags.IntVarP(&o.Instances, "jobs", "j", 1, "instances of the fuzzer")
	flags.StringVar(&engine, "engine", "", "afl or libfuzzer (default the one that the bundle was linked for, or else afl)")
	flags.StringVar(&duration, "time", "", "how long to fuzz, such as 90s or 8h (default until Ctrl-C)")
	flags.StringVar(&o.Known, "known", "", knownHelp)
	flags.StringVar(&o.Sync, "sync", "", "join the campaign in a shared folder, or at s3://BUCKET/PREFIX")
	flags.StringVar(&round, "sync-every", "30s", "the length of a round, and so the most that a kill loses")
	flags.StringVar(&o.Name, "worker", "", "this worker's name in the status (default HOST:OUT)")
	flags.BoolVar(&o.Building.Binary, "binary", false, binaryHelp)
	flags.StringVar(&o.Building.Recipe.Sysroot, "sysroot", "", sysrootHelp)
	flags.StringArrayVar(&o.Building.Recipe.Harness, "harness", nil, harnessHelp)
	flags.StringArrayVar(&o.Building.Recipe.Flags, "harness-flag", nil, "a flag for the compiler of --harness, such as -Iinclude")
	for _, letter := range strings.Split(fuzzerOptions+fuzzerSwitches, "") {
		if strings.Contains(fuzzerOptions, letter) {
			flags.StringArrayP("afl-"+letter, letter, nil, "")
		} else {
			flags.BoolP("afl-"+letter, letter, false, "")
		}
		flags.Lookup("afl-" + letter).Hidden = true
	}
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error {
		return fmt.Errorf("%w: see `sanshift fuzz --help`; of afl-fuzz's options, -j replaces -M and -S, @@ replaces -f, and --binary replaces -Q", err)
	})
	require(cmd, "output")
	addFailOn(cmd)
	addAcceptance(cmd)
	addSettings(cmd, configHelp)
	return cmd
}

func fuzzerFlags(cmd *cobra.Command) (words []string) {
	for _, letter := range strings.Split(fuzzerOptions+fuzzerSwitches, "") {
		// Each getter fails for a flag of the other kind.
		values, _ := cmd.Flags().GetStringArray("afl-" + letter)
		for _, value := range values {
			words = append(words, "-"+letter, value)
		}
		if on, _ := cmd.Flags().GetBool("afl-" + letter); on {
			words = append(words, "-"+letter)
		}
	}
	// Two settings are the fuzzer's business, and so stand for its options.
	for _, pair := range [][2]string{{"timeout-ms", "-t"}, {"max-input-bytes", "-G"}} {
		if flag := cmd.Flags().Lookup(pair[0]); flag.Changed && !slices.Contains(words, pair[1]) {
			words = append(words, pair[1], flag.Value.String())
		}
	}
	return words
}

// parseTime takes a bare number for seconds, as afl-fuzz does.
func parseTime(flag, text string) (time.Duration, error) {
	if _, err := strconv.Atoi(text); err == nil {
		text += "s"
	}
	duration, err := time.ParseDuration(text)
	if text != "" && (err != nil || duration <= 0) {
		return 0, fmt.Errorf("%s is no length of time: give one such as 90s, 10m or 8h", flag)
	}
	return duration, nil
}
