package clangplug

import (
	"bytes"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func TestCommandLines(t *testing.T) {
	c, err := parseCommand(strings.Fields("-O1 -fsanitize=address,fuzzer,shift -flto=thin -fuse-ld=gold -I x.c -o y.c a.c b.S -x c++ - -xnone z.o -fsanitize-recover=all"))
	if err != nil {
		t.Fatal(err)
	}
	want := &command{
		args: strings.Fields("-O1 -I x.c -o y.c a.c b.S -x c++ - -xnone z.o"), sources: []int{5, 9},
		recovers: true, driver: true, linker: "ld.gold", oracles: map[string][]string{"undefined": {"-fsanitize=shift"}},
	}
	if !reflect.DeepEqual(c, want) {
		t.Errorf("got %+v", c)
	}
	if got := strings.Join(c.oracleArgs(5), " "); got != "-O1 -I x.c a.c -x c++ -xnone" {
		t.Errorf("got %q", got)
	}
}

func TestResponseFilesSurviveARoundTrip(t *testing.T) {
	want := append([]string{"", `with space`, `"quoted" and 'quoted'`, `back\slash`, "new\nline"}, slices.Repeat([]string{"filler"}, 20000)...)
	short, err := viaResponseFile(t.TempDir(), want)
	if err != nil || len(short) != 1 {
		t.Fatal(err)
	}
	if got, err := expandResponseFiles(short, 0); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got[:5], err)
	}
}

func FuzzCompilerArguments(f *testing.F) {
	f.Add(`-c a.c -o "a b.o" -fsanitize=undefined -x c - -MF deps`)
	f.Fuzz(func(t *testing.T, line string) {
		words := splitWords(strings.ReplaceAll(line, "@", "a")) // which would read files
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

func FuzzRecords(f *testing.F) {
	f.Add([]byte("sanshift2 link 2\n{}"))
	f.Fuzz(func(t *testing.T, content []byte) {
		_, _ = parseRecords(content) // it must not panic
		section := formatRecords(record{objectRecord, content}, record{planRecord, []byte("{}")})
		if got, err := parseRecords(section); err != nil || len(got) != 2 || !bytes.Equal(got[0].content, content) || got[1].kind != planRecord {
			t.Errorf("got %q, %v", got, err)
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

func TestSystemFoldersAreToldByWholeNames(t *testing.T) {
	for path, want := range map[string]bool{
		"/lib/libc.so": true, "/lib64/ld.so": true, "/usr/lib/gcc/../x86_64-linux-gnu/libz.a": true,
		"/libxml2/.libs/libxml2.a": false, "/usr/libexec/libx.so": false, "/usr/local/lib/libx.a": false, "/lib/../src/libx.a": false,
	} {
		if got := isSystemFolder(path); got != want {
			t.Errorf("%s: got %v", path, got)
		}
	}
}
