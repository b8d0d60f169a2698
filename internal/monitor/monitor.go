// Package monitor serves the read-only views of a running bundle: its status,
// its Prometheus metrics, and a live page.
package monitor

import (
	"embed"
	"encoding/json"
	"io/fs"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/sanshift/sanshift/profiler"
)

//go:embed page
var page embed.FS

const (
	maxPoints   = 1000
	maxBugs     = 100
	pointsApart = 250 * time.Millisecond
)

// point is a line of the trace, and when it was written.
type point struct {
	Seconds float64 `json:"seconds"`
	profiler.Stats
}

// Bug is a kind of crash, by where it happens.
type Bug struct {
	Name     string `json:"name"`
	Function string `json:"function"`
	Place    string `json:"place"`
	// Input is the first file that showed it, if it came from one.
	Input string `json:"input"`
	Count int    `json:"count"`
}

// Monitor holds what the views show, so that they never wait for an input to end.
type Monitor struct {
	program string
	started time.Time

	mutex  sync.Mutex
	latest profiler.Stats
	points []point
	bugs   []Bug
}

// New returns a monitor for the program of this name.
func New(program string) *Monitor { return &Monitor{program: program, started: time.Now()} }

// Update takes in the totals between samples.
func (m *Monitor) Update(stats profiler.Stats) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if stats.Executions >= m.latest.Executions {
		m.latest = stats
	}
}

// Observe takes in a line of the trace.
func (m *Monitor) Observe(stats profiler.Stats) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.latest = stats
	now := time.Since(m.started).Seconds()
	// The points thin out as the campaign grows longer. Switches go last.
	if n := len(m.points); n > 0 && stats.Reason == "" && now-m.points[n-1].Seconds < max(pointsApart.Seconds(), now/maxPoints) {
		return
	}
	if len(m.points) == maxPoints {
		index, switches := 0, 0
		m.points = slices.DeleteFunc(m.points, func(p point) bool {
			if index++; p.Reason != "" {
				switches++
			}
			return index%2 == 0 && (p.Reason == "" || switches > maxPoints/2)
		})
	}
	m.points = append(m.points, point{now, stats})
}

// Crashed counts a crash.
func (m *Monitor) Crashed(bug Bug) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	at := slices.IndexFunc(m.bugs, func(b Bug) bool { return b.Name == bug.Name && b.Function == bug.Function && b.Place == bug.Place })
	if bug.Count = 1; at >= 0 {
		m.bugs[at].Count++
	} else if len(m.bugs) < maxBugs {
		m.bugs = append(m.bugs, bug)
	}
}

func (m *Monitor) status() profiler.Stats {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return m.latest
}

// Views are the read-only routes. A caller may add its own.
func (m *Monitor) Views() *http.ServeMux {
	mux := http.NewServeMux()
	assets, _ := fs.Sub(page, "page") // the name is valid
	for _, path := range []string{"/{$}", "/page.js", "/page.css"} {
		mux.Handle("GET "+path, http.FileServerFS(assets))
	}
	mux.Handle("GET /metrics", m.metrics())
	mux.HandleFunc("GET /v1/status", func(w http.ResponseWriter, _ *http.Request) { Reply(w, http.StatusOK, m.status()) })
	mux.HandleFunc("GET /v1/history", func(w http.ResponseWriter, _ *http.Request) {
		m.mutex.Lock()
		history := map[string]any{"program": m.program, "status": m.latest, "points": append([]point{}, m.points...), "bugs": append([]Bug{}, m.bugs...)}
		m.mutex.Unlock()
		Reply(w, http.StatusOK, history)
	})
	return mux
}

// Reply answers with JSON.
func Reply(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the client has gone
}

// Refuse answers with an error.
func Refuse(w http.ResponseWriter, status int, message string) {
	Reply(w, status, map[string]string{"error": message})
}
