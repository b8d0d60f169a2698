package wrapper

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/sanshift/sanshift/clangplug/internal/files"
)

func TestCommandLines(t *testing.T) {
	c, err := parseCommand(strings.Fields("-O1 -fsanitize=address,fuzzer,shift -flto=thin -fuse-ld=gold -I x.c -o y.c a.c b.S -x c++ - -xnone z.o -fsanitize-recover=all"))
	if err != nil {
		t.Fatal(err)
	}
	want := &compilerArguments{
		args: strings.Fields("-O1 -I x.c -o y.c a.c b.S -x c++ - -xnone z.o"), sources: []int{5, 9},
		recovers: true, harness: true, linker: "ld.gold", oracles: map[string][]string{"undefined": {"-fsanitize=shift"}},
	}
	if !reflect.DeepEqual(c, want) {
		t.Errorf("got %+v", c)
	}
	if got := strings.Join(c.oracleArgs(5), " "); got != "-O1 -I x.c a.c -x c++ -xnone" {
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
			if !slices.Contains(words, c.args[source]) || !slices.Contains(c.oracleArgs(source), c.args[source]) {
				t.Errorf("source %d of %q is lost", source, c.args)
			}
		}
	})
}

func TestTheLastWordOnASanCounts(t *testing.T) {
	for flags, unchecked := range map[string]bool{
		"-fno-sanitize=all -fsanitize=address":                  false,
		"-fno-sanitize=address -fsanitize=undefined,address":    false,
		"-fsanitize=address -fno-sanitize=alignment,leak":       false,
		"-fsanitize=address -fno-sanitize=all":                  true,
		"-fno-sanitize=all -fsanitize=fuzzer":                   true,
		"-fsanitize=address -fno-sanitize=undefined,address -c": true,
	} {
		if c, err := parseCommand(strings.Fields(flags)); err != nil || c.unchecked != unchecked {
			t.Errorf("%s: got %+v, %v", flags, c, err)
		}
	}
}

func TestOraclesCanBeTakenBack(t *testing.T) {
	for flags, oracles := range map[string]int{
		"-fsanitize=undefined,memory -fno-sanitize=all":        0,
		"-fsanitize=undefined,memory -fno-sanitize=memory":     1,
		"-fsanitize=undefined -fno-sanitize=shift":             1,
		"-fno-sanitize=all -fsanitize=shift -fsanitize=memory": 2,
	} {
		if c, err := parseCommand(strings.Fields(flags)); err != nil || len(c.oracles) != oracles {
			t.Errorf("%s: got %+v, %v", flags, c, err)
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

func TestVariablesAddOraclesThatFlagsCanNarrow(t *testing.T) {
	t.Setenv("SANSHIFT_ORACLES", "undefined")
	t.Setenv("AFL_USE_MSAN", "1")
	c, err := parseCommand(strings.Fields("-fsanitize=fuzzer,shift -fno-sanitize=shift -fuse-ld=mold a.c"))
	if err != nil {
		t.Fatal(err)
	}
	env, err := c.applyEnvironment()
	if err != nil || !slices.Contains(env, linkerVariable+"=ld.mold") || !slices.Contains(env, harnessVariable+"=1") {
		t.Errorf("got %q, %v", env, err)
	}
	want := map[string][]string{"undefined": {"-fsanitize=undefined", "-fsanitize=shift", "-fno-sanitize=shift"}, "memory": {"-fsanitize=memory"}}
	if !reflect.DeepEqual(c.oracles, want) {
		t.Errorf("got %q", c.oracles)
	}
}
