package main

import (
	"github.com/spf13/cobra"

	"github.com/sanshift/sanshift/forksrv"
	"github.com/sanshift/sanshift/internal/run/replay"
	"github.com/sanshift/sanshift/internal/web/daemon"
	"github.com/sanshift/sanshift/internal/workdir/corpus"
)

func daemonCommand() *cobra.Command {
	var watched string
	cmd := &cobra.Command{
		Use:   "daemon BUNDLE [flags] [-- ARGS]",
		Short: "Run inputs that arrive by HTTP or in a folder, and show their profile live",
		Example: `  export SANSHIFT_TOKEN=secret
  sanshift daemon prog.fuzz --listen 127.0.0.1:8080 --watch out/default/queue -- @@ &
  curl -H "Authorization: Bearer $SANSHIFT_TOKEN" --data-binary @input http://127.0.0.1:8080/v1/run`,
		Args: files(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			path, err := bundleFor(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			job := jobOf(cmd, path, args[1:])
			samples, _ := corpus.List(watched) // there may be none, or none yet
			if _, err := replay.Probe(cmd.Context(), job, samples); err != nil {
				return err
			}
			return daemon.Run(cmd.Context(), forksrv.Options{Bundle: job.Bundle, Args: job.Args, Settings: job.Settings}, watched)
		},
	}
	cmd.Flags().StringVar(&watched, "watch", "", "a folder whose inputs are profiled as they appear")
	addSettings(cmd, configHelp)
	return cmd
}
