package monitor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"syscall"
	"time"
)

// HTTPServer is a listening HTTP server.
type HTTPServer struct {
	// Address is a URL, which holds the token if that was made for it, or the path of a Unix socket.
	Address string
	server  *http.Server
}

// Serve listens at HOST:PORT, or on a Unix socket that only this user can reach. Every user of the machine
// can reach a port, and the routes feed a buggy program, so there all but /metrics need the token.
func Serve(address string, token Token, routes *http.ServeMux) (*HTTPServer, error) {
	g := guard{routes: routes, token: token}
	listener, err := g.listen(address)
	if err != nil {
		return nil, err
	}
	s := &HTTPServer{Address: listener.Addr().String(), server: &http.Server{Handler: g, ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute}}
	if g.overTCP {
		s.Address = token.URL(s.Address)
	}
	go func() { _ = s.server.Serve(listener) }() // it ends at Close
	return s, nil
}

// Close lets answers that are under way finish, briefly, and removes a socket's file.
func (s *HTTPServer) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	if s.server.Shutdown(ctx) != nil {
		return s.server.Close()
	}
	return nil
}

// guard refuses requests that a web page on another site could have made.
type guard struct {
	routes            *http.ServeMux
	token             Token
	host              string
	overTCP, loopback bool
}

// IsPort tells HOST:PORT from the path of a Unix socket.
func IsPort(address string) bool {
	return strings.Contains(address, ":") && !strings.HasPrefix(address, "unix:") && !strings.Contains(address, "/")
}

func (g *guard) listen(address string) (net.Listener, error) {
	if !IsPort(address) {
		return listenOnSocket(strings.TrimPrefix(strings.TrimPrefix(address, "unix:"), "//"))
	}
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("cannot listen: %w: give HOST:PORT, or the path of a socket", err)
	}
	g.host, _, _ = net.SplitHostPort(address)
	g.overTCP, g.loopback = true, resolved.IP.IsLoopback()
	listener, err := net.ListenTCP("tcp", resolved)
	if err != nil {
		return nil, fmt.Errorf("cannot listen: %w: choose another address", err)
	}
	return listener, nil
}

func listenOnSocket(path string) (net.Listener, error) {
	// One that nobody answers on was left by a kill.
	if info, err := os.Lstat(path); err == nil && info.Mode().Type() == os.ModeSocket {
		if other, err := net.Dial("unix", path); err == nil {
			_ = other.Close() // listening will fail, and say so
		} else if errors.Is(err, syscall.ECONNREFUSED) {
			_ = os.Remove(path) // likewise
		}
	}
	// The file takes its mode from the socket, so it is never open to others.
	private := net.ListenConfig{Control: func(_, _ string, raw syscall.RawConn) (err error) {
		return errors.Join(raw.Control(func(fd uintptr) { err = syscall.Fchmod(int(fd), 0o600) }), err)
	}}
	listener, err := private.Listen(context.Background(), "unix", path)
	if err != nil {
		return nil, fmt.Errorf("cannot listen: %w: choose another path, or HOST:PORT", err)
	}
	return listener, nil
}

// isOurs refuses a name that someone may have pointed at our address. A browser cannot reach a Unix socket.
func (g guard) isOurs(hostPort string) bool {
	host := strings.ToLower((&url.URL{Host: hostPort}).Hostname())
	if ip := net.ParseIP(host); ip != nil {
		return ip.IsLoopback() || !g.loopback
	}
	machine, _ := os.Hostname()
	return !g.overTCP || host == "localhost" || (host != "" && strings.EqualFold(host, g.host)) || (!g.loopback && strings.EqualFold(host, machine))
}

// finish takes what is left of a body, once the answer is out. A client that reads only when it has sent all would otherwise see a broken pipe.
func finish(answer *http.ResponseController, r *http.Request) {
	if r.Header.Get("Expect") == "" && r.ContentLength != 0 && answer.Flush() == nil {
		_, _ = io.Copy(io.Discard, r.Body) // the server's timeout bounds it
	}
}

// inJSON stands in for the writer when no route matches, and keeps only the status and the headers.
type inJSON struct {
	http.ResponseWriter
	status int
}

func (j *inJSON) WriteHeader(status int)         { j.status = status }
func (j *inJSON) Write(text []byte) (int, error) { return len(text), nil }

func (g guard) route(w http.ResponseWriter, r *http.Request) {
	handler, pattern := g.routes.Handler(r)
	if pattern != "" {
		g.routes.ServeHTTP(w, r)
		return
	}
	refusal := &inJSON{ResponseWriter: w}
	handler.ServeHTTP(refusal, r)
	if refusal.status == http.StatusMethodNotAllowed {
		Refuse(w, refusal.status, "this route takes no "+r.Method+": use "+w.Header().Get("Allow"))
	} else {
		Refuse(w, http.StatusNotFound, "there is no such route here: try /v1/status")
	}
}

func (g guard) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	answer := http.NewResponseController(w)
	if answer.EnableFullDuplex() == nil {
		defer finish(answer, r)
	}
	w.Header().Set("Content-Security-Policy", "default-src 'self'; frame-ancestors 'none'")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Referrer-Policy", "same-origin")
	// A socket's mode guards it, unless the user has given a token too.
	needsToken := r.URL.Path != "/metrics" && (g.overTCP || !g.token.IsMade())
	switch origin := r.Header.Get("Origin"); {
	case !g.isOurs(r.Host):
		Refuse(w, http.StatusForbidden, "the Host is not this server's: use the address that it listens on")
	case origin != "" && origin != "http://"+r.Host:
		Refuse(w, http.StatusForbidden, "requests from other sites are refused: send no Origin")
	case needsToken && !g.token.admits(w, r):
		w.Header().Set("WWW-Authenticate", `Basic realm="sanshift"`)
		Refuse(w, http.StatusUnauthorized, "the token is missing or wrong: open the address that sanshift has printed, or send it as a bearer token or as the password")
	default:
		g.route(w, r)
	}
}
