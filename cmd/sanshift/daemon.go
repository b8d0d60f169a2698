package main

import (
	"github.com/spf13/cobra"

	"github.com/sanshift/sanshift/internal/web/daemon"
)

func daemonCommand() *cobra.Command {
	var watched string
	cmd := &cobra.Command{
		Use:   "daemon BUNDLE [flags] [-- ARGS]",
		Short: "Run inputs that arrive by HTTP or in a folder, and show their profile live",
		Example: `  sanshift daemon prog.fuzz --listen 127.0.0.1:8080 --watch out/default/queue -- @@
  curl --data-binary @input http://127.0.0.1:8080/v1/run`,
		Args: oneFile,
		RunE: func(cmd *cobra.Command, args []string) error {
			return daemon.Run(cmd.Context(), serverOptions(cmd, args), watched)
		},
	}
	cmd.Flags().StringVar(&watched, "watch", "", "a folder whose inputs are profiled as they appear")
	addSettings(cmd, configHelp)
	return cmd
}
