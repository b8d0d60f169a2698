package builder

import (
	"strings"
	"testing"
)

func setOf(names string) nameSet {
	set := nameSet{}
	for name := range strings.FieldsSeq(names) {
		set[name] = true
	}
	return set
}

func TestDifferencesFromTheProgram(t *testing.T) {
	linkageOf := func(defined, exported, imported, libraries string) linkage {
		return linkage{setOf(defined), setOf(exported), setOf(imported), setOf(defined + " " + imported), strings.Fields("libc.so.6 " + libraries)}
	}
	ordinary, strict := linkageOf("main hook", "hook", "rand malloc", "libown.so"), expectedDifferences{libraries: []string{"libown.so"}}
	const replaced = "hook malloc open"
	for want, c := range map[string]struct {
		variant linkage
		needed  string
		a       expectedDifferences
	}{
		"":                     {linkageOf("main "+replaced, replaced, "rand dlsym", "libown.so"), "rand malloc memcpy", strict},
		"lacks main":           {linkageOf(replaced, replaced, "rand", "libown.so"), "", strict},
		"does not use rand":    {linkageOf("main "+replaced, replaced, "", "libown.so"), "", strict},
		"does not export hook": {linkageOf("main "+replaced, "", "rand", "libown.so"), "", strict},
		"calls open, time":     {linkageOf("main "+replaced, replaced, "rand time", "libown.so"), "open time", strict},
		"does not load libown": {linkageOf("main "+replaced, replaced, "rand", ""), "", strict},
		"calls time":           {linkageOf(replaced, replaced, "time read", ""), "open time read", expectedDifferences{gcSections: true, wrapped: []string{"read"}}},
	} {
		got := differences(ordinary, c.variant, objectSymbols{setOf(c.needed), nameSet{}}, c.a)
		if len(got) != min(len(want), 1) || !strings.HasPrefix(strings.Join(got, ""), want) {
			t.Errorf("want %q, got %q", want, got)
		}
	}
}
