package target

import (
	"fmt"
	"strings"
	"testing"
)

func program(file, entry, symbols string) Program {
	return NewProgram(file, entry, strings.Fields(symbols))
}

func numbered(prefix string, count int) (names string) {
	for i := range count {
		names += fmt.Sprint(prefix, i, " ")
	}
	return names
}

func TestARebuildIsTheSameProgram(t *testing.T) {
	small, large := program("/a/prog", "src/a.c", "fread malloc sink"), program("fuzzer", "main.c", numbered("png", 400))
	for name, c := range map[string]struct {
		earlier, now Program
		same         bool
	}{
		"in another folder":         {small, program("/b/prog", "a.c", "fread malloc sink"), true},
		"under another name":        {small, program("prog-1.3", "a.c", "fread sink puts"), true},
		"from a renamed source":     {small, program("prog", "fixed.c", "fread malloc"), true},
		"small and rewritten":       {small, program("prog", "a.c", "getc"), true},
		"with functions inlined":    {large, program("fuzzer", "main.c", numbered("png", 60)), true},
		"grown":                     {large, program("fuzzer", "main.c", numbered("png", 500)+numbered("apng", 200)), true},
		"of which little is known":  {Program{Name: "prog"}, small, true},
		"of which nothing is known": {Program{}, small, true},
		"another":                   {small, program("other", "b.c", "getchar puts"), false},
		"another of that name":      {small, program("prog", "b.c", "getchar puts"), false},
		"another from main.c":       {large, program("fuzzer", "main.c", numbered("xml", 30)), false},
		"a harness of its library":  {small, program("prog2", "a2.c", "fread malloc sink"), false},
		"another without source":    {Program{Name: "nm"}, Program{Name: "objdump"}, false},
	} {
		if c.now.IsRebuildOf(c.earlier) != c.same || c.earlier.IsRebuildOf(c.now) != c.same {
			t.Errorf("%s: want %v", name, c.same)
		}
	}
}

func TestADifferenceIsNamed(t *testing.T) {
	p := Program{Name: "prog"}
	recorded := New(p, []string{"--deep", "@@"}, "")
	for want, now := range map[string]Target{
		"its program is prog, and this one is other":                      New(Program{Name: "other"}, recorded.Args, ""),
		"the arguments `-- --deep @@`, and this one has no arguments":     New(p, nil, ""),
		"and this one has the arguments `-- '--deep @@'`":                 New(p, []string{"--deep @@"}, ""),
		"its socket is none, and this one's is tcp:80: correct the comma": New(p, recorded.Args, "tcp:80"),
	} {
		if err := now.Check("out", &recorded); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
	for _, alike := range []*Target{nil, &recorded, {Program: p}} {
		if err := recorded.Check("out", alike); err != nil {
			t.Error(err)
		}
	}
}
