package triage

import (
	"slices"

	"github.com/sanshift/sanshift/internal/diagnose/explain"
	"github.com/sanshift/sanshift/internal/run/engine"
	"github.com/sanshift/sanshift/metadata"
)

// Users keep ids in their files, so an id that an earlier release gave stays valid. Releases that took their
// names from llvm-symbolizer, or had none without it, gave some bugs other ids. So did those that saw a loop
// leave its field only when it reached a redzone, left out the frame of __wrap_main, or lost the callers of a SEGV on
// aarch64. This file is all that knows of that.

// formerIDs gives today's id for each that such a release may have given a crash.
func formerIDs(crash engine.Result) map[string]string {
	if crash.Report == nil {
		return nil
	}
	now, ids := identify(crash), map[string]string{}
	if now[0].Type == metadata.IntraObject.Bug() || now[0].Type == metadata.Container.Bug() {
		for _, redzone := range []metadata.Kind{metadata.HeapRedzone, metadata.StackMid, metadata.GlobalRedzone} {
			ids[newRecord(redzone.Bug(), crash.Report.TopStack()).ID] = now[0].ID
		}
	}
	if stack := crash.Report.TopStack(); now[0].Type == "SEGV" && len(stack) > 0 {
		ids[newRecord(now[0].Type, stack[:1]).ID] = now[0].ID
	}
	isWrapper := func(f explain.SourceFrame) bool { return f.Function == "__wrap_main" }
	if stack := crash.Report.TopStack(); slices.ContainsFunc(stack, isWrapper) {
		ids[newRecord(now[0].Type, slices.DeleteFunc(stack, isWrapper)).ID] = now[0].ID
	}
	crash.Report = new(*crash.Report)
	for _, crash.Report.Symbolizer = range crash.Report.Symbolizer.Former() {
		if then := identify(crash); len(then) == len(now) {
			for i := range then {
				ids[then[i].ID] = now[i].ID
			}
		}
	}
	return ids
}

func (o Observation) formerIDs() map[string]string {
	if o.FormerIDs == nil {
		return nil
	}
	return o.FormerIDs()
}

// knowFormerIDs keeps a bug known that the user's file has under a former id.
func (t *Triage) knowFormerIDs(b *Listed, seen Observation) {
	if len(t.known) == 0 || t.known[b.ID] {
		return
	}
	for former, id := range seen.formerIDs() {
		t.known[id] = t.known[id] || t.known[former]
	}
}

// passOn gives a bug's history to the one that is the same under today's id, and reports whether there is one.
func (t *Triage) passOn(b *Listed, seen Observation) bool {
	heir := t.byID[seen.formerIDs()[b.ID]]
	if heir == nil || heir == b {
		return false
	}
	heir.Merge(b.History)
	heir.isEarlier, t.all = true, slices.DeleteFunc(slices.Clone(t.all), func(other *Listed) bool { return other == b })
	delete(t.byID, b.ID)
	return true
}
