package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/sanshift/sanshift/internal/config"
	"github.com/sanshift/sanshift/internal/text/shell"
	"github.com/sanshift/sanshift/internal/tools/tune"
	"github.com/sanshift/sanshift/internal/workdir"
)

// measuring holds the flags that profile and tune share.
type measuring struct {
	corpus string
	asJSON bool
}

func (m *measuring) addFlags(cmd *cobra.Command, configHelp string) {
	cmd.Flags().StringVarP(&m.corpus, "inputs", "i", "", "a folder of inputs, a campaign's, or the URL of a shared one")
	cmd.Flags().BoolVar(&m.asJSON, "json", false, "print JSON")
	addAcceptance(cmd)
	addSettings(cmd, configHelp)
}

// subject gives the job and the inputs that the command line names.
func (m *measuring) subject(cmd *cobra.Command, args []string) (t tune.Workload, err error) {
	s := operandsOf(cmd, args)
	if t.Corpus, err = s.withInputs(cmd, m.corpus); err != nil {
		return t, err
	}
	if t.Job, err = s.job(cmd); err != nil {
		return t, err
	}
	t.Progress = progress("measuring")
	t.Files, err = filesAt(cmd.Context(), t.Corpus)
	return t, err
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

func tuneCommand() *cobra.Command {
	var m measuring
	var best string
	var mayFindLess bool
	cmd := &cobra.Command{
		Use:   "tune OUT|BUNDLE [-i CORPUS] -o BEST.yaml [flags] [-- ARGS]",
		Short: "Say which settings beat the defaults, and write them as a config file",
		Example: `  sanshift tune prog.fuzz -i out/default/queue -o best.yaml -- @@
  SANSHIFT_CONFIG=best.yaml afl-fuzz -i seeds -o out -- ./prog.fuzz @@`,
		Args: files(0, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			// Here that file is no config of the bundle's.
			plan := cmd.Flags().Lookup("config")
			plan.Changed = false
			pagePath := strings.TrimSuffix(best, filepath.Ext(best)) + ".html"
			if err := checkOutput(best, pagePath, plan.Value.String()); err != nil {
				return err
			}
			subject, err := m.subject(cmd, args)
			if err != nil {
				return err
			}
			t, err := tune.Run(cmd.Context(), subject, plan.Value.String(), mayFindLess)
			if err != nil {
				return err
			}
			program := subject.Bundle
			if !strings.Contains(program, "/") { // a shell would search the PATH
				program = "./" + program
			}
			usage := "SANSHIFT_CONFIG=" + shell.Word(best) + " afl-fuzz -i seeds -o afl-out -- " + shell.Line(append([]string{program}, subject.Args...)...)
			file := maps.Clone(t.Best)
			if t.FindsLess != "" {
				file[config.NoteKey] = t.Caution()
			}
			var page bytes.Buffer
			err = errors.Join(m.print(t, tuningLines(t, usage)), config.WriteFile(best, file), t.WritePage(&page, usage), os.WriteFile(pagePath, page.Bytes(), 0o644))
			if err != nil {
				return err
			}
			cmd.PrintErrln("wrote", best, "and", pagePath)
			return nil
		},
	}
	m.addFlags(cmd, "the plan: a config file whose values may be lists")
	cmd.Flags().StringVarP(&best, "output", "o", "", "the config file to write; a page of plots goes beside it")
	cmd.Flags().BoolVar(&mayFindLess, "may-find-less", false, "recommend a store or a gate that misses bugs, if the plan has one and it is faster")
	require(cmd, "output")
	return cmd
}

func tuningLines(t *tune.Tuning, usage string) []string {
	lines := append(t.Answer(), "    "+usage, "", "settings\t× defaults\texecs/s\tspread\truns\tpeak MiB\tpage faults\t")
	for _, r := range t.Rows {
		lines = append(lines, fmt.Sprintf("%s\t%.2f\t%.0f\t%.0f–%.0f\t%d\t%.1f\t%.1f\t%s",
			t.Name(r), t.Relative(r), r.PerSecond.Median, r.PerSecond.Min, r.PerSecond.Max, r.Runs, float64(r.RSSBytes)/(1<<20), r.PageFaults, r.Note))
	}
	return lines
}

// checkOutput fails now, and not after minutes of measuring.
func checkOutput(best, page, plan string) error {
	if earlier, err := os.ReadFile(page); err == nil && !bytes.Contains(earlier, []byte("<title>sanshift tune")) {
		return workdir.ErrNotOurs(page)
	}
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
