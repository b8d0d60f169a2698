package byhand

import (
	"errors"

	"github.com/sanshift/sanshift/internal/bundle/variants"
	"github.com/sanshift/sanshift/internal/run/judge"
	"github.com/sanshift/sanshift/internal/run/runner"
)

// Debug runs a variant with the debugger that the function sets up. A finding is logged as by hand, and then aborts the variant.
func Debug(p runner.Spec, variant string, setUp func(*runner.Host, *runner.Standalone) error) (r judge.Run, err error) {
	p.Settings.RSSLimitMB = 0
	p.Env = runner.WithVariables(p.Env, "ASAN_OPTIONS="+p.Getenv("ASAN_OPTIONS")+":abort_on_error=1")
	h, err := runner.OpenHost(p, "allocator_may_return_null=1")
	if err != nil {
		return r, err
	}
	defer func() { err = errors.Join(err, h.Close()) }()
	chosen := storeOf(h.Spec)
	if variant != "" {
		if chosen = variants.Named(variant); chosen == nil || !h.Spec.Has(chosen) {
			return r, h.Spec.Bundle.Require(variant)
		}
	}
	a := runner.Standalone{Files: runner.InheritedFiles(), Live: true, CoverageID: runner.NoSegment}
	if err := setUp(h, &a); err != nil {
		return r, err
	}
	r = h.RunStandalone(judge.Step{Setup: setupOf(chosen)}, a)
	return r, errors.Join(r.Err, r.Failure)
}
