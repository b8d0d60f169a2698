package fuzzers

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sanshift/sanshift/forksrv"
	"github.com/sanshift/sanshift/internal/workdir/saved"
	"github.com/sanshift/sanshift/test/kit"
)

// crashUnrepeatably runs distinct inputs until so many have crashed once. The program reads only the name.
func crashUnrepeatably(s kit.Server, name string, count uint64) {
	want := s.Stats().Unrepeated + count
	for i := 0; s.Stats().Unrepeated < want; i++ {
		s.Want(fmt.Sprint(name, "\x00", i), forksrv.OK)
		if i > 10*int(count) {
			s.T.Fatalf("got %+v", s.Stats())
		}
	}
}

func TestOneCrashHasOnlyItsShareOfTheDisk(t *testing.T) {
	t.Parallel()
	s := kit.Serve(t, kit.WithFile(kit.StateBundle(t)), "reset=rewind")
	crashUnrepeatably(s, "crashes_when_rewound", 110)
	if files := kit.FilesNamed(t, s.Apart, "*,unrepeated"); len(files) != 100 || !strings.Contains(s.Warnings.String(), "no more of those") {
		t.Errorf("got %d files\n%s", len(files), s.Warnings)
	}
}

func TestAFullFolderStillTakesOneInputOfEachCrash(t *testing.T) {
	t.Parallel()
	s := kit.Serve(t, kit.WithFile(kit.StateBundle(t)), "reset=rewind")
	for i := range saved.MaxInputs {
		kit.Write(t, s.Apart, fmt.Sprint(i, ",unrepeated"), "of earlier days")
	}
	crashUnrepeatably(s, "crashes_when_rewound", 3)
	crashUnrepeatably(s, "races", 3)
	files, reports := kit.FilesNamed(t, s.Apart, "*,unrepeated"), kit.FilesNamed(t, s.Apart, "reports", "*")
	if len(files) != saved.MaxInputs+2 || len(reports) != 1 || !strings.Contains(s.Warnings.String(), "move them away") {
		t.Fatalf("got %d files and %v\n%s", len(files), reports, s.Warnings)
	}
	if input := kit.Read(t, s.Apart, filepath.Base(reports[0])); !strings.HasPrefix(input, "races") {
		t.Errorf("the report lies beside %q", input)
	}
}
