package clangplug

import (
	"debug/elf"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func among(paths ...string) func(string) bool {
	return func(path string) bool { return slices.Contains(paths, path) }
}

func optionsOf(line string) options { return parseOptions(wordSteps(strings.Fields(line)...)) }

func TestEachLinkersTraceIsRead(t *testing.T) {
	loaded, rest := parseTrace("a.o\n(x (1)/lib.a)m (2).o\nwarning: (b.o)\nx (1)/lib.a(m (2).o)\ntrace: a.o\n", among("a.o", "x (1)/lib.a"))
	object, member := loadedFile{path: "a.o"}, loadedFile{"x (1)/lib.a", "m (2).o"}
	if !slices.Equal(loaded, []loadedFile{object, member, member, object}) || rest != "warning: (b.o)\n" {
		t.Errorf("got %q and %q", loaded, rest)
	}
}

func TestDependenciesAreFoundEscapedOrNot(t *testing.T) {
	places := map[string]string{"a b": "a b", "c$#": "c$#", "script": "ld/script"}
	got := parseDependencies("p: a b \\\n script\n\na b:\n\nc$$\\#:\n\nscript:\n\ngone:\n", func(name string) string { return places[name] })
	if !slices.Equal(got, []string{"a b", "c$#", "ld/script"}) {
		t.Errorf("got %q", got)
	}
}

func TestAMapTellsWhichMembersWereLinked(t *testing.T) {
	object, twin, unused := loadedFile{path: "a.o"}, loadedFile{"l x.a", "twin.o"}, loadedFile{"l x.a", "unused.o"}
	text := "  0x10  1  1  l x.a(twin.o):(.text)\n  0x20  1  1  l x.a(twin.o):(.text)\n  0x30  0  1  l x.a(twin.o):(.data)\n"
	if got := inMap([]loadedFile{object, twin, unused, twin, twin}, text); !slices.Equal(got, []loadedFile{object, twin, twin}) {
		t.Errorf("got %q", got)
	}
}

func TestUnknownOptionsReachAVariantUnchanged(t *testing.T) {
	for line, want := range map[string]string{
		"-Tfile -init f --wrap=main -z new --future x -e start": "-Tfile -init f --wrap=main -z new --future x -e start",
		"-pie -o p -s -Map m --fatal-warnings a.o -E":           "a.o -E",
		"--orphan-handling=place -oout":                         "--orphan-handling=place",
		"--version-script v -E -lz":                             "-lz",
		"-static -lz -l:libc.a":                                 "-Bstatic -lz --push-state -Bdynamic -lc --pop-state",
		"-rpath $ORIGIN/lib":                                    "-rpath /home/lib",
	} {
		if got := strings.Join(optionsOf(line).forVariant("/home").forAnotherLink().words(), " "); got != want {
			t.Errorf("%s: got %s", line, got)
		}
	}
}

func FuzzLinkerOptions(f *testing.F) {
	f.Add("-o p -L . -lc --wrap=main -b binary data -")
	f.Fuzz(func(t *testing.T, line string) {
		all := optionsOf(line)
		if !slices.Equal(all.words(), strings.Fields(line)) {
			t.Errorf("got %q", all.words())
		}
		all.forVariant("/").withLibrariesByName(all.dataFiles()) // it must not panic
	})
}

func TestMembersOfOneNameAreToldApart(t *testing.T) {
	members := []namedFile{{"late", []byte{2}}, {"unlinked", []byte{0}}, {"foreign", nil}, {"early", []byte{1}}}
	placeOf := func(object []byte) (int, bool) {
		if object == nil {
			return -1, false
		}
		return int(object[0]) - 1, true
	}
	for loaded, want := range map[int][]namedFile{3: {members[3]}, 2: {members[2], members[3]}} {
		if take, rest, lazy := chooseNamesakes(members, loaded, placeOf); !reflect.DeepEqual(take, want) || lazy != len(want)-1 || rest[0].name != "late" {
			t.Errorf("of %d: got %v, %v, %d", loaded, take, rest, lazy)
		}
	}
}

func TestEditsAreFoundByPlace(t *testing.T) {
	f, alias, call := shapeSymbol{"f", "1", false, elf.STB_GLOBAL, 0}, shapeSymbol{"alias", "1", false, elf.STB_GLOBAL, 0}, shapeSymbol{"rand", "2", true, elf.STB_GLOBAL, 0}
	for name, c := range map[string]struct {
		now     []shapeSymbol
		edits   []symbolEdit
		changed string
	}{
		"reordered": {now: []shapeSymbol{call, alias, f}},
		"renamed":   {now: []shapeSymbol{alias, {"g", "1", false, elf.STB_WEAK, 0}, call}, edits: []symbolEdit{{Name: "f", NewName: "g", Bind: "weaken"}}},
		"stripped":  {now: []shapeSymbol{alias, call}, edits: []symbolEdit{{Name: "f", Bind: "localize"}}},
		"cut":       {now: []shapeSymbol{f, alias}, changed: "it no longer refers to rand"},
		"added":     {now: []shapeSymbol{f, alias, call, {"new", "3", false, elf.STB_GLOBAL, 0}}, changed: "it has gained the symbol new"},
	} {
		if edits, changed := editsByPlace([]shapeSymbol{f, alias, call}, c.now); !slices.Equal(edits, c.edits) || changed != c.changed {
			t.Errorf("%s: got %+v, %q", name, edits, changed)
		}
	}
}

func TestAnotherLinkersPartialLinkIsFollowedOnlyIfItAddsNothing(t *testing.T) {
	f, g := shapeSymbol{Name: "f", Bind: elf.STB_GLOBAL}, shapeSymbol{Name: "g", Bind: elf.STB_GLOBAL}
	pieces := []shape{{Symbols: []shapeSymbol{f, {Name: "g", Undefined: true, Bind: elf.STB_GLOBAL}}}, {Symbols: []shapeSymbol{g}}}
	if edits, changed := editsByName(pieces, []shapeSymbol{f, {Name: "g"}}); changed != "" || !slices.Equal(edits, []symbolEdit{{Name: "g", Bind: "localize"}}) {
		t.Errorf("got %+v, %q", edits, changed)
	}
	for _, more := range []shapeSymbol{{Name: "other.c", Place: sourcePlace}, {Name: "h", Bind: elf.STB_WEAK}} {
		if _, changed := editsByName(pieces, []shapeSymbol{f, g, more}); !strings.Contains(changed, more.Name) {
			t.Errorf("%s: got %q", more.Name, changed)
		}
	}
}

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
	ordinary, strict := linkageOf("main hook", "hook", "rand malloc", "libown.so"), allowances{libraries: []string{"libown.so"}}
	const replaced = "hook malloc open"
	for want, c := range map[string]struct {
		variant linkage
		needed  string
		a       allowances
	}{
		"":                     {linkageOf("main "+replaced, replaced, "rand dlsym", "libown.so"), "rand malloc memcpy", strict},
		"lacks main":           {linkageOf(replaced, replaced, "rand", "libown.so"), "", strict},
		"does not use rand":    {linkageOf("main "+replaced, replaced, "", "libown.so"), "", strict},
		"does not export hook": {linkageOf("main "+replaced, "", "rand", "libown.so"), "", strict},
		"calls open, time":     {linkageOf("main "+replaced, replaced, "rand time", "libown.so"), "open time", strict},
		"does not load libown": {linkageOf("main "+replaced, replaced, "rand", ""), "", strict},
		"calls time":           {linkageOf(replaced, replaced, "time read", ""), "open time read", allowances{collected: true, wrapped: []string{"read"}}},
	} {
		got := differences(ordinary, c.variant, references{setOf(c.needed), nameSet{}}, c.a)
		if len(got) != min(len(want), 1) || !strings.HasPrefix(strings.Join(got, ""), want) {
			t.Errorf("want %q, got %q", want, got)
		}
	}
}

func TestTheAssemblersSettingsArePickedOut(t *testing.T) {
	for line, want := range map[string]string{
		"-Ia -Wa,-I,b,--noexecstack -o -Ic -isystem d -masm=intel":                      "b a d | -masm=intel",
		"-I a -no-integrated-as -Xassembler -Ib -Wa,--defsym,X=1 -masm=intel -masm=att": "a b | -fno-integrated-as -Xassembler --defsym -Xassembler X=1",
	} {
		if folders, flags := assemblerSettings(strings.Fields(line)); strings.Join(slices.Concat(folders, []string{"|"}, flags), " ") != want {
			t.Errorf("%s: got %q, %q", line, folders, flags)
		}
	}
}

func TestTheObjectsOfACompileAreForeseen(t *testing.T) {
	for line, want := range map[string]string{"-c x/a.c b.S -I c.c": "./a.o ./b.o", "-c a.c -ob.obj": "b.obj", "a.c -o p": "", "-c -E a.c": ""} {
		if c, err := parseCommand(strings.Fields(line)); err != nil || strings.Join(c.objects(), " ") != want {
			t.Errorf("%s: got %q, %v", line, c.objects(), err)
		}
	}
}
