package kit

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/sanshift/sanshift/profiler"
)

// Endpoint is a daemon, or a bundle's views.
type Endpoint struct {
	t          *testing.T
	URL, Token string
	client     *http.Client
}

func Reach(t *testing.T, address string) Endpoint {
	if strings.HasPrefix(address, "http://") {
		url, token, _ := strings.Cut(address, "?token=")
		return Endpoint{t, strings.TrimSuffix(url, "/"), token, &http.Client{}}
	}
	dial := func(context.Context, string, string) (net.Conn, error) { return net.Dial("unix", address) }
	return Endpoint{t, "http://sanshift", "", &http.Client{Transport: &http.Transport{DialContext: dial}}}
}

// Call makes a request. Headers are names and values in turn.
func (e Endpoint) Call(method, path, body string, headers ...string) (int, string) {
	request, err := http.NewRequest(method, e.URL+path, strings.NewReader(body))
	if e.Token != "" {
		headers = append([]string{"Authorization", "Bearer " + e.Token}, headers...)
	}
	for i := 0; err == nil && i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
		if headers[i] == "Host" {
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

// Page is the address that the server has printed.
func (e Endpoint) Page() string { return e.URL + "/?token=" + e.Token }

func (e Endpoint) Status() (stats profiler.Stats) {
	_, text := e.Call("GET", "/v1/status", "")
	Check(e.t, json.Unmarshal([]byte(text), &stats))
	return stats
}

// StartServer runs a command of sanshift that prints its address.
func StartServer(t *testing.T, dir string, args ...string) (Endpoint, *exec.Cmd) {
	cmd := Command{Dir: dir, Argv: append([]string{"sanshift"}, args...)}.Prepare(t.Context())
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	stderr, err := cmd.StderrPipe()
	Check(t, err)
	Check(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // it was signalled
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		if _, address, found := strings.Cut(lines.Text(), "listening on "); found {
			go func() { _, _ = io.Copy(io.Discard, stderr) }()
			if strings.HasPrefix(address, "./") {
				address = filepath.Join(dir, address)
			}
			return Reach(t, address), cmd
		}
	}
	t.Fatal("the server did not start")
	return Endpoint{}, nil
}
