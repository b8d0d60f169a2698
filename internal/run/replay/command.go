package replay

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sanshift/sanshift/internal/bundle"
	"github.com/sanshift/sanshift/internal/bundle/target"
	"github.com/sanshift/sanshift/internal/config"
	"github.com/sanshift/sanshift/internal/run/engine"
	"github.com/sanshift/sanshift/internal/run/runner"
)

// CommandOf describes a job as a folder records it. It runs nothing.
func CommandOf(job engine.Job) (c target.Command, err error) {
	manifest, err := bundle.ReadManifest(job.Bundle)
	if err != nil {
		return c, err
	}
	settings, err := config.Load(job.Settings)
	if err != nil {
		return c, err
	}
	c = target.Command{Target: target.New(manifest.Identity, job.Args, settings.Socket), Suffix: job.Suffix}
	here, _ := os.Getwd() // without one, no relative path has been found either
	c.Bundle, _ = filepath.Abs(job.Bundle)
	c.Folder, c.LibFuzzerFlags = cmp.Or(job.Folder, here), job.LibFuzzerFlags
	for key, value := range map[string]int{"timeout_ms": settings.TimeoutMs, "rss_limit_mb": settings.RSSLimitMB, "write_limit_mb": settings.WriteLimitMB} {
		if config.IsSet(job.Settings, key) {
			if c.Limits == nil {
				c.Limits = map[string]string{}
			}
			c.Limits[key] = fmt.Sprint(value)
		}
	}
	c.ASanOptions, c.LSanOptions = config.CheckOptions(job.Getenv("ASAN_OPTIONS")), config.WithAbsolutePaths(job.Getenv("LSAN_OPTIONS"))
	if manifest.UndefinedChecks != nil {
		c.UBSanOptions = config.UndefinedCheckOptions(job.Getenv(runner.UndefinedVariable))
	}
	return c, nil
}

// Inherit fills in from a recorded command the socket, the checks and the limits that the user has left out of a job.
func Inherit(job engine.Job, c target.Command) engine.Job {
	omitted := map[string]string{}
	for _, key := range []string{"timeout_ms", "rss_limit_mb", "write_limit_mb"} {
		if value := c.Limits[key]; value != "" && !config.IsSet(job.Settings, key) {
			omitted[key] = value
		}
	}
	if c.Socket != nil && !config.IsSet(job.Settings, "socket") {
		omitted["socket"] = *c.Socket
	}
	job = job.With(omitted)
	job.Suffix, job.LibFuzzerFlags = c.Suffix, c.LibFuzzerFlags
	// Of two values in a list, the later counts.
	for variable, recorded := range map[string]string{"ASAN_OPTIONS": config.CheckOptions(c.ASanOptions), "LSAN_OPTIONS": c.LSanOptions, runner.UndefinedVariable: config.UndefinedCheckOptions(c.UBSanOptions)} {
		if recorded != "" {
			job.Env = runner.WithVariables(slices.Clone(job.Env), variable+"="+strings.TrimSuffix(recorded+":"+job.Getenv(variable), ":"))
		}
	}
	return job
}
