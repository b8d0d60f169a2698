// Package pages holds what all our web pages share: one style, the parts of a live page, and the chart library uPlot, under its own licence.
package pages

import (
	"embed"
	"html/template"
)

// Files are for a page that is served.
//
//go:embed style.css page.css live.js uplot
var Files embed.FS

//go:embed head.html
var head string

// Parse reads the templates of pages that need no other file. They may begin with {{template "head" TITLE}}.
func Parse(text string, functions template.FuncMap) *template.Template {
	style, _ := Files.ReadFile("style.css") // it is embedded
	t := template.New("").Funcs(functions).Funcs(template.FuncMap{"style": func() template.CSS { return template.CSS(style) }})
	return template.Must(t.Parse(head + text))
}
