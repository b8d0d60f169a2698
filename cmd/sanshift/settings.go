package main

import (
	"errors"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sanshift/sanshift/internal/config"
	"github.com/sanshift/sanshift/internal/run/engine"
)

const leaksFlag, afterReturnFlag = "detect-leaks", "detect-use-after-return"

func flagFor(key string) string { return strings.ReplaceAll(key, "_", "-") }

const configHelp = "a YAML, TOML or JSON file of settings"

// addSettings gives a command that runs a bundle a flag for each setting, and for each check that is off by default.
func addSettings(cmd *cobra.Command, configHelp string) {
	cmd.Flags().String("config", "", configHelp)
	for _, key := range config.Keys {
		cmd.Flags().String(flagFor(key.Name), key.Default, key.Help)
	}
	addCheckFlags(cmd)
}

// addAcceptance is for a command that reads a folder which may remember another.
func addAcceptance(cmd *cobra.Command) {
	cmd.Flags().Bool(acceptFlag, false, "go on, though a folder remembers another program, other arguments or another socket")
}

// givenSettings are those that were given as flags, by their keys.
func givenSettings(cmd *cobra.Command) map[string]string {
	settings := map[string]string{}
	for _, key := range append([]config.Key{{Name: "config"}}, config.Keys...) {
		if flag := cmd.Flags().Lookup(flagFor(key.Name)); flag != nil && flag.Changed {
			settings[key.Name] = flag.Value.String()
		}
	}
	return settings
}

func jobOf(cmd *cobra.Command, bundle string, args []string) engine.Job {
	return engine.Job{Bundle: bundle, Args: args, Settings: givenSettings(cmd), Warn: warn}
}

// addCheckFlags adds those that stand for options of ASAN_OPTIONS. They set that variable, which all children read.
func addCheckFlags(cmd *cobra.Command) {
	cmd.Flags().Bool(leaksFlag, false, "look for leaks")
	cmd.Flags().Bool(afterReturnFlag, false, "look for uses of the variables of a function that has returned; a campaign does, unless this is =false")
	apply := func(flag, variable, option string) error {
		if !cmd.Flags().Changed(flag) {
			return nil
		}
		isOn, _ := cmd.Flags().GetBool(flag) // it exists
		return os.Setenv(variable, config.WithOption(os.Getenv(variable), option, isOn))
	}
	cmd.PreRunE = func(*cobra.Command, []string) error {
		err := errors.Join(apply(leaksFlag, "ASAN_OPTIONS", config.DetectLeaks), apply(afterReturnFlag, "ASAN_OPTIONS", config.DetectAfterReturn))
		if os.Getenv("LSAN_OPTIONS") != "" {
			err = errors.Join(err, apply(leaksFlag, "LSAN_OPTIONS", config.DetectLeaks))
		}
		return err
	}
}
