package link

import (
	"bytes"
	"errors"
	"strings"
	"testing"
)

func FuzzRecords(f *testing.F) {
	f.Add([]byte("sanshift3 link 2\n{}"))
	f.Fuzz(func(t *testing.T, content []byte) {
		_, _ = parseRecords(content) // it must not panic
		section := formatRecords(record{objectRecord, content}, record{linkRecord, []byte("{}")})
		if got, err := parseRecords(section); err != nil || len(got) != 2 || !bytes.Equal(got[0].content, content) || got[1].kind != linkRecord {
			t.Errorf("got %q, %v", got, err)
		}
	})
}

func TestAnotherVersionIsToldFromDamage(t *testing.T) {
	current := string(formatRecords(record{bitcodeRecord, []byte("x")}))
	for section, want := range map[string]error{
		current + "\x00\x00" + current:     nil,
		"sanshift1 bitcode 1\nx":           errOtherVersion,
		current + "sanshift1 bitcode 1\nx": errOtherVersion,
		"sanshift99 future 0\n":            errOtherVersion,
		current[:len(current)-1]:           errDamaged,
		recordMagic + " bitcode -1\n":      errDamaged,
		"text":                             errDamaged,
	} {
		if _, err := parseRecords([]byte(section)); !errors.Is(err, want) {
			t.Errorf("%q: got %v", section, err)
		}
	}
}

func embeddedOf(t *testing.T, records ...record) *Embedded {
	t.Helper()
	e := &Embedded{Copies: map[string][]byte{}}
	if err := e.add(records); err != nil {
		t.Fatal(err)
	}
	return e
}

func TestIncludedFilesArePartOfAModulesDigest(t *testing.T) {
	bitcode := record{bitcodeRecord, []byte("same")}
	e := embeddedOf(t, bitcode, record{includedRecord, []byte("a.bin\x00one")}, bitcode, record{includedRecord, []byte("a.bin\x00two")})
	if len(e.Modules) != 2 || e.Modules[0].Digest == e.Modules[1].Digest || string(e.Modules[1].Assembly.Files[0].Content) != "two" {
		t.Errorf("got %+v", e.Modules)
	}
}

func TestMixedReleasesOfLLVMAreNamed(t *testing.T) {
	e := embeddedOf(t, record{bitcodeRecord, []byte("a")}, record{llvmRecord, []byte("16")}, record{bitcodeRecord, []byte("b")}, record{llvmRecord, []byte("19")})
	e.Link = &Recording{Args: objectArgs(
		&LinkedObject{Name: "a.o", Module: e.Modules[0].Digest}, &LinkedObject{Name: "b.o", Archive: "lib/libb.a", Module: e.Modules[1].Digest})}
	if _, err := e.LLVMRelease(); err == nil || !strings.HasPrefix(err.Error(), "a.o was compiled by LLVM 16, and libb.a(b.o) by LLVM 19") {
		t.Errorf("got %v", err)
	}
	e.Modules = e.Modules[1:]
	if release, err := e.LLVMRelease(); release != 19 || err != nil {
		t.Errorf("got %d, %v", release, err)
	}
}
