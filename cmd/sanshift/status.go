package main

import (
	"encoding/json"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/sanshift/sanshift/internal/web/monitor"
	"github.com/sanshift/sanshift/internal/web/status"
)

// statusEvery is how often a served status reads its campaign.
const statusEvery = 3 * time.Second

func statusCommand() *cobra.Command {
	var asJSON bool
	var listen string
	cmd := &cobra.Command{
		Use:     "status URL|OUT [flags]",
		Short:   "Show a campaign's workers, speed, edges and bugs",
		Example: "  sanshift status s3://fuzzing/prog --listen 127.0.0.1:8080",
		Args:    cobra.MatchAll(files(1, 1), cobra.ExactArgs(1)),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			source, err := status.Open(ctx, args[0], warn)
			if err != nil {
				return err
			}
			s, err := source(ctx)
			switch {
			case err != nil:
				return err
			case asJSON:
				to := json.NewEncoder(os.Stdout)
				to.SetIndent("", "  ")
				return to.Encode(s)
			case listen == "":
				return s.Print(os.Stdout)
			}
			server, err := monitor.Serve(listen, monitor.NewToken(os.Getenv("SANSHIFT_TOKEN")), status.Watch(ctx, source, s, statusEvery))
			if err != nil {
				return err
			}
			cmd.PrintErrln("listening on", server.Address)
			<-ctx.Done()
			return server.Close()
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print it as JSON")
	cmd.Flags().StringVar(&listen, "listen", "", "serve a live page and /metrics at HOST:PORT, or on a Unix socket; SANSHIFT_TOKEN is its secret, or one is made")
	cmd.MarkFlagsMutuallyExclusive("json", "listen")
	return cmd
}
