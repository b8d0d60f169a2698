package tune

import (
	_ "embed"
	"html/template"
	"io"
)

//go:embed page.html
var pageSource string

// WritePage writes the results as one HTML page that needs no other file.
func (t *Tuning) WritePage(to io.Writer) error {
	var fastest, largest, mostFaults float64
	for _, row := range t.Rows {
		fastest, largest, mostFaults = max(fastest, row.PerSecond.Max), max(largest, float64(row.RSSBytes)), max(mostFaults, row.PageFaults)
	}
	page, err := template.New("page").Funcs(template.FuncMap{
		"speed":  func(value float64) float64 { return 100 * value / max(fastest, 1) },
		"memory": func(value uint64) float64 { return 100 * float64(value) / max(largest, 1) },
		"faults": func(value float64) float64 { return 100 * value / max(mostFaults, 1) },
		"mib":    func(bytes uint64) float64 { return float64(bytes) / (1 << 20) },
	}).Parse(pageSource)
	if err != nil {
		return err
	}
	return page.Execute(to, t)
}
