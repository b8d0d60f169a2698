package campaign

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sanshift/sanshift/internal/share/tally"
	"github.com/sanshift/sanshift/test/kit"
)

// startAtDefaultRound starts a worker whose folder is NAME/out.
func startAtDefaultRound(t *testing.T, dir, name, bundle, seed string) *exec.Cmd {
	kit.Write(t, dir, name+"/seeds/harmless", "nothing")
	kit.Write(t, dir, name+"/seeds/other", seed)
	worker := kit.Command{Dir: filepath.Join(dir, name), Argv: kit.FuzzLine(bundle, "--sync", filepath.Join(dir, "shared"))}.Prepare(t.Context())
	kit.Check(t, worker.Start())
	t.Cleanup(func() { _ = worker.Wait() }) // the end of the test has ended it
	return worker
}

// plotted adds up the executions under a plot of speeds.
func plotted(points []tally.Point) (executions float64) {
	for i := 1; i < len(points); i++ {
		executions += points[i].PerSecond * points[i].Time.Sub(points[i-1].Time).Seconds()
	}
	return executions
}

func TestThePlotsAgreeWithTheWorkers(t *testing.T) {
	t.Parallel()
	dir, bundle := t.TempDir(), kit.Hashed(t)
	workers := []*exec.Cmd{startAtDefaultRound(t, dir, "a", bundle, "a"), startAtDefaultRound(t, dir, "b", bundle, "b")}
	kit.Eventually(t, "the campaign began", func() bool { return len(kit.FilesNamed(t, dir, "shared/sanshift-campaign.json")) > 0 })
	e, _ := kit.StartServer(t, dir, "status", "file://"+filepath.Join(dir, "shared"), "--listen", "127.0.0.1:0")
	var history struct {
		Points  []tally.Point
		Workers []tally.LastHeard
	}
	heard := func(holds func(w tally.LastHeard) bool) func() bool {
		return func() bool {
			_, text := e.Call("GET", "/v1/history", "")
			kit.Check(t, json.Unmarshal([]byte(text), &history))
			return len(history.Workers) == 2 && holds(history.Workers[0]) && holds(history.Workers[1])
		}
	}
	kit.Eventually(t, "both were heard of between two rounds", heard(func(w tally.LastHeard) bool { return w.Round == 30 && w.Seconds > 12 && w.Executions > 0 }))
	for _, worker := range workers {
		kit.Check(t, worker.Process.Signal(os.Interrupt))
	}
	kit.Eventually(t, "both ended", heard(func(w tally.LastHeard) bool { return w.HasEnded }))
	var executions, edges float64
	for _, name := range []string{"a", "b"} {
		var own struct {
			Executions float64
			Builds     []struct{ Edges float64 }
		}
		kit.Check(t, json.Unmarshal([]byte(kit.Succeed(t, dir, "sanshift", "status", name+"/out", "--json").Stdout), &own))
		executions, edges = executions+own.Executions, max(edges, own.Builds[0].Edges)
	}
	early, most, plottedEdges := 0, 0, 0
	for _, p := range history.Points {
		most = max(most, p.Running)
		if p.Time.Sub(history.Points[0].Time) < 25*time.Second {
			early++
		}
		for _, count := range p.Edges {
			plottedEdges = max(plottedEdges, count)
		}
	}
	if math.Abs(plotted(history.Points)/executions-1) > 0.25 || most != 2 || early < 4 || float64(plottedEdges) != edges || history.Workers[0].Worker == history.Workers[1].Worker {
		t.Errorf("the workers have run %.0f inputs and %.0f edges, and the plot has %.0f: %+v", executions, edges, plotted(history.Points), history)
	}
	b := kit.OpenBrowser(t)
	b.OnEachScreen(e.Page(), "workers", func() { b.AwaitText("0 of 2 workers", history.Workers[0].Worker, history.Workers[1].Worker) })
}

func TestTheStatusPageLeadsToABugOfTheCampaignThatIsThere(t *testing.T) {
	t.Parallel()
	dir, bundle := t.TempDir(), kit.BugsBundle(t)
	address := "file://" + filepath.Join(dir, "shared")
	fuzzOnce := func(name, crash string) {
		kit.Write(t, dir, name+"/seeds/harmless", "nothing")
		kit.Write(t, dir, name+"/seeds/crash", crash)
		kit.WantWords(t, kit.Run(t, filepath.Join(dir, name), kit.FuzzLine(bundle, "--sync", address, "-s", "1", "-E", "1")...), 3)
	}
	fuzzOnce("old", "second")
	shared, _ := kit.StartServer(t, dir, "status", address, "--listen", "127.0.0.1:0")
	kit.Check(t, os.RemoveAll(filepath.Join(dir, "shared")))
	fuzzOnce("new", "first")
	local, _ := kit.StartServer(t, dir, "status", "new/out", "--listen", "127.0.0.1:0")

	b := kit.OpenBrowser(t)
	for _, e := range []kit.Endpoint{shared, local} {
		b.OnEachScreen(e.Page(), "bugs", func() {
			b.Await(fmt.Sprintf("$('#bugs').innerText.includes('bugs.c:%d') && !$('#bugs').innerText.includes('bugs.c:%d')", lineOf(t, "first overflow"), lineOf(t, "second overflow")))
			b.WantWhole("heap-buffer-overflow")
		})
		path := strings.TrimPrefix(fmt.Sprint(b.Value("[...document.links].find(a => a.href.endsWith('772b2e05/input')).href")), e.URL)
		if code, input := e.Call("GET", path, ""); code != 200 || input != "first" {
			t.Errorf("got %d, %q", code, input)
		}
		b.Value("[...document.links].find(a => a.innerText === '772b2e05').click()")
		b.AwaitText("ERROR: AddressSanitizer: heap-buffer-overflow")
		if code, _ := e.Call("GET", "/v1/bugs/..%2fstatus.json/report", ""); code != 404 {
			t.Error(code)
		}
	}
}
