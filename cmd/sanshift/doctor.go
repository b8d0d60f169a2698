package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/sanshift/sanshift/internal/doctor"
)

func doctorCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "doctor [BUNDLE]",
		Short:   "Check this machine, how much of a bundle is checked, and that each store catches a planted overflow",
		Example: "  sanshift doctor prog.fuzz",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			checks := doctor.Machine()
			if len(args) > 0 {
				checks = append(checks, doctor.Bundle(cmd.Context(), args[0])...)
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
}
