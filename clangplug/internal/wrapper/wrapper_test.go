package wrapper

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/sanshift/sanshift/clangplug/internal/files"
	"github.com/sanshift/sanshift/internal/bundle/variants"
	"github.com/sanshift/sanshift/internal/diagnose/symbols"
)

func TestCommandLines(t *testing.T) {
	c, err := parseCommand(strings.Fields("-O1 -fsanitize=address,fuzzer,shift -flto=thin -fuse-ld=gold -I x.c -o y.c a.c b.S -x c++ - -xnone z.o -fsanitize-recover=all"))
	if err != nil {
		t.Fatal(err)
	}
	want := &compilerArguments{
		args: strings.Fields("-O1 -I x.c -o y.c a.c b.S -x c++ - -xnone z.o"), sources: []int{5, 9},
		sanitizers: []string{"-fsanitize=address,fuzzer,shift", "-fsanitize-recover=all"}, linksRuntime: true, linker: "ld.gold",
	}
	if !reflect.DeepEqual(c, want) {
		t.Errorf("got %+v", c)
	}
	if got := strings.Join(c.argsFor(5), " "); got != "-O1 -I x.c a.c -x c++ -xnone" {
		t.Errorf("got %q", got)
	}
}

func FuzzCompilerArguments(f *testing.F) {
	f.Add(`-c a.c -o "a b.o" -fsanitize=undefined -x c - -MF deps`)
	f.Fuzz(func(t *testing.T, line string) {
		words := files.SplitWords(strings.ReplaceAll(line, "@", "a")) // which would read files
		c, err := parseCommand(words)
		if err != nil {
			return
		}
		for _, source := range c.sources {
			if !slices.Contains(words, c.args[source]) || !slices.Contains(c.argsFor(source), c.args[source]) {
				t.Errorf("source %d of %q is lost", source, c.args)
			}
		}
	})
}

func TestFlagsDecideWhatBecomesOfTheObjectsOwnCode(t *testing.T) {
	for flags, want := range map[string]string{
		"": uncheckedMode, "-fsanitize=undefined,fuzzer": uncheckedMode, "-fsanitize=address -fno-sanitize=all": uncheckedMode,
		"-fno-sanitize=all -fsanitize=address": checkedMode, "-fsanitize=address,fuzzer -fsanitize-coverage=trace-cmp": checkedMode,
		"-fsanitize=address,fuzzer-no-link": guidedMode, "-fsanitize=memory,fuzzer": stockMode,
	} {
		c, err := parseCommand(strings.Fields(flags))
		if err != nil {
			t.Fatal(err)
		}
		if _, mode := c.sanitizerFlags(); mode != want {
			t.Errorf("%q: got %s, want %s", flags, mode, want)
		}
	}
}

func TestOnlyLineTablesOfTheUsersOwnAreAmended(t *testing.T) {
	for flags, want := range map[string]bool{
		"-gline-tables-only": true, "-g -g1": true, "-gmlt -gsplit-dwarf -gcolumn-info": true, "-gdwarf-4 -ggdb1": true,
		"": false, "-g": false, "-g1 -g": false, "-g1 -g0": false, "-gline-tables-only -gdwarf-4": false, "-g1 -fdebug-info-for-profiling": false,
	} {
		c, err := parseCommand(strings.Fields(flags))
		if err != nil {
			t.Fatal(err)
		}
		if got := slices.Contains(c.debugFlags(), symbols.AmendedMark); got != want {
			t.Errorf("%q: got %v", flags, c.debugFlags())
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

func TestCoverageListsAreTranslatedForThePlugin(t *testing.T) {
	path := filepath.Join(t.TempDir(), "list")
	for text, want := range map[string]string{
		"a.c # why\n\nFunction: parse*\n": "src:*a.c\nfun:*parse*",
		"src:*\nfun:f\n":                  "fun:*f",
		"src:*\nfun:*\n":                  "src:**\nfun:**",
		"a.c\ntype:T\n":                   `list:2: "type:T" is of no known kind`,
	} {
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
		got, err := readCoverageList("AFL_LLVM_DENYLIST", path)
		if got != want && (err == nil || !strings.Contains(err.Error(), want)) {
			t.Errorf("%q: got %q, %v", text, got, err)
		}
	}
}

func TestOnlyWhatTheCodeLacksGetsAnOracle(t *testing.T) {
	t.Setenv("SANSHIFT_ORACLES", "undefined")
	t.Setenv("AFL_USE_MSAN", "1")
	for flags, want := range map[string]string{"-fsanitize=shift": "undefined memory", "-fsanitize=undefined": "memory"} {
		c, err := parseCommand([]string{flags, "a.c"})
		if err != nil {
			t.Fatal(err)
		}
		env, err := c.applyEnvironment()
		if got := strings.Join(variants.Names(c.oracles), " "); err != nil || got != want || !slices.Contains(env, "SANSHIFT_PASS_FLAGS=-fsanitize=memory "+flags) {
			t.Errorf("%s: got %q, %q, %v", flags, got, env, err)
		}
	}
}
