package test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sanshift/sanshift/forksrv"
	"github.com/sanshift/sanshift/internal/workdir/saved"
)

// crashUnrepeatably runs distinct inputs until so many have crashed once. The program reads only the name.
func crashUnrepeatably(s server, name string, count uint64) {
	want := s.Stats().Unrepeated + count
	for i := 0; s.Stats().Unrepeated < want; i++ {
		if s.want(fmt.Sprint(name, "\x00", i), forksrv.OK); i > 10*int(count) {
			s.t.Fatalf("got %+v", s.Stats())
		}
	}
}

func TestOneCrashHasOnlyItsShareOfTheDisk(t *testing.T) {
	t.Parallel()
	s := serve(t, withFile(stateBundle(t)), "reset=rewind")
	crashUnrepeatably(s, "crashes_when_rewound", 110)
	if files := filesNamed(t, s.apart, "*,unrepeated"); len(files) != 100 || !strings.Contains(s.warnings.String(), "no more of those") {
		t.Errorf("got %d files\n%s", len(files), s.warnings)
	}
}

func TestAFullFolderStillTakesOneInputOfEachCrash(t *testing.T) {
	t.Parallel()
	s := serve(t, withFile(stateBundle(t)), "reset=rewind")
	for i := range saved.MaxInputs {
		write(t, s.apart, fmt.Sprint(i, ",unrepeated"), "of earlier days")
	}
	crashUnrepeatably(s, "crashes_when_rewound", 3)
	crashUnrepeatably(s, "races", 3)
	files, reports := filesNamed(t, s.apart, "*,unrepeated"), filesNamed(t, s.apart, "reports", "*")
	if len(files) != saved.MaxInputs+2 || len(reports) != 1 || !strings.Contains(s.warnings.String(), "move them away") {
		t.Fatalf("got %d files and %v\n%s", len(files), reports, s.warnings)
	}
	if input := read(t, s.apart, filepath.Base(reports[0])); !strings.HasPrefix(input, "races") {
		t.Errorf("the report lies beside %q", input)
	}
}
