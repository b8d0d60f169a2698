package bugs

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sanshift/sanshift/internal/bundle/target"
)

// The needs that are no oracle's name. Origin counts as a check, since a bug has other frames without source, or cannot be seen at all.
const (
	NeedsSource      = "source"
	NeedsBinary      = "binary"
	NeedsBounds      = "bounds"
	NeedsLeaks       = "detect_leaks"
	NeedsAfterReturn = "detect_stack_use_after_return"
)

// Conditions are those under which a bug was last shown. Only a run under the same can show that it is fixed.
type Conditions struct {
	// Target is nil in a list that kept none, and then matches any.
	Target *target.Target `json:"target,omitempty"`
	// Needs are the checks without which a build could not show it.
	Needs []string `json:"needs,omitempty"`
	// Options are those that bear on it, and were not the defaults.
	Options string `json:"options,omitempty"`
	// HangsAfterMs is the limit that a hang has passed.
	HangsAfterMs int64 `json:"hangs_after_ms,omitempty"`
	// Unchecked is how many functions had no checks, in the files of its frames.
	Unchecked int `json:"unchecked,omitempty"`
}

// ChecksInUse are what one triage looks for.
type ChecksInUse struct {
	Target target.Target
	// Origin is NeedsSource or NeedsBinary, and Extras are the other sanitizers and the other needs that are met.
	Origin string
	Extras []string
	// Undefined are UBSan's checks that are on, by their names for -fsanitize. UndefinedOptions bear on what those find.
	Undefined, UndefinedOptions []string
	// Options bear on every bug, and OptionsFor on those of one type. Both have only what is not the default.
	Options    []string
	OptionsFor map[string][]string
	HangsAfter time.Duration
	// Unchecked counts the functions without checks, by the name of their source, object or library.
	Unchecked     map[string]int
	ChecksNothing bool
}

// Shown gives the conditions of a bug that has just been shown: by the store's usual checks, or else by the named extra.
func (c *ChecksInUse) Shown(r *Bug, extra string) Conditions {
	shown := Conditions{Target: &c.Target, Needs: []string{c.Origin}, Options: c.optionsFor(r), Unchecked: c.uncheckedNear(r)}
	if extra != "" {
		shown.Needs = append(shown.Needs, extra)
	}
	if need := needOf(r); need != "" {
		shown.Needs = append(shown.Needs, need)
	}
	if r.Type == Hang {
		shown.HangsAfterMs = c.HangsAfter.Milliseconds()
	}
	return shown
}

func needOf(r *Bug) string {
	return map[string]string{Leak: NeedsLeaks, "stack-use-after-return": NeedsAfterReturn}[r.Type]
}

func (c *ChecksInUse) optionsFor(r *Bug) string {
	options := slices.Concat(c.Options, c.OptionsFor[r.Type])
	if undefinedChecks[r.Type] != "" {
		options = append(options, c.UndefinedOptions...)
	}
	return strings.Join(options, " ")
}

// stemOf is "parse" for src/parse.c, for libx.a(parse.c.o) and for libx_la-parse.o, as build tools name one unit.
func stemOf(name string) string {
	name = filepath.Base(name[strings.LastIndex(name, "(")+1:])
	name, _, _ = strings.Cut(name, ".")
	return name[strings.LastIndex(name, "-")+1:]
}

func (c *ChecksInUse) uncheckedNear(r *Bug) (count int) {
	for name, unchecked := range c.Unchecked {
		for _, f := range r.Frames {
			if (f.File != "" && stemOf(f.File) == stemOf(name)) || (f.Module != "" && filepath.Base(f.Module) == name) {
				count += unchecked
				break
			}
		}
	}
	return count
}

// Doubt says why the bug may still be there, though its input has ended well after so long. It is empty if the bug is fixed.
func (c *ChecksInUse) Doubt(r *Bug, took time.Duration) string {
	if r.Target != nil && c.Target.Difference(*r.Target) != "" {
		return "it was found by another command: " + c.Target.Difference(*r.Target)
	}
	for _, need := range append([]string{needOf(r)}, r.Needs...) {
		if need != "" && need != c.Origin && !slices.Contains(c.Extras, need) {
			return "its check is off: " + need
		}
	}
	switch options := c.optionsFor(r); {
	case c.missingUndefinedCheck(r.Type) != "":
		return "its check is off: " + c.missingUndefinedCheck(r.Type)
	case options != r.Options:
		return fmt.Sprintf("it was found with %s, and this run has %s", cmp.Or(r.Options, "the default options"), cmp.Or(options, "the defaults"))
	case r.Type == Hang && took.Milliseconds() >= cmp.Or(r.HangsAfterMs, 1000):
		return "it still takes " + took.Round(time.Millisecond).String()
	case c.ChecksNothing || c.uncheckedNear(r) > r.Unchecked:
		return "its code is no longer checked: see `sanshift doctor`"
	default:
		return ""
	}
}
