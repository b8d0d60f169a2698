package main

import (
	"github.com/spf13/cobra"

	"github.com/sanshift/sanshift/clangplug"
)

func cargoCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "cargo COMMAND [ARGS]",
		Short: "Run cargo so that Rust, and the C and C++ of its build scripts, are checked",
		Example: `  sanshift cargo build --release
  sanshift cargo test
  sanshift cargo fuzz run parser`,
		DisableFlagParsing: true, // they are cargo's
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 || args[0] == "-h" || args[0] == "--help" {
				return cmd.Help()
			}
			return clangplug.Cargo(cmd.Context(), args)
		},
	}
}
