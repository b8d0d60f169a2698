package main

import (
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sanshift/sanshift/forksrv"
	"github.com/sanshift/sanshift/internal/config"
	"github.com/sanshift/sanshift/internal/run/engine"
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

// addLifetimeFlags adds those that stand for options of ASAN_OPTIONS. They set that variable, which all children read.
func addLifetimeFlags(cmd *cobra.Command) {
	leaks := cmd.Flags().Bool("detect-leaks", false, "look for leaks")
	afterReturn := cmd.Flags().Bool("detect-use-after-return", false, "look for uses of the variables of a function that has returned")
	turnOn := func(variable, option string) error {
		return os.Setenv(variable, config.WithOption(os.Getenv(variable), option))
	}
	cmd.PreRunE = func(*cobra.Command, []string) (err error) {
		if *leaks {
			err = turnOn("ASAN_OPTIONS", config.DetectLeaks)
		}
		if *leaks && os.Getenv("LSAN_OPTIONS") != "" {
			err = errors.Join(err, turnOn("LSAN_OPTIONS", config.DetectLeaks))
		}
		if *afterReturn {
			err = errors.Join(err, turnOn("ASAN_OPTIONS", config.DetectAfterReturn))
		}
		return err
	}
}
