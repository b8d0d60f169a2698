// Package daemon runs a bundle's children on its own, and takes inputs over HTTP
// and from a watched folder.
package daemon

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"sync"

	"github.com/sanshift/sanshift/forksrv"
	"github.com/sanshift/sanshift/internal/config"
	"github.com/sanshift/sanshift/internal/web/monitor"
	"github.com/sanshift/sanshift/report"
)

type daemon struct {
	server   *forksrv.Server
	monitor  *monitor.Monitor
	maxInput int
	// stopping ends the runs that are under way.
	stopping context.Context
	// turn is held for as long as a result's coverage and report are needed.
	turn sync.Mutex
}

// Run serves until the context ends.
func Run(ctx context.Context, o forksrv.Options, watched string) (err error) {
	settings, err := config.Load(o.Settings)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	d := &daemon{monitor: monitor.New(filepath.Base(o.Bundle)), maxInput: settings.MaxInputBytes, stopping: ctx}
	o.OnSample = d.monitor.Observe
	if d.server, err = forksrv.Start(ctx, o); err != nil {
		return err
	}
	defer func() {
		d.turn.Lock()
		defer d.turn.Unlock()
		err = errors.Join(err, d.server.Close())
	}()
	d.monitor.Update(d.server.Stats())

	routes := d.monitor.Views()
	routes.HandleFunc("POST /v1/run", d.handleRun)
	routes.HandleFunc("PUT /v1/store", d.handlePin)
	routes.HandleFunc("DELETE /v1/store", func(w http.ResponseWriter, _ *http.Request) { d.pin(w, config.Auto) })
	listening, err := monitor.Serve(cmp.Or(settings.Listen, "./sanshift.sock"), monitor.NewToken(settings.Token), routes)
	if err != nil {
		return err
	}
	fmt.Fprintln(os.Stderr, "listening on", listening.Address)
	if watched != "" {
		err = d.watch(ctx, watched)
		cancel()
	}
	<-ctx.Done()
	return errors.Join(err, listening.Close())
}

// runReply is the reply to POST /v1/run.
type runReply struct {
	Outcome  string         `json:"outcome"`
	ExitCode *int           `json:"exit_code,omitempty"`
	Signal   int            `json:"signal,omitempty"`
	Edges    int            `json:"edges"`
	Report   *report.Report `json:"report,omitempty"`
}

// run runs one input. One that comes from a file is sampled too.
func (d *daemon) run(ctx context.Context, input []byte, file string) (runReply, error) {
	d.turn.Lock()
	defer d.turn.Unlock()
	// A few requests should be enough to fill the status.
	if n := d.server.Stats().Executions; file != "" || n&(n+1) == 0 {
		d.server.Resample()
	}
	result, err := d.server.Run(ctx, input)
	if err != nil {
		return runReply{}, err
	}
	d.monitor.Update(d.server.Stats())
	a := runReply{Outcome: result.Outcome.String(), Signal: int(result.Signal), Report: result.Report()}
	for _, count := range result.Coverage {
		a.Edges += int(min(count, 1))
	}
	switch result.Outcome {
	case forksrv.OK:
		a.ExitCode = &result.ExitCode
	case forksrv.Crash:
		d.monitor.Crashed(result.Signal, a.Report, file)
	default:
	}
	return a, nil
}

func (d *daemon) handleRun(w http.ResponseWriter, r *http.Request) {
	var input []byte
	var err error
	tooLarge := r.ContentLength > int64(d.maxInput)
	if !tooLarge {
		input, err = io.ReadAll(io.LimitReader(r.Body, int64(d.maxInput)+1))
		tooLarge = len(input) > d.maxInput
	}
	if tooLarge {
		monitor.Refuse(w, http.StatusRequestEntityTooLarge, fmt.Sprintf("the input is over %d bytes: raise --max-input-bytes", d.maxInput))
		return
	}
	if err != nil {
		monitor.Refuse(w, http.StatusBadRequest, "the input did not arrive whole: send it again")
		return
	}
	// The request's own context also ends when the client has only closed its half of the connection.
	switch a, err := d.run(d.stopping, input, ""); {
	case err == nil:
		monitor.Reply(w, http.StatusOK, a)
	case d.stopping.Err() != nil:
		monitor.Refuse(w, http.StatusServiceUnavailable, "the daemon is stopping")
	default:
		slog.Error(err.Error())
		monitor.Refuse(w, http.StatusInternalServerError, err.Error())
	}
}

func (d *daemon) handlePin(w http.ResponseWriter, r *http.Request) {
	var body struct{ Store string }
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, 1024)).Decode(&body); err != nil {
		monitor.Refuse(w, http.StatusBadRequest, `the body is no JSON: send {"store": "rbtree"}`)
		return
	}
	d.pin(w, body.Store)
}

func (d *daemon) pin(w http.ResponseWriter, store string) {
	if err := d.server.Pin(store); err != nil {
		monitor.Refuse(w, http.StatusBadRequest, err.Error())
		return
	}
	monitor.Reply(w, http.StatusOK, d.server.Stats())
}
