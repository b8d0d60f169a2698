package main

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/sanshift/sanshift/clangplug"
)

func buildCommand() *cobra.Command {
	options := clangplug.BuildOptions{Parent: "/proc/self/exe"}
	var quiet bool
	cmd := &cobra.Command{
		Use:     "build PROG",
		Short:   "Make a bundle of a program that sanshift-cc built",
		Example: "  sanshift build ./prog -o prog.fuzz",
		Args:    oneFile,
		RunE: func(cmd *cobra.Command, args []string) error {
			if options.Program = args[0]; options.Output == "" {
				options.Output = filepath.Base(args[0]) + ".fuzz"
			}
			if !quiet {
				options.Progress = progress("building variants")
			}
			if err := clangplug.Build(cmd.Context(), options); err != nil || quiet {
				return err
			}
			cmd.PrintErrln("wrote", options.Output)
			return nil
		},
	}
	flags := cmd.Flags()
	flags.StringVarP(&options.Output, "output", "o", "", "the bundle to write (default PROG.fuzz, in this folder)")
	flags.StringSliceVar(&options.Stores, "stores", nil, "build only these stores, besides minshadow and asan (default all)")
	flags.IntVar(&options.PluginEdges, "plugin-edges", 0, "room in the coverage map for dlopen'ed libraries (default 65536 if the program calls dlopen)")
	flags.BoolVarP(&quiet, "quiet", "q", false, "show no progress")
	return cmd
}

// progress draws a bar on a terminal, and elsewhere prints a line every few seconds.
func progress(what string) func(done, total int) {
	var mutex sync.Mutex
	var bar *progressbar.ProgressBar
	printed := time.Now()
	return func(done, total int) {
		mutex.Lock()
		defer mutex.Unlock()
		if !term.IsTerminal(int(os.Stderr.Fd())) {
			if time.Since(printed) > 5*time.Second || done == total {
				fmt.Fprintf(os.Stderr, "%s: %d/%d\n", what, done, total)
				printed = time.Now()
			}
			return
		}
		if bar == nil {
			bar = progressbar.NewOptions(total, progressbar.OptionSetWriter(os.Stderr), progressbar.OptionSetDescription(what),
				progressbar.OptionShowCount(), progressbar.OptionClearOnFinish())
		}
		_ = bar.Add(1) // it fails only past the total
	}
}
