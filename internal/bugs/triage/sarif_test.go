package triage

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	standard "github.com/owenrumney/go-sarif/v3/pkg/report/v210/sarif"
	"github.com/xeipuuv/gojsonschema"

	"github.com/sanshift/sanshift/internal/bugs"
	"github.com/sanshift/sanshift/report"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// violations holds a document to OASIS's schema. go-sarif has that as a constant which it does not
// export, and its own validation sees only what is left after its types have read the document.
func violations(t *testing.T, document []byte) []gojsonschema.ResultError {
	t.Helper()
	folder, err := exec.Command("go", "list", "-f", "{{.Dir}}", "github.com/owenrumney/go-sarif/v3/pkg/report/v210/sarif").Output()
	must(t, err)
	source, err := os.ReadFile(filepath.Join(strings.TrimSpace(string(folder)), "schema.go"))
	must(t, err)
	_, schema, _ := strings.Cut(strings.TrimSuffix(strings.TrimSpace(string(source)), "`"), "`")
	if !strings.Contains(schema, `"id": "`+sarifSchema+`"`) {
		t.Fatal("go-sarif has another schema than the one that we name")
	}
	result, err := gojsonschema.Validate(gojsonschema.NewStringLoader(schema), gojsonschema.NewBytesLoader(document))
	must(t, err)
	return result.Errors()
}

func alone(all []*Listed) (faults []Fault) {
	for _, b := range all {
		faults = append(faults, Fault{b})
	}
	return faults
}

func runOf(t *testing.T, c checkout, bugs []*Listed) (*standard.Run, []byte) {
	t.Helper()
	document, err := json.Marshal(c.sarif(alone(bugs)))
	must(t, err)
	log, err := standard.FromBytes(document)
	must(t, err)
	return log.Runs[0], document
}

func bugWith(id int, kind string, frames ...report.Frame) *Listed {
	folder := fmt.Sprintf("/repo/bugs/%08x", id)
	return &Listed{Bug: bugs.Bug{ID: filepath.Base(folder), Type: kind, Description: bugs.Description{Frames: frames}}, Input: folder + "/input", Report: folder + "/report.txt", Command: "prog input"}
}

func TestSARIFIsValidAndMeetsGitHubsRules(t *testing.T) {
	ours := report.Frame{Function: "Row::operator[](int)::{lambda()#1}", File: "/repo/my src/a.cpp", Line: 7}
	known := bugWith(9, "double-free", ours)
	known.Known = true
	bugs := []*Listed{
		bugWith(0, "heap-buffer-overflow", ours),
		bugWith(1, "heap-buffer-overflow", report.Frame{Function: "decode", File: "/usr/include/codec.h", Line: 90, Column: 3}, ours),
		bugWith(2, "SEGV", report.Frame{Function: strings.Repeat("é", 100000), File: "/other/é#?.c", Line: 1}),
		bugWith(3, "SIGKILL"),
		bugWith(4, "memcpy-param-overlap", report.Frame{Module: "/usr/bin/stripped", Offset: 16}, report.Frame{Function: "lineless", File: "/repo/a.c"}),
		bugWith(5, "shift-exponent", report.Frame{Function: "f", File: "./c:d.c", Line: 2}),
		known,
	}
	places := []string{"my%20src/a.cpp:7", "my%20src/a.cpp:7", "file:///other/%C3%A9%23%3F.c:1", "bugs/00000003/report.txt:1", "bugs/00000004/report.txt:1", "./c:d.c:2"}
	run, document := runOf(t, "/repo", bugs)
	if wrong := violations(t, document); wrong != nil || len(run.Results) != len(places) || len(document) > 20000 {
		t.Fatalf("%v in %d bytes: %.20000s", wrong, len(document), document)
	}
	if violations(t, []byte(strings.Replace(string(document), "startLine", "firstLine", 1))) == nil {
		t.Error("the schema lets a wrong name pass")
	}
	described := map[string]bool{}
	for _, r := range run.Tool.Driver.Rules {
		described[*r.ID] = *r.ShortDescription.Text != "" && *r.FullDescription.Text != "" && *r.Help.Text != ""
	}
	for i, r := range run.Results {
		at := r.Locations[0].PhysicalLocation
		if got := fmt.Sprint(*at.ArtifactLocation.URI, ":", *at.Region.StartLine); got != places[i] || *at.Region.EndColumn <= *at.Region.StartColumn {
			t.Errorf("bug %d lies at %s, want %s", i, got, places[i])
		}
		if !described[*r.RuleID] || r.PartialFingerprints["primaryLocationLineHash"] != bugs[i].ID+":1" {
			t.Errorf("bug %d has no rule, or the fingerprints %v", i, r.PartialFingerprints)
		}
	}
	if message := *run.Results[0].Message.Text; !strings.Contains(message, `operator\[\](int)::{{lambda()#1}}`) {
		t.Error(message)
	}
}

func TestSARIFOfNoBugsAndOfTooManyIsValid(t *testing.T) {
	var many []*Listed
	for i := range maxResults + 2 {
		many = append(many, bugWith(i, "SIGKILL"))
	}
	if run, _ := runOf(t, "/repo", many); len(run.Results) != maxResults || !strings.HasPrefix(*run.Invocations[0].ToolExecutionNotifications[0].Message.Text, "2 more bugs") {
		t.Errorf("got %d results", len(run.Results))
	}
	cut := checkout("/repo").sarif(alone(many))
	cut["runs"].([]jsonObject)[0]["results"] = []jsonObject{} // they take long to validate
	for _, log := range []jsonObject{cut, checkout("/repo").sarif(nil)} {
		document, err := json.Marshal(log)
		must(t, err)
		if violations(t, document) != nil || !strings.Contains(string(document), `"results":[]`) {
			t.Errorf("%v in %s", violations(t, document), document)
		}
	}
}

func TestSARIFNamesFilesPastSymbolicLinks(t *testing.T) {
	dir := t.TempDir()
	must(t, os.MkdirAll(filepath.Join(dir, "repo/src"), 0o755))
	must(t, os.WriteFile(filepath.Join(dir, "repo/src/a.h"), nil, 0o644))
	must(t, os.Symlink("src", filepath.Join(dir, "repo/include")))
	must(t, os.Symlink("repo", filepath.Join(dir, "link")))
	for path, want := range map[string]string{"repo/include/a.h": "src/a.h", "link/src/a.h": "src/a.h", "link/deleted.c": "deleted.c"} {
		if got := checkout(filepath.Join(dir, "link")).name(filepath.Join(dir, path)); got != want {
			t.Errorf("%s became %s", path, got)
		}
	}
}
