package test

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sanshift/sanshift/internal/tune"
)

func TestProfileShowsEachVariant(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	write(t, dir, "in/a", "work 1000")
	write(t, dir, "in/b", "work 3000")
	var p tune.Profile
	check(t, json.Unmarshal([]byte(succeed(t, dir, "sanshift", "profile", workload(t), "-i", "in", "--json", "--", "@@").stdout), &p))
	if len(p.Variants) != 9 {
		t.Fatalf("got %+v", p)
	}
	for _, v := range p.Variants {
		if v.Accesses < 2000 || v.Accesses > 2100 || v.Inserts == 0 || v.Deletes == 0 || v.ExecNs == 0 || v.RSSBytes == 0 || (v.PageFaults > 10) != (v.Reset == "fork") {
			t.Errorf("got %+v", v)
		}
	}
	if o := succeed(t, dir, "sanshift", "profile", workload(t), "-i", "in", "--store", "rbtree"); strings.Count(o.stdout, "\nrbtree ") != 2 || strings.Contains(o.stdout, "token") {
		t.Error(o)
	}
	wantRefusal(t, run(t, dir, "sanshift", "profile", workload(t), "-i", t.TempDir()), "holds no inputs")
}

func TestTuneWritesAConfigAndAPage(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	write(t, dir, "<script>/good", "work 10")
	write(t, dir, "<script>/bad", "index 10")
	write(t, dir, "plan.yaml", "\ufeffREPEATS: 2\r\nSeconds: 0.02\r\nSAMPLE_EVERY: [500]\r\n")
	// The environment is no plan, and must not make it check less.
	o := succeed(t, dir, "SANSHIFT_GATE=pattern", "sanshift", "tune", workload(t), "-i", "<script>", "-o", "best.yaml", "--config", "plan.yaml", "--json", "--", "@@")
	var result tune.Tuning
	check(t, json.Unmarshal([]byte(o.stdout), &result))
	if len(result.Rows) != 14 || result.Best["gate"] != "off" || result.Best["sample_every"] != "500" || result.Rows[0].Note != "recommended" {
		t.Fatal(o)
	}
	for _, row := range result.Rows {
		if s := row.PerSecond; row.Crashes != 1 || s.Min <= 0 || s.Min > s.Median || s.Median > s.Max || s.Median > result.Rows[0].PerSecond.Median {
			t.Errorf("got %+v", row)
		}
	}
	wantBug(t, run(t, dir, "SANSHIFT_CONFIG=best.yaml", workload(t), "<script>/bad"), "heap-buffer-overflow")
	page := render(t, "file://"+filepath.Join(dir, "best.html"))
	if strings.Count(page, "<rect") != 3*14 || strings.Contains(page, "<script") || !strings.Contains(page, "from &lt;script&gt;.") || strings.Contains(page, "Zgotmpl") {
		t.Error(page)
	}

	write(t, dir, "lite.toml", "store = ['token-lite', 'asan']\nreset = 'fork'\nsample_every = 1000\nrepeats = 1\nseconds = 0.02\n")
	if o := succeed(t, dir, "sanshift", "tune", workload(t), "-i", "<script>", "-o", "best.json", "--config", "lite.toml"); strings.Count(o.stdout, "finds fewer crashes") != 1 {
		t.Error(o)
	}
}

func TestABadPlanIsNamedBeforeAnythingRuns(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for plan, want := range map[string]string{
		"stores: [rbtree]":      `"stores" is no setting: choose from store, reset`,
		"store: [rbtree, tree]": `plan.yaml: store is "tree": choose from auto, rbtree`,
		"reset: []":             "empty list",
		"repeats: 0":            "above 0",
	} {
		write(t, dir, "plan.yaml", plan)
		wantRefusal(t, run(t, dir, "sanshift", "tune", workload(t), "-i", ".", "-o", "best.yaml", "--config", "plan.yaml"), want)
	}
	wantRefusal(t, run(t, dir, "sanshift", "tune", workload(t), "-i", ".", "-o", "plan.yaml", "--config", "plan.yaml"), "the plan itself")
	wantRefusal(t, run(t, dir, "sanshift", "tune", workload(t), "-i", ".", "-o", "best.txt"), ".yaml, .toml or .json")
}
