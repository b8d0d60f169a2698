package bugs

import (
	"strings"
	"testing"
	"time"

	"github.com/sanshift/sanshift/internal/bundle/target"
	"github.com/sanshift/sanshift/report"
)

func usualChecks() *ChecksInUse {
	return &ChecksInUse{
		Target: target.New(target.Program{Name: "prog"}, []string{"@@"}, ""), Origin: NeedsSource, Extras: []string{NeedsLeaks, "memory", "undefined"},
		Undefined:  []string{"shift-base", "vptr"},
		HangsAfter: time.Second, Unchecked: map[string]int{"src/parse.c": 1},
	}
}

func TestOnlyTheSameChecksCanShowAFix(t *testing.T) {
	const overflow = "heap-buffer-overflow"
	for _, c := range []struct {
		kind, oracle string
		change       func(*ChecksInUse)
		took         time.Duration
		doubt        string
	}{
		{overflow, "", func(*ChecksInUse) {}, 0, ""},
		{overflow, "", func(c *ChecksInUse) { c.Extras, c.OptionsFor = nil, map[string][]string{Leak: {"suppressions"}} }, 0, ""},
		{overflow, "", func(c *ChecksInUse) { c.Unchecked["start.o"] = 9 }, 0, ""},
		{overflow, "", func(c *ChecksInUse) { c.Target.Program.Name = "other" }, 0, "another command"},
		{overflow, "", func(c *ChecksInUse) { c.Target.Args = []string{"-q", "@@"} }, 0, "another command"},
		{overflow, "", func(c *ChecksInUse) { c.Origin = NeedsBinary }, 0, "is off: source"},
		{overflow, "", func(c *ChecksInUse) { c.Options = []string{"store=token-lite"} }, 0, "has store=token-lite"},
		{overflow, "", func(c *ChecksInUse) { c.ChecksNothing = true }, 0, "no longer checked"},
		{overflow, "", func(c *ChecksInUse) { c.Unchecked["src/parse.c"] = 2 }, 0, "no longer checked"},
		{overflow, "", func(c *ChecksInUse) { c.Unchecked = map[string]int{"libx.a(libx_la-parse.o)": 20} }, 0, "no longer checked"},
		{"use-of-uninitialized-value", "memory", func(c *ChecksInUse) { c.Extras = nil }, 0, "is off: memory"},
		{"invalid-shift-base", "undefined", func(c *ChecksInUse) { c.Undefined = c.Undefined[:1] }, 0, ""},
		{"invalid-shift-base", "undefined", func(c *ChecksInUse) { c.Undefined = c.Undefined[1:] }, 0, "is off: shift-base"},
		{"invalid-shift-base", "undefined", func(c *ChecksInUse) { c.UndefinedOptions = []string{"halt_on_error=0"} }, 0, "has halt_on_error=0"},
		{overflow, "", func(c *ChecksInUse) { c.UndefinedOptions = []string{"halt_on_error=0"} }, 0, ""},
		{Leak, "", func(c *ChecksInUse) { c.Extras = nil }, 0, "is off: detect_leaks"},
		{Leak, "", func(c *ChecksInUse) { c.OptionsFor = map[string][]string{Leak: {"suppressions=1f"}} }, 0, "has suppressions"},
		{OutOfMemory, "", func(c *ChecksInUse) { c.OptionsFor = map[string][]string{OutOfMemory: {"rss_limit_mb=9999"}} }, 0, "has rss_limit_mb"},
		{Hang, "", func(c *ChecksInUse) { c.HangsAfter = time.Minute }, 2 * time.Second, "still takes 2s"},
		{Hang, "", func(c *ChecksInUse) { c.HangsAfter = time.Minute }, time.Millisecond, ""},
	} {
		r := &Bug{Type: c.kind, Description: Description{Frames: []report.Frame{{File: "/work/src/parse.c"}}}}
		r.Conditions = usualChecks().Shown(r, c.oracle)
		now := usualChecks()
		c.change(now)
		if doubt := now.Doubt(r, c.took); !strings.Contains(doubt, c.doubt) || (doubt == "") != (c.doubt == "") {
			t.Errorf("%s: want %q, got %q", c.kind, c.doubt, doubt)
		}
	}
}

func TestALeakOfAListWithoutConditionsStillNeedsItsCheck(t *testing.T) {
	if doubt := (&ChecksInUse{}).Doubt(&Bug{Type: Leak}, 0); doubt == "" {
		t.Error("it counts as fixed")
	}
}
