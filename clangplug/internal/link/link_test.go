package link

import (
	"debug/elf"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/sanshift/sanshift/clangplug/internal/files"
)

func among(paths ...string) func(string) bool {
	return func(path string) bool { return slices.Contains(paths, path) }
}

func optionsOf(line string) CommandLine { return ParseCommandLine(WordArgs(strings.Fields(line)...)) }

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
		if got := strings.Join(optionsOf(line).ForVariant("/home").withoutOutputs().words(), " "); got != want {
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
		all.ForVariant("/").WithLibrariesByName(all.dataFiles()) // it must not panic
	})
}

func TestMembersOfOneNameAreToldApart(t *testing.T) {
	members := []files.NamedContent{{Name: "late", Content: []byte{2}}, {Name: "unlinked", Content: []byte{0}}, {Name: "foreign"}, {Name: "early", Content: []byte{1}}}
	moduleIndex := func(object []byte) (int, bool) {
		if object == nil {
			return -1, false
		}
		return int(object[0]) - 1, true
	}
	for loaded, want := range map[int][]files.NamedContent{3: {members[3]}, 2: {members[2], members[3]}} {
		if take, rest, lazy := chooseAmongSameName(members, loaded, moduleIndex); !reflect.DeepEqual(take, want) || lazy != len(want)-1 || rest[0].Name != "late" {
			t.Errorf("of %d: got %v, %v, %d", loaded, take, rest, lazy)
		}
	}
}

func TestEditsAreFoundByLocation(t *testing.T) {
	f, alias, call := symbolEntry{"f", "1", false, elf.STB_GLOBAL, 0}, symbolEntry{"alias", "1", false, elf.STB_GLOBAL, 0}, symbolEntry{"rand", "2", true, elf.STB_GLOBAL, 0}
	for name, c := range map[string]struct {
		now     []symbolEntry
		edits   []SymbolEdit
		changed string
	}{
		"reordered": {now: []symbolEntry{call, alias, f}},
		"renamed":   {now: []symbolEntry{alias, {"g", "1", false, elf.STB_WEAK, 0}, call}, edits: []SymbolEdit{{Name: "f", NewName: "g", Bind: "weaken"}}},
		"stripped":  {now: []symbolEntry{alias, call}, edits: []SymbolEdit{{Name: "f", Bind: "localize"}}},
		"cut":       {now: []symbolEntry{f, alias}, changed: "it no longer refers to rand"},
		"added":     {now: []symbolEntry{f, alias, call, {"new", "3", false, elf.STB_GLOBAL, 0}}, changed: "it has gained the symbol new"},
	} {
		if edits, changed := editsByLocation([]symbolEntry{f, alias, call}, c.now); !slices.Equal(edits, c.edits) || changed != c.changed {
			t.Errorf("%s: got %+v, %q", name, edits, changed)
		}
	}
}

func TestAnotherLinkersPartialLinkIsFollowedOnlyIfItAddsNothing(t *testing.T) {
	f, g := symbolEntry{Name: "f", Bind: elf.STB_GLOBAL}, symbolEntry{Name: "g", Bind: elf.STB_GLOBAL}
	pieces := []fingerprint{{Symbols: []symbolEntry{f, {Name: "g", Undefined: true, Bind: elf.STB_GLOBAL}}}, {Symbols: []symbolEntry{g}}}
	if edits, changed := editsByName(pieces, []symbolEntry{f, {Name: "g"}}); changed != "" || !slices.Equal(edits, []SymbolEdit{{Name: "g", Bind: "localize"}}) {
		t.Errorf("got %+v, %q", edits, changed)
	}
	for _, more := range []symbolEntry{{Name: "other.c", Location: sourceLocation}, {Name: "h", Bind: elf.STB_WEAK}} {
		if _, changed := editsByName(pieces, []symbolEntry{f, g, more}); !strings.Contains(changed, more.Name) {
			t.Errorf("%s: got %q", more.Name, changed)
		}
	}
}
