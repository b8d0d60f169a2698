package test

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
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
)

// endpoint is a daemon, or a bundle's views.
type endpoint struct {
	t          *testing.T
	url, token string
	client     *http.Client
}

func reach(t *testing.T, address string) endpoint {
	if strings.HasPrefix(address, "http://") {
		url, token, _ := strings.Cut(address, "?token=")
		return endpoint{t, strings.TrimSuffix(url, "/"), token, &http.Client{}}
	}
	dial := func(context.Context, string, string) (net.Conn, error) { return net.Dial("unix", address) }
	return endpoint{t, "http://sanshift", "", &http.Client{Transport: &http.Transport{DialContext: dial}}}
}

// call makes a request. Headers are names and values in turn.
func (e endpoint) call(method, path, body string, headers ...string) (int, string) {
	request, err := http.NewRequest(method, e.url+path, strings.NewReader(body))
	if e.token != "" {
		headers = append([]string{"Authorization", "Bearer " + e.token}, headers...)
	}
	for i := 0; err == nil && i < len(headers); i += 2 {
		if request.Header.Set(headers[i], headers[i+1]); headers[i] == "Host" {
			request.Host = headers[i+1]
		}
	}
	var response *http.Response
	if err == nil {
		response, err = e.client.Do(request)
	}
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body) // a short body fails the caller's check
	return response.StatusCode, string(text)
}

// page is the address that the server has printed.
func (e endpoint) page() string { return e.url + "/?token=" + e.token }

func (e endpoint) status() (stats profiler.Stats) {
	_, text := e.call("GET", "/v1/status", "")
	check(e.t, json.Unmarshal([]byte(text), &stats))
	return stats
}

func startDaemon(t *testing.T, dir string, args ...string) (endpoint, *exec.Cmd) {
	return startServer(t, dir, append([]string{"daemon"}, args...)...)
}

// startServer runs a command of sanshift that prints its address.
func startServer(t *testing.T, dir string, args ...string) (endpoint, *exec.Cmd) {
	cmd := command{dir: dir, argv: append([]string{"sanshift"}, args...)}.prepare(t.Context())
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	stderr, err := cmd.StderrPipe()
	check(t, err)
	check(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // it was signalled
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		if _, address, found := strings.Cut(lines.Text(), "listening on "); found {
			go func() { _, _ = io.Copy(io.Discard, stderr) }()
			if strings.HasPrefix(address, "./") {
				address = filepath.Join(dir, address)
			}
			return reach(t, address), cmd
		}
	}
	t.Fatal("the server did not start")
	return endpoint{}, nil
}

func TestEachOfSixteenClientsGetsItsOwnAnswer(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	e, daemon := startDaemon(t, dir, workload(t), "--timeout-ms=3000", "--rss-limit-mb=40", "--", "@@")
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
				code, text := e.call("POST", "/v1/run", request[0])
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
	if _, text := e.call("GET", "/metrics", ""); !strings.Contains(text, "\nsanshift_executions_total 80\n") || !strings.Contains(text, "\nsanshift_crashes_total 16\n") {
		t.Error(text)
	}

	processes := aflclient.Tree(daemon.Process.Pid)
	clients.Go(func() { e.call("POST", "/v1/run", "hang 1") })
	check(t, daemon.Process.Signal(syscall.SIGTERM))
	check(t, daemon.Wait())
	clients.Wait()
	wantAllGone(t, processes)
	if _, err := os.Stat(socket); err == nil {
		t.Error("the socket is left behind")
	}
}

func TestTheStoreCanBePinnedAndReleased(t *testing.T) {
	t.Parallel()
	e, _ := startDaemon(t, t.TempDir(), workload(t), "--listen", "127.0.0.1:0", "--max-input-bytes", "10")
	// Of all stores, only token-lite misses this.
	misses := func() bool { _, text := e.call("POST", "/v1/run", "index 10"); return strings.Contains(text, `"ok"`) }
	if code, _ := e.call("PUT", "/v1/store", `{"store": "token-lite"}`); code != 200 || e.status().Store != profiler.TokenLite || !misses() {
		t.Errorf("got %d, %+v", code, e.status())
	}
	if code, _ := e.call("DELETE", "/v1/store", ""); code != 200 || e.status().Store != profiler.MinShadow || misses() {
		t.Errorf("got %d, %+v", code, e.status())
	}
	if code, text := e.call("PUT", "/v1/store", `{"store": "tree"}`); code != 400 || !strings.Contains(text, "rbtree") {
		t.Error(code, text)
	}
	if code, _ := e.call("POST", "/v1/run", "eleven byte"); code != 413 {
		t.Error(code)
	}
}

func TestTheDaemonRefusesStrangers(t *testing.T) {
	t.Parallel()
	e, _ := startDaemon(t, t.TempDir(), workload(t), "--listen", "127.0.0.1:0", "--token", "secret")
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
		{200, []string{"Authorization", bearer, "Origin", e.url}},
		{200, []string{"Authorization", "Basic OnNlY3JldA==", "Host", "localhost"}},
	} {
		if code, text := e.call("POST", "/v1/run", "exit 0", c.headers...); code != c.code {
			t.Errorf("%q: got %d %s", c.headers, code, text)
		}
	}
	if _, text := e.call("GET", "/v1/status", "", "Authorization", bearer); !strings.Contains(text, `"executions":2,`) {
		t.Error(text)
	}
}

func TestABundleServesReadOnlyViewsUnderTheFuzzer(t *testing.T) {
	t.Parallel()
	f := underFuzzer(t, aflclient.Options{Argv: []string{workload(t), "@@"}, Env: []string{"SANSHIFT_LISTEN=./views", "SANSHIFT_SAMPLE_EVERY=10"}})
	for range 20 {
		f.wantExit("work 100", 0)
	}
	e := reach(t, filepath.Join(f.dir, "views"))
	code, _ := e.call("POST", "/v1/run", "exit 0")
	if _, page := e.call("GET", "/", ""); e.status().Executions != 20 || e.status().Accesses < 100 || code != 404 || !strings.Contains(page, "page.js") {
		t.Errorf("got %d, %+v", code, e.status())
	}
	for range 3 {
		f.wantCrash("index 10")
	}
	eventually(t, "the crashes were shown, between samples", func() bool {
		_, text := e.call("GET", "/v1/history", "")
		return e.status().Crashes == 3 && strings.Contains(text, `"name":"heap-buffer-overflow","function":"main"`)
	})
	check(t, f.Cmd.Process.Kill())
	eventually(t, "the socket was removed", func() bool { _, err := os.Stat(filepath.Join(f.dir, "views")); return err != nil })
}

func TestTheDaemonAnswersOrdinaryClients(t *testing.T) {
	t.Parallel()
	e, _ := startDaemon(t, t.TempDir(), workload(t), "--listen", "127.0.0.1:0")
	for path, want := range map[string]int{"/v2/run": 404, "/v1/run": 405} {
		if code, text := e.call("GET", path, ""); code != want || !strings.HasPrefix(text, `{"error":`) {
			t.Error(path, code, text)
		}
	}
	// This client sends all, closes its half, and only then reads.
	for body, want := range map[string]int{"sleep 100": 200, strings.Repeat("x", 40<<20): 413} {
		connection, err := net.Dial("tcp", strings.TrimPrefix(e.url, "http://"))
		check(t, err)
		_, err = fmt.Fprintf(connection, "POST /v1/run HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n%s", e.token, len(body), body)
		check(t, errors.Join(err, connection.(*net.TCPConn).CloseWrite()))
		response, err := http.ReadResponse(bufio.NewReader(connection), nil)
		if check(t, err); response.StatusCode != want {
			t.Errorf("%.10q: got %s", body, response.Status)
		}
		check(t, errors.Join(response.Body.Close(), connection.Close()))
	}
}
