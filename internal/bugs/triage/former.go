package triage

import (
	"slices"

	"github.com/sanshift/sanshift/internal/bugs"
	"github.com/sanshift/sanshift/internal/diagnose/explain"
	"github.com/sanshift/sanshift/internal/run/engine"
	"github.com/sanshift/sanshift/metadata"
)

// Users keep ids in their files, so an id that an earlier release gave stays valid. Releases that named frames in other
// ways gave some bugs other ids. So did those that saw a loop leave its field only when it reached a redzone, left out the
// frame of __wrap_main, or lost the callers of a SEGV on aarch64. This file is all that knows of that.

// formerIDs gives today's id for each that such a release may have given a crash.
func formerIDs(crash engine.Result) map[string]string {
	if crash.Report == nil {
		return nil
	}
	now, ids := identify(crash), map[string]string{}
	crash.Report = new(*crash.Report)
	for _, crash.Report.Symbolizer = range crash.Report.Symbolizer.Former() {
		if then := identify(crash); len(then) == len(now) {
			for i := range then {
				ids[then[i].ID] = now[i].ID
			}
		}
		for _, then := range formerRecords(now[0].Type, crash.Report.TopStack()) {
			ids[then.ID] = now[0].ID
		}
	}
	return ids
}

// formerRecords are those that a crash may have had with another type, or with fewer frames.
func formerRecords(kind string, stack []explain.SourceFrame) (records []bugs.Bug) {
	if kind == metadata.IntraObject.Bug() || kind == metadata.Container.Bug() {
		for _, redzone := range []metadata.Kind{metadata.HeapRedzone, metadata.StackMid, metadata.GlobalRedzone} {
			records = append(records, newRecord(redzone.Bug(), slices.Clone(stack)))
		}
	}
	if kind == "SEGV" && len(stack) > 0 && !stack[0].IsSystem() {
		records = append(records, newRecord(kind, slices.Clone(stack[:1])))
	}
	if isWrapper := func(f explain.SourceFrame) bool { return f.Function == "__wrap_main" }; slices.ContainsFunc(stack, isWrapper) {
		records = append(records, newRecord(kind, slices.DeleteFunc(stack, isWrapper)))
	}
	return records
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
