package reporter

import (
	"fmt"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/sanshift/sanshift/internal/abi"
	"github.com/sanshift/sanshift/internal/bundle/traits"
	"github.com/sanshift/sanshift/internal/diagnose/explain"
	"github.com/sanshift/sanshift/internal/text/textfile"
)

// The kinds of suppression in ASAN_OPTIONS.
const (
	byCallee   = "interceptor_name"
	byCaller   = "interceptor_via_fun"
	byLibrary  = "interceptor_via_lib"
	ofGlobal   = "odr_violation"
	ofMismatch = "alloc_dealloc_mismatch"
)

// ReadAddressSuppressions takes those that the program has built in, and those of the file that ASAN_OPTIONS names, if any.
func (r *Reporter) ReadAddressSuppressions(builtIn string) (err error) {
	kinds := []string{byCallee, byCaller, byLibrary, ofGlobal, ofMismatch}
	if r.addressSuppressions, err = explain.ParsePatterns(builtIn, kinds...); err != nil {
		return fmt.Errorf("__asan_default_suppressions: %w", err)
	}
	path := r.ASan["suppressions"]
	if path == "" {
		return nil
	}
	text, err := textfile.Read(path, textfile.Small)
	if err != nil {
		return fmt.Errorf("%w: check suppressions in ASAN_OPTIONS", err)
	}
	more, err := explain.ParsePatterns(string(text), kinds...)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	for kind, patterns := range more {
		r.addressSuppressions[kind] = append(r.addressSuppressions[kind], patterns...)
	}
	return nil
}

// HasAddressSuppressions reports whether it has read any.
func (r *Reporter) HasAddressSuppressions() bool { return len(r.addressSuppressions) > 0 }

// IsSuppressed matches them against a bug that the runtime has found to be of a kind that can be suppressed.
func (r *Reporter) IsSuppressed(v *traits.Variant, bug abi.BugFamily, f *abi.RawFinding) bool {
	s := r.addressSuppressions
	if bug == abi.BugODR {
		return s[ofGlobal].Match(explain.GlobalName(f))
	}
	callers, libraries := s[byCaller], s[byLibrary]
	if bug == abi.BugMismatch {
		callers, libraries = s[ofMismatch], nil
	} else if s[byCallee].Match(unix.ByteSliceToString(f.Function[:])) {
		return true
	}
	if len(callers)+len(libraries) == 0 {
		return false
	}
	places := slices.Concat(r.Symbolizer(v).SourceFrames(explain.StackOf(f, r.Bundle.Program))...)
	return slices.ContainsFunc(places, func(p explain.SourceFrame) bool { return callers.Match(p.Function) || libraries.Match(p.Module) })
}
