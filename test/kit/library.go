package kit

import (
	"bytes"
	"context"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sanshift/sanshift/forksrv"
	"github.com/sanshift/sanshift/internal/run/engine"
)

// Server drives a bundle through the library.
type Server struct {
	*forksrv.Server
	T        testing.TB
	Warnings *bytes.Buffer
	Apart    string
}

// Serve starts a server. Settings are KEY=VALUE.
func Serve(t testing.TB, o forksrv.Options, settings ...string) Server {
	t.Helper()
	s := Server{T: t, Warnings: &bytes.Buffer{}, Apart: filepath.Join(t.TempDir(), "apart")}
	o.Settings, o.Logger = map[string]string{"unrepeated": s.Apart}, slog.New(slog.NewTextHandler(s.Warnings, nil))
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		o.Settings[key] = value
	}
	if o.Timeout == 0 {
		o.Timeout = time.Minute
	}
	var err error
	s.Server, err = forksrv.Start(context.Background(), o)
	Check(t, err)
	t.Cleanup(func() { Check(t, s.Close()) })
	return s
}

func WithFile(bundle string) forksrv.Options {
	return forksrv.Options{Bundle: bundle, Args: []string{"@@"}}
}

func (s Server) Want(input string, outcome forksrv.Outcome) forksrv.Result {
	s.T.Helper()
	result, err := s.Run(context.Background(), []byte(input))
	Check(s.T, err)
	if result.Outcome != outcome {
		s.T.Fatalf("%q: got %v (%v), want %v\n%+v", input, result.Outcome, result.Signal, outcome, result.Report())
	}
	return result
}

func (s Server) WantClean(runs int) {
	s.T.Helper()
	for range runs {
		if r := s.Want("ok", forksrv.OK); r.ExitCode != 0 || slices.Max(r.Coverage) == 0 {
			s.T.Fatalf("got exit status %d, and edges with at most %d hits", r.ExitCode, slices.Max(r.Coverage))
		}
	}
}

func (s Server) WantFindingOf(input, bug string) {
	s.T.Helper()
	if r := s.Want(input, forksrv.Crash).Report(); r == nil || r.Bug != bug {
		s.T.Errorf("%q: want %s, got %+v", input, bug, r)
	}
}

func OpenEngine(t *testing.T, bundle string, c engine.Config, args ...string) *engine.Engine {
	t.Helper()
	return OpenJob(t, engine.Job{Bundle: bundle, Args: args}, c)
}

func OpenJob(t *testing.T, job engine.Job, c engine.Config) *engine.Engine {
	t.Helper()
	c.Explain, job.Warn = true, func(string) {}
	job.Settings = map[string]string{"rss_limit_mb": "300", "unrepeated": t.TempDir()}
	e, err := engine.Open(t.Context(), job, c)
	Check(t, err)
	t.Cleanup(func() { Check(t, e.Close()) })
	return e
}
