package campaign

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

	"github.com/sanshift/sanshift/test/kit"
)

func TestAWorkerThatIsMovedWindsDownAndIsNotDone(t *testing.T) {
	t.Parallel()
	for _, signals := range []int{1, 3} {
		s := inFolder(t)
		s.Env = []string{"SANSHIFT_STATUS_SERVICE_HOST=10.96.0.12", "SANSHIFT_STATUS_PORT=tcp://10.96.0.12:8080"}
		worker := s.Start("out", hardSecrets(t, "-DOLD"), []string{"junk"})
		kit.Eventually(t, "it fuzzed", func() bool { return s.Status().Executions > 0 })
		for range signals - 1 {
			kit.Check(t, worker.Process.Signal(syscall.SIGTERM))
			time.Sleep(time.Millisecond)
		}
		if code := s.Stop(worker); code != 143 || s.Status().Workers[0].State != "ended" {
			t.Errorf("after %d signals it ended with %d: %+v", signals, code, s.Status())
		}
	}
}

func TestTheFuzzerStaysOnTheCoresThatItWasGiven(t *testing.T) {
	t.Parallel()
	coresOf := func(pid string) string {
		return regexp.MustCompile(`Cpus_allowed_list:\s*(\S+)`).FindStringSubmatch(kit.Read(t, "/proc", pid, "status"))[1]
	}
	all := coresOf("self")
	last := regexp.MustCompile(`\d+$`).FindString(all)
	for start, want := range map[string]string{"env -u AFL_NO_AFFINITY taskset -c " + last: last, "env AFL_NO_AFFINITY=1": all} {
		dir := t.TempDir()
		kit.Write(t, dir, "seeds/junk", "junk")
		cmd := kit.Command{Dir: dir, Argv: slices.Concat([]string{spyOnAFL(t, dir)}, strings.Fields(start), kit.FuzzLine(kit.Counts(t)))}.Prepare(t.Context())
		kit.Check(t, cmd.Start())
		kit.Eventually(t, "it fuzzed", func() bool { return len(kit.FilesNamed(t, dir, "out/main/fuzzer_stats")) > 0 })
		if got := coresOf(strings.TrimSpace(kit.Read(t, dir, "afl.pid"))); got != want {
			t.Errorf("%s: it runs on %s, and not on %s", start, got, want)
		}
		kit.Check(t, errors.Join(cmd.Process.Signal(os.Interrupt), cmd.Wait()))
	}
}

func TestAWorkerWhoseTokenExpiresFails(t *testing.T) {
	t.Parallel()
	s := inS3(t)
	var hasExpired atomic.Bool
	endpoint, err := url.Parse(strings.TrimPrefix(s.Env[2], "AWS_ENDPOINT_URL="))
	kit.Check(t, err)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if hasExpired.Load() {
			http.Error(w, "<Error><Code>ExpiredToken</Code><Message>The token has expired.</Message></Error>", http.StatusBadRequest)
		} else {
			httputil.NewSingleHostReverseProxy(endpoint).ServeHTTP(w, r)
		}
	}))
	t.Cleanup(front.Close)
	s.Env[2] = "AWS_ENDPOINT_URL=" + front.URL
	worker := s.Start("out", hardSecrets(t, "-DOLD"), []string{"junk"})
	kit.Eventually(t, "it fuzzed", func() bool { return s.Status().Executions > 0 })
	hasExpired.Store(true)
	s.AwaitSaying("out", "run the same command again")
	_ = worker.Wait()
	if worker.ProcessState.ExitCode() != 1 {
		t.Error(worker.ProcessState)
	}
	kit.WantPhrases(t, kit.Read(t, s.Dir, "out.err"), "ExpiredToken", "renew AWS_SESSION_TOKEN")
	kit.WantRefusal(t, kit.Run(t, s.Dir, s.Line("fuzz", hardSecrets(t, "-DOLD"), "-o", "out", "--sync", s.URL, "--", "@@")...), "ExpiredToken")
}

func TestADictionarySavedOnWindowsGivesItsWords(t *testing.T) {
	t.Parallel()
	const words = "\ufeff\"zebras\"\r\n"
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewEncoder().String(words)
	kit.Check(t, err)
	for _, text := range []string{words, wide} {
		dir := t.TempDir()
		kit.Write(t, dir, "seeds/junk", "some junk")
		kit.Write(t, dir, "words", text)
		kit.WantWords(t, kit.Run(t, dir, kit.UntilCrash(kit.Hashed(t), "-x", "words@1")...), 3)
		kit.Write(t, dir, "words", strings.Replace(words, "\ufeff", "\ufeff# a comment\r\n", 1))
		kit.Succeed(t, dir, "ONLY=none", "sanshift", "fuzz", kit.DropIn(t), "-i", "seeds", "-o", "other", "--", "-runs=10", "-dict=words")
		kit.WantPhrases(t, kit.Read(t, dir, "other/main.log"), "Dictionary: 1 entries")
	}
}
