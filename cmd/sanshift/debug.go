package main

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sanshift/sanshift/internal/bugs/triage"
	"github.com/sanshift/sanshift/internal/bundle/variants"
	"github.com/sanshift/sanshift/internal/tools/debugger"
	"github.com/sanshift/sanshift/internal/workdir"
)

var variantHelp = "a store, or the oracle " + strings.Join(variants.Names(variants.Oracles()), " or ")

func debugCommand() *cobra.Command {
	var o debugger.Options
	cmd := &cobra.Command{
		Use:   "debug OUT ID | debug BUNDLE [flags] [-- ARGS]",
		Short: "Run a bug of a campaign, or a bundle, in gdb, and stop at the faulting access",
		Example: `  sanshift debug out 1f2e3d4c
  sanshift debug prog.fuzz -- crash
  sanshift debug prog.fuzz --stdin crash --batch --ex backtrace`,
		Args: files(1, 3),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			s := operandsOf(cmd, args)
			switch len(s.folders) {
			case 0:
				o.Job, err = s.job(cmd)
			case 2:
				err = aimAtBug(cmd, &o, s)
			default:
				err = fmt.Errorf("name one of the bugs that %s lists: `sanshift debug %s ID`", workdir.ListIn(s.folders[0]).Text(), s.folders[0])
			}
			if err != nil {
				return err
			}
			if flag := cmd.Flags().Lookup("timeout-ms"); flag.Changed && !cmd.Flags().Changed("timeout") {
				o.Timeout, _ = time.ParseDuration(flag.Value.String() + "ms") // the settings are checked next
			}
			return debugger.Run(o)
		},
	}
	cmd.Flags().StringVar(&o.Variant, "variant", "", variantHelp+" (default the pinned store, or "+variants.Default.Name+")")
	cmd.Flags().StringVar(&o.Stdin, "stdin", "", "a file for the program's stdin")
	cmd.Flags().StringArrayVar(&o.Commands, "ex", nil, "a command for gdb, once the program has stopped")
	cmd.Flags().DurationVar(&o.Timeout, "timeout", debugger.DefaultTimeout, "stop a program that runs for so long, and show where (0 for no limit)")
	cmd.Flags().BoolVar(&o.Batch, "batch", false, "leave gdb after those commands")
	addAcceptance(cmd)
	addSettings(cmd, configHelp)
	return cmd
}

// aimAtBug has the debugger run a listed bug's input as its campaign did. The operands' two folders are the campaign and the bug's id.
func aimAtBug(cmd *cobra.Command, o *debugger.Options, s operands) (err error) {
	folder, id := workdir.ListIn(s.folders[0]), strings.ToLower(s.folders[1])
	list, err := triage.ReadList(folder)
	if err != nil {
		return err
	}
	at := slices.IndexFunc(list.All(), func(b *triage.Listed) bool { return b.ID == id })
	if at < 0 {
		return fmt.Errorf("%s lists no bug %.40q: give the id that begins its line", folder.Text(), id)
	}
	b := list.All()[at]
	input, _ := filepath.Abs(folder.Bug(id).Path(filepath.Base(b.Input)))
	s.folders = s.folders[:1]
	if o.Job, err = s.job(cmd); err != nil {
		return err
	}
	for _, oracle := range variants.Names(variants.Oracles()) {
		if slices.Contains(b.Needs, oracle) {
			o.Variant = cmp.Or(o.Variant, oracle)
		}
	}
	return o.Feed(input)
}

func extractCommand() *cobra.Command {
	var variant, output string
	cmd := &cobra.Command{
		Use:     "extract BUNDLE [flags]",
		Short:   "Write a variant as an ordinary ELF file, with its debug information",
		Example: "  sanshift extract prog.fuzz --variant asan -o prog.asan",
		Args:    files(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if output == "" {
				output = strings.TrimSuffix(filepath.Base(args[0]), ".fuzz") + "." + variant
				// The user's own build with ASan may well have that name.
				if earlier, err := os.ReadFile(output); err == nil && !bytes.Contains(earlier, []byte("sanshift_edges")) {
					return workdir.ErrNotOurs(output)
				}
			}
			libraries, err := debugger.Extract(args[0], variant, output)
			if err != nil {
				return err
			}
			cmd.PrintErrln("wrote", output)
			if libraries != "" {
				cmd.PrintErrln("wrote its shared libraries into", libraries+": add that to LD_LIBRARY_PATH")
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&variant, "variant", variants.Default.Name, variantHelp)
	cmd.Flags().StringVarP(&output, "output", "o", "", "the file to write (default PROG.VARIANT, in this folder)")
	return cmd
}
