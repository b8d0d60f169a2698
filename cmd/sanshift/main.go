// Command sanshift builds and examines bundles. A copy of it is also each
// bundle's parent.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/sanshift/sanshift/internal/frontend/parent"
)

func main() {
	parent.Main()
	root := &cobra.Command{
		Use:   "sanshift",
		Short: "AddressSanitizer's checks, faster than an unchecked build under AFL++",
		Example: `  CC=sanshift-cc CXX=sanshift-c++ ./configure && make
  sanshift fuzz ./prog -i seeds -o out -- @@`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(corpusCommand())
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w: see `%s --help`", err, cmd.CommandPath())
	})
	root.AddCommand(buildCommand(), fuzzCommand(), statusCommand(), triageCommand(), debugCommand(), extractCommand(), coverCommand(), doctorCommand(), daemonCommand(), profileCommand(), tuneCommand())
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second Ctrl-C does not wait
	err := root.ExecuteContext(ctx)
	if err == nil {
		return
	}
	fmt.Fprintln(os.Stderr, "sanshift:", err)
	if errors.Is(err, errUnknownBugs) {
		os.Exit(3) // 2 is that of a Go panic
	}
	os.Exit(1)
}

func warn(message string) { fmt.Fprintln(os.Stderr, "sanshift: warning:", message) }

// release is set by `make dist`.
var release string

func version() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		return info.Main.Version
	}
	return "(unknown)"
}

// files accepts so many arguments, which may be followed by "--" and the program's.
func files(count int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if dash := cmd.ArgsLenAtDash(); dash == count || (dash < 0 && len(args) == count) {
			return nil
		}
		return fmt.Errorf("wrong number of arguments: run `%s`", cmd.UseLine())
	}
}

var oneFile = files(1)

func require(cmd *cobra.Command, flags ...string) {
	for _, name := range flags {
		_ = cmd.MarkFlagRequired(name) // it exists
	}
}
