package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sanshift/sanshift/forksrv"
	"github.com/sanshift/sanshift/internal/config"
	"github.com/sanshift/sanshift/internal/engine"
)

func flagFor(key string) string { return strings.ReplaceAll(key, "_", "-") }

// addSettings gives a command that runs a bundle a flag for each setting but those excepted.
func addSettings(cmd *cobra.Command, configHelp string, except ...string) {
	cmd.Flags().String("config", "", configHelp)
	for _, key := range config.Keys {
		if !slices.Contains(except, key.Name) {
			cmd.Flags().String(flagFor(key.Name), key.Default, key.Help)
		}
	}
}

// serverOptions reads "BUNDLE -- ARGS", and the settings that were given as flags.
func serverOptions(cmd *cobra.Command, args []string) forksrv.Options {
	o := forksrv.Options{Bundle: args[0], Args: args[1:], Settings: map[string]string{}}
	for _, key := range append([]config.Key{{Name: "config"}}, config.Keys...) {
		if flag := cmd.Flags().Lookup(flagFor(key.Name)); flag != nil && flag.Changed {
			o.Settings[key.Name] = flag.Value.String()
		}
	}
	return o
}

func jobOf(cmd *cobra.Command, args []string) engine.Job {
	o := serverOptions(cmd, args)
	return engine.Job{Bundle: o.Bundle, Args: o.Args, Settings: o.Settings, Warn: warn}
}

const configHelp = "a YAML, TOML or JSON file of settings"
