package triage

import (
	"net/url"
	"os"
	"path/filepath"
	"slices"

	"github.com/sanshift/sanshift/report"
)

type object = map[string]any

// sarif is the list in SARIF 2.1.0, which code hosts show beside the source.
func sarif(bugs []*Bug) object {
	rules, results := []object{}, []object{}
	for _, b := range bugs {
		if !slices.ContainsFunc(rules, func(rule object) bool { return rule["id"] == b.Type }) {
			rules = append(rules, object{"id": b.Type})
		}
		result := object{
			"ruleId":              b.Type,
			"level":               "error",
			"message":             object{"text": b.Type + " in " + b.Where() + ". To repeat it: " + b.Command},
			"partialFingerprints": object{"sanshift/v1": b.ID},
			"attachments":         []object{{"artifactLocation": artifact(b.Input)}, {"artifactLocation": artifact(b.Report)}},
		}
		var frames []object
		for _, f := range b.Frames {
			frames = append(frames, object{"location": location(f)})
		}
		if frames != nil {
			result["locations"], result["stacks"] = []object{location(b.Frames[0])}, []object{{"frames": frames}}
		}
		if b.Known {
			result["suppressions"] = []object{{"kind": "external"}}
		}
		results = append(results, result)
	}
	return object{"version": "2.1.0", "runs": []object{{"tool": object{"driver": object{"name": "sanshift", "rules": rules}}, "results": results}}}
}

func location(f report.Frame) object {
	physical := object{"artifactLocation": artifact(f.Module), "address": object{"relativeAddress": f.Offset}}
	if f.Line > 0 {
		physical = object{"artifactLocation": artifact(f.File), "region": object{"startLine": f.Line, "startColumn": max(f.Column, 1)}}
	}
	return object{"physicalLocation": physical, "logicalLocations": []object{{"name": nameOf(f), "kind": "function"}}}
}

// artifact names a file from the working folder if it lies there, which in a CI job is the checkout.
func artifact(path string) object {
	here, _ := os.Getwd()
	if inside, err := filepath.Rel(here, path); err == nil && filepath.IsLocal(inside) {
		path = inside
	}
	uri := url.URL{Path: path}
	if filepath.IsAbs(path) {
		uri.Scheme = "file"
	}
	return object{"uri": uri.String()}
}
