package main

import (
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sanshift/sanshift/internal/bundle/variants"
	"github.com/sanshift/sanshift/internal/tools/debugger"
)

var variantHelp = "a store, or the oracle " + strings.Join(variants.Names(variants.Oracles()), " or ")

func debugCommand() *cobra.Command {
	var o debugger.Options
	cmd := &cobra.Command{
		Use:   "debug BUNDLE [flags] [-- ARGS]",
		Short: "Run a bundle in gdb, and stop at the faulting access",
		Example: `  sanshift debug prog.fuzz -- out/bugs/1f2e3d4c/input
  sanshift debug prog.fuzz --stdin crash --batch --ex backtrace`,
		Args: oneFile,
		RunE: func(cmd *cobra.Command, args []string) error {
			o.Job = jobOf(cmd, args)
			return debugger.Run(o)
		},
	}
	cmd.Flags().StringVar(&o.Variant, "variant", "", variantHelp+" (default the pinned store, or "+variants.Default.Name+")")
	cmd.Flags().StringVar(&o.Stdin, "stdin", "", "a file for the program's stdin")
	cmd.Flags().StringArrayVar(&o.Commands, "ex", nil, "a command for gdb, once the program has stopped")
	cmd.Flags().DurationVar(&o.Timeout, "timeout", debugger.DefaultTimeout, "stop a program that runs for so long, and show where (0 for no limit)")
	cmd.Flags().BoolVar(&o.Batch, "batch", false, "leave gdb after those commands")
	return cmd
}

func extractCommand() *cobra.Command {
	var variant, output string
	cmd := &cobra.Command{
		Use:     "extract BUNDLE [flags]",
		Short:   "Write a variant as an ordinary ELF file, with its debug information",
		Example: "  sanshift extract prog.fuzz --variant asan -o prog.asan",
		Args:    oneFile,
		RunE: func(cmd *cobra.Command, args []string) error {
			if output == "" {
				output = strings.TrimSuffix(filepath.Base(args[0]), ".fuzz") + "." + variant
			}
			libraries, err := debugger.Extract(args[0], variant, output)
			if err != nil {
				return err
			}
			if cmd.PrintErrln("wrote", output); libraries != "" {
				cmd.PrintErrln("wrote its shared libraries into", libraries+": add that to LD_LIBRARY_PATH")
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&variant, "variant", variants.Default.Name, variantHelp)
	cmd.Flags().StringVarP(&output, "output", "o", "", "the file to write (default PROG.VARIANT, in this folder)")
	return cmd
}
