// Command sanshift builds and examines bundles. A copy of it is also each
// bundle's parent.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/sanshift/sanshift/internal/parent"
)

func main() {
	parent.Main()
	root := &cobra.Command{
		Use:   "sanshift",
		Short: "AddressSanitizer's checks, faster than an unchecked build under AFL++",
		Example: `  CC=sanshift-cc CXX=sanshift-c++ ./configure && make
  sanshift build ./prog -o prog.fuzz
  afl-fuzz -i seeds -o out -- ./prog.fuzz @@`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w: see `%s --help`", err, cmd.CommandPath())
	})
	root.AddCommand(buildCommand(), doctorCommand(), daemonCommand(), profileCommand(), tuneCommand())
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := root.ExecuteContext(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "sanshift:", err)
		os.Exit(1)
	}
}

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

// oneFile accepts one argument, which may be followed by "--" and the program's.
func oneFile(cmd *cobra.Command, args []string) error {
	if dash := cmd.ArgsLenAtDash(); dash == 1 || (dash < 0 && len(args) == 1) {
		return nil
	}
	return fmt.Errorf("wrong number of arguments: run `%s`", cmd.UseLine())
}
