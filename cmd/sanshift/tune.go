package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/sanshift/sanshift/internal/config"
	"github.com/sanshift/sanshift/internal/tune"
)

// measuring holds the flags that profile and tune share.
type measuring struct {
	corpus string
	asJSON bool
}

func (m *measuring) addFlags(cmd *cobra.Command, configHelp string) {
	cmd.Flags().StringVarP(&m.corpus, "inputs", "i", "", "the folder of inputs")
	cmd.Flags().BoolVar(&m.asJSON, "json", false, "print JSON")
	require(cmd, "inputs")
	addSettings(cmd, configHelp, "listen", "token")
}

func (m *measuring) subject(cmd *cobra.Command, args []string) tune.Subject {
	return tune.Subject{Options: serverOptions(cmd, args), Corpus: m.corpus, Progress: progress("measuring")}
}

// print writes the result as JSON, or else the table's lines, whose cells are separated by tabs.
func (m *measuring) print(result any, table []string) error {
	if m.asJSON {
		encoder := json.NewEncoder(os.Stdout)
		encoder.SetIndent("", "  ")
		return encoder.Encode(result)
	}
	aligned := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	_, err := fmt.Fprintln(aligned, strings.Join(table, "\n"))
	return errors.Join(err, aligned.Flush())
}

func profileCommand() *cobra.Command {
	var m measuring
	cmd := &cobra.Command{
		Use:     "profile BUNDLE -i CORPUS [flags] [-- ARGS]",
		Short:   "Show what an execution costs in each variant",
		Example: "  sanshift profile prog.fuzz -i out/default/queue -- @@",
		Args:    oneFile,
		RunE: func(cmd *cobra.Command, args []string) error {
			p, err := tune.RunProfile(cmd.Context(), m.subject(cmd, args))
			if err != nil {
				return err
			}
			table := []string{"store\treset\tµs\taccesses\tinserts\tdeletes\tRSS MiB\tpage faults\trewound"}
			for _, c := range p.Variants {
				table = append(table, fmt.Sprintf("%s\t%s\t%.1f\t%.0f\t%.0f\t%.0f\t%.1f\t%.1f\t%.0f%%",
					c.Store, c.Reset, c.ExecNs/1000, c.Accesses, c.Inserts, c.Deletes, float64(c.RSSBytes)/(1<<20), c.PageFaults, 100*c.Rewound))
			}
			return m.print(p, table)
		},
	}
	m.addFlags(cmd, configHelp)
	return cmd
}

func tuneCommand() *cobra.Command {
	var m measuring
	var best string
	cmd := &cobra.Command{
		Use:   "tune BUNDLE -i CORPUS -o BEST.yaml [flags] [-- ARGS]",
		Short: "Measure a matrix of settings, and write the fastest as a config file",
		Example: `  sanshift tune prog.fuzz -i out/default/queue -o best.yaml -- @@
  SANSHIFT_CONFIG=best.yaml afl-fuzz -i seeds -o out -- ./prog.fuzz @@`,
		Args: oneFile,
		RunE: func(cmd *cobra.Command, args []string) error {
			subject := m.subject(cmd, args)
			plan := subject.Settings["config"]
			delete(subject.Settings, "config")
			if err := checkOutput(best, plan); err != nil {
				return err
			}
			t, err := tune.Run(cmd.Context(), subject, plan)
			if err != nil {
				return err
			}
			table := []string{"settings\texecs/s\tspread\tRSS MiB\tpage faults\t"}
			for _, r := range t.Rows {
				table = append(table, fmt.Sprintf("%s\t%.0f\t%.0f–%.0f\t%.1f\t%.1f\t%s",
					r.Name(), r.PerSecond.Median, r.PerSecond.Min, r.PerSecond.Max, float64(r.RSSBytes)/(1<<20), r.PageFaults, r.Note))
			}
			var page bytes.Buffer
			pagePath := strings.TrimSuffix(best, filepath.Ext(best)) + ".html"
			if err := errors.Join(m.print(t, table), config.WriteFile(best, t.Best), t.WritePage(&page), os.WriteFile(pagePath, page.Bytes(), 0o644)); err != nil {
				return err
			}
			cmd.PrintErrln("wrote", best, "and", pagePath)
			return nil
		},
	}
	m.addFlags(cmd, "the plan: a config file whose values may be lists")
	cmd.Flags().StringVarP(&best, "output", "o", "", "the config file to write; a page of plots goes beside it")
	require(cmd, "output")
	return cmd
}

// checkOutput fails now, and not after minutes of measuring.
func checkOutput(best, plan string) error {
	if err := unix.Access(filepath.Dir(best), unix.W_OK); err != nil {
		return fmt.Errorf("cannot write %s: %w: choose a folder that exists", best, err)
	}
	bestFile, _ := os.Stat(best)
	if planFile, err := os.Stat(plan); err == nil && os.SameFile(bestFile, planFile) {
		return fmt.Errorf("%s is the plan itself: choose another name with -o", best)
	}
	_, err := config.FormatOf(best)
	return err
}
