// Command sanshift builds and examines bundles. A copy of it is also each
// bundle's parent.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/sanshift/sanshift/clangplug"
	"github.com/sanshift/sanshift/internal/frontend/parent"
)

func main() {
	parent.Main()
	clangplug.ServeCargo()
	root := &cobra.Command{
		Use:   "sanshift",
		Short: "AddressSanitizer's checks, faster than an unchecked build under AFL++",
		Example: `  CC=sanshift-cc CXX=sanshift-c++ ./configure && make
  sanshift fuzz ./prog -i seeds -o out -- @@`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w: see `%s --help`", err, cmd.CommandPath())
	})
	root.AddCommand(buildCommand(), cargoCommand(), fuzzCommand(), corpusCommand(), statusCommand(), triageCommand(), debugCommand(), extractCommand(), coverCommand(), doctorCommand(), daemonCommand(), profileCommand(), tuneCommand())
	ctx := untilSignal()
	err := root.ExecuteContext(ctx)
	if errors.Is(err, context.Canceled) {
		err = cmp.Or(ifTerminated(ctx), err)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "sanshift:", err)
		os.Exit(statusOf(err))
	}
}

func statusOf(err error) int {
	switch {
	case errors.Is(err, errUnknownBugs):
		return 3 // 2 is that of a Go panic
	case errors.Is(err, errTerminated):
		return 128 + int(syscall.SIGTERM)
	default:
		return 1
	}
}

func tell(line string) { fmt.Fprintln(os.Stderr, line) }

func warn(message string) { fmt.Fprintln(os.Stderr, "sanshift: warning:", message) }

// release is set by `make dist`.
var release string

func version() string {
	info, _ := debug.ReadBuildInfo() // every build of a module has it
	return cmp.Or(release, info.Main.Version)
}

func wrongArguments(cmd *cobra.Command) error {
	return fmt.Errorf("wrong number of arguments: run `%s`", cmd.UseLine())
}

// files accepts from so many arguments to so many, which may be followed by "--" and the program's.
func files(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		count := cmd.ArgsLenAtDash()
		if count < 0 {
			count = len(args)
		}
		if count < least || count > most {
			return wrongArguments(cmd)
		}
		return nil
	}
}

func require(cmd *cobra.Command, flag string) {
	_ = cmd.MarkFlagRequired(flag) // it exists
}
