package builder

import (
	"slices"
	"strings"
	"testing"

	"github.com/sanshift/sanshift/clangplug/internal/link"
	"github.com/sanshift/sanshift/internal/bundle/traits"
	"github.com/sanshift/sanshift/internal/bundle/variants"
)

func TestABundleAlwaysHasTheStoresThatOthersFallBackOn(t *testing.T) {
	for want, stores := range map[string][]string{
		"asan minshadow":                         {},
		"asan minshadow token":                   {"token"},
		"asan minshadow rbtree token token-lite": nil,
	} {
		chosen, err := chooseVariants(nil, stores, false)
		if slices.Contains(chosen, variants.LibFuzzer) || !slices.Contains(chosen, variants.Inspector) {
			t.Errorf("%q: got %q", stores, variants.Names(chosen))
		}
		names := variants.Names(slices.DeleteFunc(chosen, func(v *traits.Variant) bool { return v.Role == traits.Internal }))
		slices.Sort(names)
		if err != nil || strings.Join(names, " ") != want {
			t.Errorf("%q: got %q, %v", stores, names, err)
		}
	}
	if _, err := chooseVariants(nil, []string{"memory"}, false); err == nil {
		t.Error("an oracle passes for a store")
	}
}

func TestOneModuleOfALibraryBringsItsOracle(t *testing.T) {
	p := &linkedProgram{Embedded: &link.Embedded{Modules: []link.BitcodeModule{{}}}}
	if got := chooseOracles(p); len(got) != 0 {
		t.Errorf("got %q", variants.Names(got))
	}
	library := &link.Embedded{Modules: []link.BitcodeModule{{}, {Oracles: map[string][]byte{"memory": {1}}}}}
	p.libraryCode = map[string]*link.Embedded{"libx.so": library}
	if got := variants.Names(chooseOracles(p)); !slices.Equal(got, []string{"memory"}) {
		t.Errorf("got %q", got)
	}
}

func TestLibrariesBeginOnAPageOfTheMap(t *testing.T) {
	for _, c := range []struct{ program, libraries, want int }{{100, 0, 128}, {100, 1, 4096 + 64}, {4096, 4096, 8192}} {
		if got := mapSize(c.program, c.libraries); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}

func TestOnlyLinkedModulesAreCompiled(t *testing.T) {
	linking := func(objects ...*link.LinkedObject) *link.Recording {
		r := &link.Recording{}
		for _, o := range objects {
			r.Args = append(r.Args, link.Arg{Object: o})
		}
		return r
	}
	e := &link.Embedded{
		Modules: []link.BitcodeModule{{Digest: "unused", Bitcode: []byte{1}}, {Digest: "used", Bitcode: []byte{2}}},
		Link:    linking(&link.LinkedObject{Link: linking(&link.LinkedObject{Module: "used"}, &link.LinkedObject{Module: "used"})}),
	}
	if err := keepLinkedModules(e); err != nil || len(e.Modules) != 1 || e.Modules[0].Digest != "used" {
		t.Errorf("got %+v, %v", e.Modules, err)
	}
	e.Link = linking(&link.LinkedObject{Name: "lost.o", Module: "discarded by a script"})
	if err := keepLinkedModules(e); err == nil || !strings.Contains(err.Error(), "the bitcode of lost.o is missing") {
		t.Errorf("got %v", err)
	}
}

func TestTheRuntimeBypassesTheProgramsWrappersExceptThatOfMain(t *testing.T) {
	got := wrapEdits([]string{"main", "malloc", "open"}, []string{"main", "open", "read"})
	if !slices.Equal(got, []link.SymbolEdit{{Name: "open", NewName: "__real_open"}}) {
		t.Errorf("got %+v", got)
	}
}
