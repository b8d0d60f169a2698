package test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
)

func TestAWorkerThatIsMovedWindsDownAndIsNotDone(t *testing.T) {
	t.Parallel()
	for _, signals := range []int{1, 3} {
		s := inFolder(t)
		s.env = []string{"SANSHIFT_STATUS_SERVICE_HOST=10.96.0.12", "SANSHIFT_STATUS_PORT=tcp://10.96.0.12:8080"}
		worker := s.start("out", hardSecrets(t, "-DOLD"), []string{"junk"})
		eventually(t, "it fuzzed", func() bool { return s.status().Executions > 0 })
		for range signals - 1 {
			check(t, worker.Process.Signal(syscall.SIGTERM))
			time.Sleep(time.Millisecond)
		}
		if code := s.stop(worker); code != 143 || s.status().Workers[0].State != "ended" {
			t.Errorf("after %d signals it ended with %d: %+v", signals, code, s.status())
		}
	}
}

func TestTheFuzzerStaysOnTheCoresThatItWasGiven(t *testing.T) {
	t.Parallel()
	coresOf := func(pid string) string {
		return regexp.MustCompile(`Cpus_allowed_list:\s*(\S+)`).FindStringSubmatch(read(t, "/proc", pid, "status"))[1]
	}
	all := coresOf("self")
	last := regexp.MustCompile(`\d+$`).FindString(all)
	for start, want := range map[string]string{"env -u AFL_NO_AFFINITY taskset -c " + last: last, "env AFL_NO_AFFINITY=1": all} {
		dir := t.TempDir()
		write(t, dir, "seeds/junk", "junk")
		cmd := command{dir: dir, argv: slices.Concat([]string{spyOnAFL(t, dir)}, strings.Fields(start), fuzzLine(counts(t)))}.prepare(t.Context())
		check(t, cmd.Start())
		eventually(t, "it fuzzed", func() bool { return len(filesNamed(t, dir, "out/main/fuzzer_stats")) > 0 })
		if got := coresOf(strings.TrimSpace(read(t, dir, "afl.pid"))); got != want {
			t.Errorf("%s: it runs on %s, and not on %s", start, got, want)
		}
		check(t, errors.Join(cmd.Process.Signal(os.Interrupt), cmd.Wait()))
	}
}

func TestAWorkerWhoseTokenExpiresFails(t *testing.T) {
	t.Parallel()
	s := inS3(t)
	var hasExpired atomic.Bool
	endpoint, err := url.Parse(strings.TrimPrefix(s.env[2], "AWS_ENDPOINT_URL="))
	check(t, err)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if hasExpired.Load() {
			http.Error(w, "<Error><Code>ExpiredToken</Code><Message>The token has expired.</Message></Error>", http.StatusBadRequest)
		} else {
			httputil.NewSingleHostReverseProxy(endpoint).ServeHTTP(w, r)
		}
	}))
	t.Cleanup(front.Close)
	s.env[2] = "AWS_ENDPOINT_URL=" + front.URL
	worker := s.start("out", hardSecrets(t, "-DOLD"), []string{"junk"})
	eventually(t, "it fuzzed", func() bool { return s.status().Executions > 0 })
	hasExpired.Store(true)
	s.awaitSaying("out", "run the same command again")
	if _ = worker.Wait(); worker.ProcessState.ExitCode() != 1 {
		t.Error(worker.ProcessState)
	}
	wantPhrases(t, read(t, s.dir, "out.err"), "ExpiredToken", "renew AWS_SESSION_TOKEN")
	wantRefusal(t, run(t, s.dir, s.line("fuzz", hardSecrets(t, "-DOLD"), "-o", "out", "--sync", s.url, "--", "@@")...), "ExpiredToken")
}

func TestADictionarySavedOnWindowsGivesItsWords(t *testing.T) {
	t.Parallel()
	const words = "\ufeff\"zebras\"\r\n"
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewEncoder().String(words)
	check(t, err)
	for _, text := range []string{words, wide} {
		dir := t.TempDir()
		write(t, dir, "seeds/junk", "some junk")
		write(t, dir, "words", text)
		wantWords(t, run(t, dir, untilCrash(hashed(t), "-x", "words@1")...), 3)
		write(t, dir, "words", strings.Replace(words, "\ufeff", "\ufeff# a comment\r\n", 1))
		succeed(t, dir, "ONLY=none", "sanshift", "fuzz", dropIn(t), "-i", "seeds", "-o", "other", "--", "-runs=10", "-dict=words")
		wantPhrases(t, read(t, dir, "other/main.log"), "Dictionary: 1 entries")
	}
}
