package test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/minio/minio-go/v7"

	"github.com/sanshift/sanshift/test/s3server"
)

// key comes before each word of secrets.c.
const key = "open-se"

func secrets(t *testing.T) string { return bundleOf(t, "secrets", "sanshift-cc -O1 -g secrets.c") }

// hardSecrets has no bug that a fuzzer finds by itself.
func hardSecrets(t *testing.T, flag string) string {
	return makeOnce(t, "secrets"+flag, `sanshift-cc -O1 -g -DHARD `+flag+` secrets.c -o "$OUT.plain"; sanshift build -q --stores minshadow "$OUT.plain" -o "$OUT"`)
}

// sharing is a shared campaign, and the folder in which its workers run.
type sharing struct {
	t        *testing.T
	dir, url string
	env      []string
	// put writes an object as a stranger would, and cut makes the bucket unreachable until it is mended.
	put func(key, content string)
	cut func() (mend func())
}

func inFolder(t *testing.T) sharing {
	dir := t.TempDir()
	s := sharing{t: t, dir: dir, url: filepath.Join(dir, "shared")}
	s.put = func(key, content string) { write(t, s.url, key, content) }
	s.cut = func() func() {
		check(t, os.Rename(s.url, s.url+".away"))
		return func() { check(t, os.Rename(s.url+".away", s.url)) }
	}
	return s
}

func inS3(t *testing.T) sharing {
	server, err := s3server.New("..", t.TempDir())
	check(t, err)
	t.Cleanup(server.Stop)
	s := sharing{t: t, dir: t.TempDir(), url: "s3://" + s3server.Bucket + "/a team/prog", env: server.Variables()}
	s.put = func(key, content string) {
		_, err := server.Client.PutObject(t.Context(), s3server.Bucket, "a team/prog/"+key, strings.NewReader(content), int64(len(content)), minio.PutObjectOptions{})
		check(t, err)
	}
	s.cut = func() func() {
		server.Stop()
		return func() { check(t, server.Start()) }
	}
	return s
}

func (s sharing) line(args ...string) []string {
	return slices.Concat(s.env, []string{"sanshift"}, args)
}

// start runs a worker whose folder has its name, and whose messages go to NAME.err. It has seeds if any are given.
func (s sharing) start(name, bundle string, seeds []string, more ...string) *exec.Cmd {
	line := s.line("fuzz", bundle, "-o", name, "--sync", s.url, "--sync-every", "1s", "--worker", name, "--time", "240")
	for i, seed := range seeds {
		write(s.t, s.dir, fmt.Sprintf("%s.seeds/%d", name, i), seed)
		line = append(line, "-i", name+".seeds")
	}
	stderr, err := os.Create(filepath.Join(s.dir, name+".err"))
	check(s.t, err)
	defer stderr.Close()
	cmd := command{dir: s.dir, argv: slices.Concat(line, more, []string{"--", "@@"})}.prepare(s.t.Context())
	cmd.Stderr, cmd.Cancel = stderr, func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	check(s.t, cmd.Start())
	s.t.Cleanup(func() {
		if _ = cmd.Wait(); s.t.Failed() { // it was signalled
			s.t.Logf("%s: %s", name, read(s.t, stderr.Name()))
		}
	})
	return cmd
}

func (s sharing) stop(worker *exec.Cmd) int {
	check(s.t, worker.Process.Signal(syscall.SIGTERM))
	_ = worker.Wait() // the status tells
	return worker.ProcessState.ExitCode()
}

func (s sharing) awaitSaying(name, phrase string) {
	s.t.Helper()
	eventually(s.t, name+" said "+phrase, func() bool { return strings.Contains(read(s.t, s.dir, name+".err"), phrase) })
}

func (s sharing) awaitHidden(folder string) {
	const input = key + "hidden"
	s.t.Helper()
	eventually(s.t, input+" reached "+folder, func() bool {
		paths, _ := filepath.Glob(filepath.Join(s.dir, folder, "[^.]*"))
		return slices.ContainsFunc(paths, func(path string) bool { content, _ := os.ReadFile(path); return string(content) == input })
	})
}

type campaignStatus struct {
	Running    int
	Executions int
	Builds     []struct{ Edges, Running int }
	Workers    []struct {
		Worker, State, Build string
		Executions           int
	}
	Bugs, Stalls, Fixed []listedBug
}

func (s sharing) status() (status campaignStatus) {
	if o := run(s.t, s.dir, s.line("status", s.url, "--json")...); o.status == 0 {
		check(s.t, json.Unmarshal([]byte(o.stdout), &status))
	}
	return status
}

func topsOf(bugs []listedBug) string {
	var names []string
	for _, b := range bugs {
		names = append(names, b.Frames[0].Function)
	}
	slices.Sort(names)
	return strings.Join(names, " ")
}

func (s sharing) awaitBugs(functions string) {
	s.t.Helper()
	eventually(s.t, "the bugs were "+functions, func() bool { return topsOf(s.status().Bugs) == functions })
}

func TestWorkersShareInputsAndBugsThroughKillsAndOutages(t *testing.T) {
	t.Parallel()
	for name, open := range map[string]func(*testing.T) sharing{"folder": inFolder, "s3": inS3} {
		t.Run(name, func(t *testing.T) {
			s := open(t)
			first := s.start("first", secrets(t), []string{"junk", key + "hidden", key + "amber", "!!"})
			second := s.start("second", secrets(t), []string{"junk", "!?"})
			s.awaitHidden("second/seeds/queue")
			s.awaitBugs("amber easy")
			s.awaitSaying("second", "another worker has found")

			const damaged = "inputs/batches/22221231/235/959-00000000000000000000000000000000"
			s.put(damaged, "half of it")
			s.awaitSaying("second", damaged+`" in `)

			// What is found while the bucket is away is published later, and what was published outlives its worker.
			mend := s.cut()
			s.awaitSaying("second", "fuzzing goes on")
			check(t, first.Process.Kill())
			write(t, s.dir, "second/main/crashes/id:999999", key+"birch")
			s.awaitSaying("second", "in birch")
			mend()
			s.awaitBugs("amber birch easy")
			s.awaitSaying("second", "can be reached again")
			if code := s.stop(second); code != 3 || topsOf(listedBugs(t, s.dir, "second/bugs")) != "amber birch easy" {
				t.Errorf("it ended with %d, and %+v", code, listedBugs(t, s.dir, "second/bugs"))
			}

			// A newcomer needs no seeds, and its fuzzer queues what no worker of today has found.
			third := s.start("third", secrets(t), nil)
			s.awaitHidden("third/main/queue")
			s.awaitSaying("third", "in birch")
			s.stop(third)
			if got := s.status(); len(got.Workers) != 3 || got.Workers[1].State != "ended" || len(got.Builds) != 1 || got.Builds[0].Edges < 5 || got.Executions < got.Workers[1].Executions || got.Workers[1].Executions == 0 {
				t.Errorf("got %+v", got)
			}
			succeed(t, s.dir, s.line("triage", secrets(t), s.url, "-o", "bugs", "--", "@@")...)
			if bugs := listedBugs(t, s.dir, "bugs"); topsOf(bugs) != "amber birch easy" {
				t.Errorf("got %+v", bugs)
			}
			succeed(t, s.dir, s.line("cover", secrets(t), "-i", s.url, "-o", "cover", "--", "@@")...)
			if lcov := read(t, s.dir, "cover/lcov.info"); !strings.Contains(lcov, ",hidden\n") || strings.Contains(lcov, "FNDA:0,hidden\n") {
				t.Error(lcov)
			}
		})
	}
}

func TestANewerBuildFixesABugThatAnOlderStillHas(t *testing.T) {
	t.Parallel()
	s, old, fixed := inFolder(t), hardSecrets(t, "-DOLD"), hardSecrets(t, "-DFIXED")
	s.start("old", old, []string{"junk", key + "hidden", key + "amber", key + "birch"})
	s.awaitBugs("amber birch")
	s.start("new", fixed, []string{"junk"})
	s.awaitHidden("new/seeds/queue")
	s.awaitBugs("birch")
	eventually(t, "both builds had their edges", func() bool { b := s.status().Builds; return len(b) == 2 && b[0].Edges > 0 && b[1].Edges > 0 })
	got := s.status()
	if topsOf(got.Fixed) != "amber" || got.Fixed[0].Since != got.Workers[0].Build || got.Workers[0].Build == got.Workers[1].Build || got.Builds[0].Running != 1 {
		t.Errorf("got %+v", got)
	}
}

func TestLibFuzzerWorkersShareToo(t *testing.T) {
	t.Parallel()
	s := inFolder(t)
	harness := makeOnce(t, "secrets-harness", `SANSHIFT_ENGINE=libfuzzer sanshift-cc -O1 -g -DHARNESS -DHARD -fsanitize=fuzzer,address secrets.c -o "$OUT"`)
	s.start("second", harness, []string{"junk"})
	eventually(t, "it ran", func() bool { return s.status().Executions > 0 })
	s.start("first", harness, []string{key + "hidden", key + "amber"})
	s.awaitHidden("second/libfuzzer/queue")
	s.awaitSaying("second", "in amber")
	eventually(t, "libFuzzer read it", func() bool { return strings.Contains(read(t, s.dir, "second/main.log"), "RELOAD") })
	// libFuzzer itself says no more until its count has doubled.
	counts := map[int]bool{}
	eventually(t, "the count kept moving", func() bool { counts[s.status().Workers[1].Executions] = true; return len(counts) > 3 })
}

func TestSharingNamesTheCure(t *testing.T) {
	t.Parallel()
	s := inS3(t)
	write(t, s.dir, "seeds/junk", "junk")
	fuzz := func(env []string, flags ...string) outcome {
		return run(t, s.dir, slices.Concat(s.env, env, fuzzLine(hardSecrets(t, "-DOLD"), flags...))...)
	}
	wantRefusal(t, fuzz(nil, "--sync", "s3://missing/prog"), "s3://missing/prog", "make the bucket")
	wantRefusal(t, fuzz([]string{"AWS_SECRET_ACCESS_KEY=wrong"}, "--sync", s.url), "refused", "AWS_SECRET_ACCESS_KEY")
	nobody := []string{"AWS_ACCESS_KEY_ID=", "AWS_SECRET_ACCESS_KEY=", "HOME=" + s.dir}
	wantRefusal(t, fuzz(nobody, "--sync", s.url), "no credentials", "AWS_PROFILE")
	wantRefusal(t, fuzz(nil, "--sync", "s3://me:secret@fuzzing"), "every process could read")
	wantRefusal(t, fuzz(nil, "--sync", "gs://fuzzing"), "s3://BUCKET/PREFIX")
	wantRefusal(t, fuzz(nil, "--sync", "out/shared"), "a shared folder of its own")
	wantRefusal(t, fuzz(nil, "--sync", ""), "nothing to sync with")
	wantRefusal(t, fuzz(nil, "--sync", s.url, "--sync-every", "1ms"), "under a second")
	wantRefusal(t, run(t, s.dir, s.line("status", s.url)...), "there is no campaign in")
	wantRefusal(t, run(t, s.dir, s.line("status", "seeds")...), "there is no campaign in")
	wantRefusal(t, run(t, s.dir, s.line("fuzz", hardSecrets(t, "-DOLD"), "-o", "out", "--sync", s.url)...), "no inputs yet", "-i")

	// The usual file serves as well as the variables.
	write(t, s.dir, ".aws/credentials", "[default]\naws_access_key_id = tester\naws_secret_access_key = not-a-secret\n")
	succeed(t, s.dir, slices.Concat(s.env, nobody, []string{"sanshift", "status", s.url})...)

	s.put("sanshift-campaign.json", `{"version": 2}`)
	wantRefusal(t, fuzz(nil, "--sync", s.url), "format version 2", "update sanshift")
	s.cut()
	if o := fuzz(nil, "--sync", s.url, "-E", "500"); o.status != 0 || !strings.Contains(o.stderr, "fuzzing goes on") || !strings.Contains(o.stderr, "run the same command again") {
		t.Error(o)
	}
}

func TestTheStatusPageShowsNamesAsText(t *testing.T) {
	t.Parallel()
	s := inFolder(t)
	write(t, s.dir, "<i>.c", `#include <stdio.h>
		char g[1]; void f(int i) __asm__("<script>f"); __attribute__((noinline)) void f(int i) { g[i] = 0; }
		int main(int c, char **v) { f(getc(fopen(v[1], "r")) == '!'); }`)
	shell(t, s.dir, "sanshift-cc -g *.c -o '<b>p'; sanshift build -q --stores minshadow '<b>p' -o p.fuzz")
	const name = "<img src=x onerror=alert(1)>\"\x1b[2J"
	s.start("one", "p.fuzz", []string{"0", "!"}, "--worker", name)
	eventually(t, "it was heard of", func() bool { got := s.status(); return len(got.Bugs) == 1 && got.Executions > 0 })
	for _, address := range []string{s.url, "one"} {
		eventually(t, "the text had it all", func() bool {
			text := succeed(t, s.dir, "sanshift", "status", address).stdout
			return strings.Contains(text, `alert(1)>\"\x1b[2J  running`) && strings.Contains(text, "global-buffer-overflow in <script>f") && strings.Contains(text, "WRITE of size 1")
		})
	}

	e, _ := startServer(t, s.dir, "status", s.url, "--listen", "127.0.0.1:0")
	_, metrics := e.call("GET", "/metrics", "")
	for _, want := range []string{`sanshift_campaign_bugs{state="new"} 1`, `sanshift_campaign_workers{state="running"} 1`, `sanshift_campaign_edges{build="`, `worker="<img src=x onerror=alert(1)>\"`} {
		if !strings.Contains(metrics, want) {
			t.Errorf("want %s in %s", want, metrics)
		}
	}
	b := openBrowser(t)
	b.onEachScreen(e.page(), "status", func() {
		b.awaitText("<b>p", "1 of 1 workers are running", "<img src=x onerror=alert(1)>", "global-buffer-overflow in <script>f", "<i>.c:2", "Edges in build ")
		b.await("document.scripts.length === 2 && !$('img, b, i') && [...document.querySelectorAll('canvas')].filter(c => c.clientWidth > innerWidth / 2).length === 3")
		b.await("/^[1-9]/.test($('#speed-value').innerText) && $('#bug-count').innerText === '1'")
	})
	b.value("window.before = $('#executions').innerText")
	b.await("$('#executions').innerText !== before")
	mend := s.cut()
	b.awaitText("cannot be read", "<script>f")
	mend()
	b.awaitText("1 of 1 workers are running")
}
