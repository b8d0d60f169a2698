package campaign

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sanshift/sanshift/test/kit"
	"github.com/sanshift/sanshift/test/s3server"
)

// spyOnAFL gives the variable that puts an afl-fuzz first which notes its environment, its arguments and its cores in the folder.
func spyOnAFL(t *testing.T, dir string) string {
	real, err := exec.LookPath("afl-fuzz")
	kit.Check(t, err)
	script := "#!/bin/sh\nenv >afl.env; echo \"$@\" >afl.arguments; echo $$ >afl.pid; exec " + real + " \"$@\"\n"
	kit.Check(t, os.Chmod(kit.Write(t, dir, "spy/afl-fuzz", script), 0o755))
	return "PATH=" + filepath.Join(dir, "spy") + ":" + os.Getenv("PATH")
}

func TestNoChildGetsASecret(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	kit.Write(t, dir, "seeds/a", "a")
	kit.Write(t, dir, "p.c", `#include <stdio.h>
		#include <stdlib.h>
		#include <string.h>
		extern char **environ;
		int main(void) { getchar(); for (char **v = environ; *v; v++) if (strstr(*v, "hush") || strstr(*v, "TOKEN_HASH")) abort(); }`)
	kit.Shell(t, dir, "sanshift-cc -g p.c -o p; sanshift build -q --stores minshadow p")
	secrets := []string{spyOnAFL(t, dir), "SANSHIFT_TOKEN=hush1", "AWS_ACCESS_KEY_ID=hush2", "AWS_SECRET_ACCESS_KEY=hush3", "AWS_SESSION_TOKEN=hush4", "sanshift"}
	for _, line := range []string{"fuzz p.fuzz -i seeds -o out -E 500 --listen 127.0.0.1:0 --token hush5", "corpus replay out", "debug p.fuzz --stdin seeds/a --batch"} {
		if o := kit.Succeed(t, dir, append(secrets, strings.Fields(line)...)...); strings.Contains(o.Stdout+o.Stderr, "ABRT") {
			t.Error(o)
		}
	}
	kit.Succeed(t, dir, "SANSHIFT_TOKEN=hush", "./p.fuzz")
	if all := kit.Read(t, dir, "afl.env") + strings.Join(kit.InputsBelow(t, dir, "out"), ""); strings.Contains(all, "hush") {
		t.Error("the fuzzer has had a secret")
	}
}

func TestACampaignsLivePageHasATokenOfItsOwn(t *testing.T) {
	t.Parallel()
	s := inFolder(t)
	address, err := s3server.FreeAddress()
	kit.Check(t, err)
	s.Start("out", kit.Counts(t), []string{"junk"}, "--listen", address)
	s.AwaitSaying("out", "?token=")
	e := kit.Reach(t, regexp.MustCompile(`http://\S+`).FindString(kit.Read(t, s.Dir, "out.err")))
	kit.Eventually(t, "the bundle took the token", func() bool { code, _ := e.Call("GET", "/v1/status", ""); return code == 200 })
	if code, _ := kit.Reach(t, e.URL).Call("GET", "/v1/status", ""); code != 401 {
		t.Errorf("without it, got %d", code)
	}
}

func TestResultsArePrivate(t *testing.T) {
	t.Parallel()
	dir, bundle := t.TempDir(), hardSecrets(t, "-DOLD")
	kit.Write(t, dir, "seeds/good", kit.Key+"hidden")
	kit.Write(t, dir, "seeds/bad", kit.Key+"amber")
	kit.Shell(t, dir, strings.ReplaceAll(`umask 022; mkdir results results/open; cd results
		for out in new open; do sanshift fuzz BUNDLE -i ../seeds -o $out -E 300 -- @@ || [ $? = 3 ]; done
		sanshift triage new -o bugs; sanshift corpus merge new ../seeds -o merged; sanshift cover new`, "BUNDLE", bundle))
	const readable = `find results -type d ! -perm -o+x -prune -o -type f -perm -o+r -print`
	if got := strings.Fields(kit.Shell(t, dir, readable+" | sort").Stdout); !slices.Equal(got, []string{"results/open/sanshift-command.json", "results/open/status.json"}) {
		t.Errorf("others can read %q", got)
	}
}
