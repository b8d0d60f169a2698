package test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sanshift/sanshift/test/s3server"
)

// spyOnAFL gives the variable that puts an afl-fuzz first which notes its environment, its arguments and its cores in the folder.
func spyOnAFL(t *testing.T, dir string) string {
	real, err := exec.LookPath("afl-fuzz")
	check(t, err)
	script := "#!/bin/sh\nenv >afl.env; echo \"$@\" >afl.arguments; echo $$ >afl.pid; exec " + real + " \"$@\"\n"
	check(t, os.Chmod(write(t, dir, "spy/afl-fuzz", script), 0o755))
	return "PATH=" + filepath.Join(dir, "spy") + ":" + os.Getenv("PATH")
}

func TestNoChildGetsASecret(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	write(t, dir, "seeds/a", "a")
	write(t, dir, "p.c", `#include <stdio.h>
		#include <stdlib.h>
		#include <string.h>
		extern char **environ;
		int main(void) { getchar(); for (char **v = environ; *v; v++) if (strstr(*v, "hush") || strstr(*v, "TOKEN_HASH")) abort(); }`)
	shell(t, dir, "sanshift-cc -g p.c -o p; sanshift build -q --stores minshadow p")
	secrets := []string{spyOnAFL(t, dir), "SANSHIFT_TOKEN=hush1", "AWS_ACCESS_KEY_ID=hush2", "AWS_SECRET_ACCESS_KEY=hush3", "AWS_SESSION_TOKEN=hush4", "sanshift"}
	for _, line := range []string{"fuzz p.fuzz -i seeds -o out -E 500 --listen 127.0.0.1:0 --token hush5", "corpus replay out", "debug p.fuzz --stdin seeds/a --batch"} {
		if o := succeed(t, dir, append(secrets, strings.Fields(line)...)...); strings.Contains(o.stdout+o.stderr, "ABRT") {
			t.Error(o)
		}
	}
	succeed(t, dir, "SANSHIFT_TOKEN=hush", "./p.fuzz")
	if all := read(t, dir, "afl.env") + strings.Join(inputsBelow(t, dir, "out"), ""); strings.Contains(all, "hush") {
		t.Error("the fuzzer has had a secret")
	}
}

func TestACampaignsLivePageHasATokenOfItsOwn(t *testing.T) {
	t.Parallel()
	s := inFolder(t)
	address, err := s3server.FreeAddress()
	check(t, err)
	s.start("out", counts(t), []string{"junk"}, "--listen", address)
	s.awaitSaying("out", "?token=")
	e := reach(t, regexp.MustCompile(`http://\S+`).FindString(read(t, s.dir, "out.err")))
	eventually(t, "the bundle took the token", func() bool { code, _ := e.call("GET", "/v1/status", ""); return code == 200 })
	if code, _ := reach(t, e.url).call("GET", "/v1/status", ""); code != 401 {
		t.Errorf("without it, got %d", code)
	}
}

func TestResultsArePrivate(t *testing.T) {
	t.Parallel()
	dir, bundle := t.TempDir(), hardSecrets(t, "-DOLD")
	write(t, dir, "seeds/good", key+"hidden")
	write(t, dir, "seeds/bad", key+"amber")
	shell(t, dir, strings.ReplaceAll(`umask 022; mkdir results results/open; cd results
		for out in new open; do sanshift fuzz BUNDLE -i ../seeds -o $out -E 300 -- @@ || [ $? = 3 ]; done
		sanshift triage new -o bugs; sanshift corpus merge new ../seeds -o merged; sanshift cover new`, "BUNDLE", bundle))
	const readable = `find results -type d ! -perm -o+x -prune -o -type f -perm -o+r -print`
	if got := strings.Fields(shell(t, dir, readable+" | sort").stdout); !slices.Equal(got, []string{"results/open/sanshift-command.json", "results/open/status.json"}) {
		t.Errorf("others can read %q", got)
	}
}
