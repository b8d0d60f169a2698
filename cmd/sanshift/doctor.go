package main

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/sanshift/sanshift/internal/tools/doctor"
)

func doctorCommand() *cobra.Command {
	var inputFile string
	cmd := &cobra.Command{
		Use:     "doctor [BUNDLE] [flags] [-- ARGS]",
		Short:   "Check this machine, and that a bundle is checked, catches a planted overflow and is rewound",
		Example: "  sanshift doctor prog.fuzz\n  sanshift doctor prog.fuzz --input seeds/one -- @@",
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return nil
			}
			return oneFile(cmd, args)
		},
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			var input []byte
			if inputFile != "" {
				if input, err = os.ReadFile(inputFile); err != nil {
					return fmt.Errorf("%w: give --input one of the program's seeds", err)
				}
			}
			checks := doctor.Machine()
			if len(args) > 0 {
				checks = append(checks, doctor.Bundle(cmd.Context(), jobOf(cmd, args), input)...)
			}
			for _, c := range checks {
				fmt.Printf("%-8s %-13s %s\n", c.Level, c.Subject, c.Text)
			}
			if slices.ContainsFunc(checks, func(c doctor.Check) bool { return c.Level == doctor.Problem }) {
				return errors.New("there are problems: see the cures above")
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&inputFile, "input", "", "a file to try rewinding with (default an empty input)")
	return cmd
}
