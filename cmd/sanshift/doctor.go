package main

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/sanshift/sanshift/internal/tools/doctor"
	"github.com/sanshift/sanshift/internal/workdir"
	"github.com/sanshift/sanshift/internal/workdir/corpus"
)

func doctorCommand() *cobra.Command {
	var inputFile string
	cmd := &cobra.Command{
		Use:     "doctor [BUNDLE|OUT] [flags] [-- ARGS]",
		Short:   "Check this machine, and that a bundle is checked, catches a planted overflow and is rewound",
		Example: "  sanshift doctor out\n  sanshift doctor prog.fuzz --input seeds/one -- @@",
		Args:    files(0, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			s := operandsOf(cmd, args)
			sample, err := sampleFor(s, inputFile)
			if err != nil {
				return err
			}
			checks := doctor.Machine(givenSettings(cmd))
			if len(args) > 0 {
				job, err := s.job(cmd)
				if err != nil {
					return err
				}
				checks = append(checks, doctor.Bundle(cmd.Context(), job, sample)...)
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
	cmd.Flags().StringVar(&inputFile, "input", "", "a file to try rewinding with (default the campaign's first, or an empty input)")
	addAcceptance(cmd)
	addSettings(cmd, configHelp)
	return cmd
}

// sampleFor is nil if the user has named neither a file nor a campaign with one.
func sampleFor(s operands, path string) (*corpus.File, error) {
	if path != "" {
		info, err := os.Stat(path)
		if err != nil {
			return nil, fmt.Errorf("%w: give --input one of the program's seeds", err)
		}
		return &corpus.File{Path: path, Size: info.Size()}, nil
	}
	for _, folder := range s.folders {
		for _, home := range workdir.Campaign(folder).Homes() {
			if inputs := home.Inputs(); len(inputs) > 0 {
				return &inputs[0], nil
			}
		}
	}
	return nil, nil
}
