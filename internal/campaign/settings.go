package campaign

import (
	"strings"

	"github.com/sanshift/sanshift/gate"
	"github.com/sanshift/sanshift/internal/bundle"
	"github.com/sanshift/sanshift/internal/bundle/variants"
	"github.com/sanshift/sanshift/internal/config"
	"github.com/sanshift/sanshift/internal/web/monitor"
)

// mayHurry reports whether the default store is all that the campaign needs to begin.
func (c *invocation) mayHurry() bool {
	s, err := config.Load(c.job.Settings)
	return err == nil && c.options.Fuzzer != config.LibFuzzer && s.Gate == gate.Off && (s.Store == config.Auto || variants.Named(s.Store) == variants.Default)
}

// bundleVariables pass the settings on to the bundles that the fuzzer starts. Of the token they get only the hash.
func (c *invocation) bundleVariables() (env []string, err error) {
	settings, err := config.Load(c.job.Settings)
	if err != nil {
		return nil, err
	}
	manifest, err := bundle.ReadManifest(c.job.Bundle)
	if err != nil {
		return nil, err
	}
	env = append(env, c.job.Env...)
	for key, value := range c.job.Settings {
		if key != config.TokenKey {
			env = append(env, config.VariableOf(key)+"="+value)
		}
	}
	// Each leak and each shallow finding counts once, unless the user has said otherwise.
	if c.leaksOnce = manifest.Guest.Static == nil && !settings.LeaksCrash; c.leaksOnce {
		env = append(env, config.VariableOf("leaks")+"=once")
	}
	if c.shallowOnce = !settings.ShallowCrash; c.shallowOnce {
		env = append(env, config.VariableOf("shallow")+"=once")
	}
	token, isPort := monitor.NewToken(settings.Token), monitor.IsPort(settings.Listen)
	switch {
	case settings.Listen == "" || (token.IsMade() && !isPort):
	case token.IsMade() && strings.HasSuffix(settings.Listen, ":0"): // only the bundle will know the port, and so it tells the address
	default:
		env = append(env, config.TokenHashVariable+"="+token.Hash)
		if isPort {
			c.options.Tell("the live page will be at " + token.URL(settings.Listen))
		}
	}
	return env, nil
}
