package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sanshift/sanshift/internal/text/shell"
	"github.com/sanshift/sanshift/internal/tools/tune"
)

func profileCommand() *cobra.Command {
	var m measuring
	var output string
	cmd := &cobra.Command{
		Use:   "profile OUT|BUNDLE [-i CORPUS] [flags] [-- ARGS]",
		Short: "Say where an execution's time goes, and what can be done about it",
		Example: `  sanshift profile out
  sanshift profile prog.fuzz -i corpus -- @@
  go tool pprof -http localhost:8080 prog.fuzz.pprof`,
		Args: files(0, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			subject, err := m.subject(cmd, args)
			if err != nil {
				return err
			}
			p, err := tune.RunProfile(cmd.Context(), subject)
			if err != nil {
				return err
			}
			if err := m.print(p, append(causeLines(p), variantLines(p)...)); err != nil || p.Causes == nil {
				return err
			}
			var stacks bytes.Buffer
			path := cmp.Or(output, filepath.Base(subject.Bundle)+".pprof")
			switch err := errors.Join(p.WritePprof(&stacks), os.WriteFile(path, stacks.Bytes(), 0o644)); {
			case err == nil:
				cmd.PrintErrln("wrote", path)
			case output == "": // nobody has asked for it
				warn(fmt.Sprintf("%v: name a place for the pprof file with -o", err))
			default:
				return fmt.Errorf("%w: choose another name with -o", err)
			}
			return nil
		},
	}
	m.addFlags(cmd, configHelp)
	cmd.Flags().StringVarP(&output, "output", "o", "", "the pprof file to write (default BUNDLE.pprof, in this folder)")
	return cmd
}

func causeLines(p *tune.Profile) (lines []string) {
	if p.ExecNs == 0 {
		return []string{"Every input times out or runs out of memory: check the program's arguments, or raise the limits.", ""}
	}
	lines = append(lines, fmt.Sprintf("An execution takes %.1f µs, and %.1f µs unchecked.", p.ExecNs/1000, p.UncheckedNs/1000))
	if p.SkippedStartUpNs > 0 {
		lines = append(lines, fmt.Sprintf("The start-up takes %.0f µs more, but only once.", p.SkippedStartUpNs/1000))
	}
	table := []string{"", "cause\tµs\tshare\tmost of all in"}
	for _, c := range p.Causes {
		if c.Advice != "" {
			lines = append(lines, fmt.Sprintf("- %s, %.0f%%: %s", c.Name, 100*c.Share, shell.Printable(c.Advice)))
		}
		var functions []string
		for _, f := range c.Functions {
			functions = append(functions, fmt.Sprintf("%.60s %.0f%%", shell.Printable(f.Name), 100*f.Share))
		}
		table = append(table, fmt.Sprintf("%s\t%.1f\t%.0f%%\t%s", c.Name, c.Ns/1000, 100*c.Share, strings.Join(functions, ", ")))
	}
	if p.Causes != nil {
		lines = append(lines, table...)
	}
	return append(lines, "")
}

func variantLines(p *tune.Profile) []string {
	lines := []string{"store\treset\tµs\taccesses\tinserts\tdeletes\tpeak MiB\tpage faults\trewound"}
	for _, c := range p.Variants {
		lines = append(lines, fmt.Sprintf("%s\t%s\t%.1f\t%.0f\t%.0f\t%.0f\t%.1f\t%.1f\t%.0f%%",
			c.Store, c.Reset, c.ExecNs/1000, c.Accesses, c.Inserts, c.Deletes, float64(c.RSSBytes)/(1<<20), c.PageFaults, 100*c.Rewound))
	}
	return lines
}
