package tune

import (
	_ "embed"
	"html/template"
	"io"
	"slices"
	"strings"

	"github.com/sanshift/sanshift/internal/web/pages"
)

//go:embed page.html
var pageSource string

// leadingRows is how many are shown at once, besides the defaults and the recommended one.
const leadingRows = 5

// leading splits the rows into those that bear on the answer, and the rest.
func (t *Tuning) leading() (first, rest []*Row) {
	for i, row := range t.Rows {
		if i < leadingRows || len(differences(row.Settings, t.Defaults)) == 0 || len(differences(row.Settings, t.Best)) == 0 {
			first = append(first, row)
		} else {
			rest = append(rest, row)
		}
	}
	return first, rest
}

// Relative is a row's speed, as a multiple of the defaults'.
func (t *Tuning) Relative(r *Row) float64 {
	at := slices.IndexFunc(t.Rows, func(row *Row) bool { return len(differences(row.Settings, t.Defaults)) == 0 })
	return r.PerSecond.Median / t.Rows[at].PerSecond.Median
}

// WritePage writes the results as one HTML page that needs no other file. The usage is a command that takes up the config file.
func (t *Tuning) WritePage(to io.Writer, usage string) error {
	var fastest float64
	for _, row := range t.Rows {
		fastest = max(fastest, min(row.PerSecond.Max, 1.25*row.PerSecond.Median)) // one lucky run must not shrink all bars
	}
	first, rest := t.leading()
	return pages.Parse(pageSource, template.FuncMap{
		"width": func(speed float64) float64 { return 100 * speed / fastest },
		"mib":   func(bytes uint64) float64 { return float64(bytes) / (1 << 20) },
		"words": strings.Fields, "name": t.Name, "relative": t.Relative,
	}).Execute(to, map[string]any{"Tuning": t, "Usage": usage, "First": first, "Rest": rest})
}
