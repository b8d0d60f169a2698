package tools

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/sanshift/sanshift/profiler"
	"github.com/sanshift/sanshift/report"
	"github.com/sanshift/sanshift/test/aflclient"
	"github.com/sanshift/sanshift/test/kit"
)

func startDaemon(t *testing.T, dir string, args ...string) (kit.Endpoint, *exec.Cmd) {
	return kit.StartServer(t, dir, append([]string{"daemon"}, args...)...)
}

func TestEachOfSixteenClientsGetsItsOwnAnswer(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	e, daemon := startDaemon(t, dir, kit.Workload(t), "--timeout-ms=3000", "--rss-limit-mb=40", "--", "@@")
	socket := filepath.Join(dir, "sanshift.sock")
	if info, err := os.Stat(socket); err != nil || info.Mode().Perm() != 0o600 {
		t.Fatal(info, err)
	}
	var clients sync.WaitGroup
	for client := range 16 {
		clients.Go(func() {
			requests := [][2]string{
				{fmt.Sprint("exit ", client), fmt.Sprintf("200 ok %d -", client)},
				{fmt.Sprint("index ", 10+client), fmt.Sprintf("200 crash 0 %d bytes after", client)},
				{"hang 0", "200 timeout 0 -"},
				{"touch 60", "200 out-of-memory 0 -"},
				{strings.Repeat("x", 1<<20+1), "413  0 -"},
				{strings.Repeat("x", 1<<20), "200 ok 0 -"},
			}
			if client%8 != 0 { // each hang holds up all the others
				requests[2] = requests[0]
			}
			for i := range requests {
				request := requests[(i+client)%len(requests)]
				code, text := e.Call("POST", "/v1/run", request[0])
				answer := struct {
					Outcome  string
					ExitCode int `json:"exit_code"`
					Report   report.Report
				}{Report: report.Report{Text: "-"}}
				err := json.Unmarshal([]byte(text), &answer)
				got := fmt.Sprint(code, " ", answer.Outcome, " ", answer.ExitCode, " ", regexp.MustCompile(`^-$|\d+ bytes after`).FindString(answer.Report.Text))
				if got != request[1] || err != nil {
					t.Errorf("%.20q: got %q, want %q", request[0], got, request[1])
				}
			}
		})
	}
	clients.Wait()
	if _, text := e.Call("GET", "/metrics", ""); !strings.Contains(text, "\nsanshift_executions_total 80\n") || !strings.Contains(text, "\nsanshift_crashes_total 16\n") {
		t.Error(text)
	}

	processes := aflclient.Tree(daemon.Process.Pid)
	clients.Go(func() { e.Call("POST", "/v1/run", "hang 1") })
	kit.Check(t, daemon.Process.Signal(syscall.SIGTERM))
	kit.Check(t, daemon.Wait())
	clients.Wait()
	kit.WantAllGone(t, processes)
	if _, err := os.Stat(socket); err == nil {
		t.Error("the socket is left behind")
	}
}

func TestTheStoreCanBePinnedAndReleased(t *testing.T) {
	t.Parallel()
	e, _ := startDaemon(t, t.TempDir(), kit.Workload(t), "--listen", "127.0.0.1:0", "--max-input-bytes", "10")
	// Of all stores, only token-lite misses this.
	misses := func() bool { _, text := e.Call("POST", "/v1/run", "index 10"); return strings.Contains(text, `"ok"`) }
	if code, _ := e.Call("PUT", "/v1/store", `{"store": "token-lite"}`); code != 200 || e.Status().Store != profiler.TokenLite || !misses() {
		t.Errorf("got %d, %+v", code, e.Status())
	}
	if code, _ := e.Call("DELETE", "/v1/store", ""); code != 200 || e.Status().Store != profiler.MinShadow || misses() {
		t.Errorf("got %d, %+v", code, e.Status())
	}
	if code, text := e.Call("PUT", "/v1/store", `{"store": "tree"}`); code != 400 || !strings.Contains(text, "rbtree") {
		t.Error(code, text)
	}
	if code, _ := e.Call("POST", "/v1/run", "eleven byte"); code != 413 {
		t.Error(code)
	}
}

func TestTheDaemonRefusesStrangers(t *testing.T) {
	t.Parallel()
	e, _ := startDaemon(t, t.TempDir(), kit.Workload(t), "--listen", "127.0.0.1:0", "--token", "secret")
	const bearer = "Bearer secret"
	for _, c := range []struct {
		code    int
		headers []string
	}{
		{401, nil},
		{401, []string{"Authorization", "Bearer secre"}},
		{403, []string{"Authorization", bearer, "Host", "elsewhere.example"}},
		{403, []string{"Authorization", bearer, "Origin", "http://elsewhere.example"}},
		{403, []string{"Authorization", bearer, "Origin", "null"}},
		{200, []string{"Authorization", bearer, "Origin", e.URL}},
		{200, []string{"Authorization", "Basic OnNlY3JldA==", "Host", "localhost"}},
	} {
		if code, text := e.Call("POST", "/v1/run", "exit 0", c.headers...); code != c.code {
			t.Errorf("%q: got %d %s", c.headers, code, text)
		}
	}
	if _, text := e.Call("GET", "/v1/status", "", "Authorization", bearer); !strings.Contains(text, `"executions":2,`) {
		t.Error(text)
	}
}

func TestABundleServesReadOnlyViewsUnderTheFuzzer(t *testing.T) {
	t.Parallel()
	f := kit.UnderFuzzer(t, aflclient.Options{Argv: []string{kit.Workload(t), "@@"}, Env: []string{"SANSHIFT_LISTEN=./views", "SANSHIFT_SAMPLE_EVERY=10"}})
	for range 20 {
		f.WantExit("work 100", 0)
	}
	e := kit.Reach(t, filepath.Join(f.Dir, "views"))
	code, _ := e.Call("POST", "/v1/run", "exit 0")
	if _, page := e.Call("GET", "/", ""); e.Status().Executions != 20 || e.Status().Accesses < 100 || code != 404 || !strings.Contains(page, "page.js") {
		t.Errorf("got %d, %+v", code, e.Status())
	}
	for range 3 {
		f.WantCrash("index 10")
	}
	kit.Eventually(t, "the crashes were shown, between samples", func() bool {
		_, text := e.Call("GET", "/v1/history", "")
		return e.Status().Crashes == 3 && strings.Contains(text, `"name":"heap-buffer-overflow","function":"main"`)
	})
	kit.Check(t, f.Cmd.Process.Kill())
	kit.Eventually(t, "the socket was removed", func() bool { _, err := os.Stat(filepath.Join(f.Dir, "views")); return err != nil })
}

func TestTheDaemonAnswersOrdinaryClients(t *testing.T) {
	t.Parallel()
	e, _ := startDaemon(t, t.TempDir(), kit.Workload(t), "--listen", "127.0.0.1:0")
	for path, want := range map[string]int{"/v2/run": 404, "/v1/run": 405} {
		if code, text := e.Call("GET", path, ""); code != want || !strings.HasPrefix(text, `{"error":`) {
			t.Error(path, code, text)
		}
	}
	// This client sends all, closes its half, and only then reads.
	for body, want := range map[string]int{"sleep 100": 200, strings.Repeat("x", 40<<20): 413} {
		connection, err := net.Dial("tcp", strings.TrimPrefix(e.URL, "http://"))
		kit.Check(t, err)
		_, err = fmt.Fprintf(connection, "POST /v1/run HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n%s", e.Token, len(body), body)
		kit.Check(t, errors.Join(err, connection.(*net.TCPConn).CloseWrite()))
		response, err := http.ReadResponse(bufio.NewReader(connection), nil)
		kit.Check(t, err)
		if response.StatusCode != want {
			t.Errorf("%.10q: got %s", body, response.Status)
		}
		kit.Check(t, errors.Join(response.Body.Close(), connection.Close()))
	}
}
