package triage

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/sanshift/sanshift/internal/bugs"
	"github.com/sanshift/sanshift/internal/run/engine"
	"github.com/sanshift/sanshift/internal/workdir/corpus"
	"github.com/sanshift/sanshift/internal/workdir/saved"
)

// MaxReport is how many bytes are kept of what libFuzzer's process said of a crash.
const MaxReport = 1 << 20

// ReportOf is the path of a crash's report, if it has one.
func ReportOf(crash string) string {
	return filepath.Join(filepath.Dir(filepath.Dir(crash)), saved.ReportsName, filepath.Base(crash))
}

var libFuzzersOwn = regexp.MustCompile(`ERROR: libFuzzer: ([\w -]+)`)

// asASan gives one of libFuzzer's own reports the first line of a sanitizer's, by which its stack can be read.
func asASan(text string) string {
	return libFuzzersOwn.ReplaceAllStringFunc(text, func(head string) string {
		return "ERROR: AddressSanitizer: " + strings.ReplaceAll(strings.TrimSpace(libFuzzersOwn.FindStringSubmatch(head)[1]), " ", "-")
	})
}

// addReported lists a crash that does not repeat by the report of the run that saw it. That holds only for the same bundle.
func (t *Triage) addReported(file corpus.File) ([]*Bug, error) {
	bundle, bundleErr := os.Stat(t.Bundle)
	written, err := os.Stat(ReportOf(file.Path))
	if errors.Join(bundleErr, err) != nil || written.Size() > 2*MaxReport || written.ModTime().Before(bundle.ModTime()) {
		return nil, nil //nolint:nilerr // it has no report that is of use
	}
	text, err := os.ReadFile(ReportOf(file.Path))
	input, inputErr := file.Read(t.engine.InputLimit)
	if err := errors.Join(err, inputErr); err != nil {
		return nil, err
	}
	crash := engine.Result{Finding: t.engine.FindingIn(asASan(string(text)))}
	return t.take(crash, file, bugs.Evidence{Inputs: [][]byte{input}, IsUnrepeated: true}, 0)
}
