package generated

import (
	"embed"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"text/template"
)

//go:embed templates support
var files embed.FS

// What a template writes between {{top}} and {{here}} goes in front of the program's function.
const topMark, hereMark = "\x01", "\x02"

var templates = template.Must(template.New("").Funcs(new(writer).functions()).ParseFS(files, "templates/*"))

// piece is what a template is given. Each reads only some of it.
type piece struct {
	Seed       uint64
	Name       string // unique among all programs
	Body, Else string
	Visible    []string // the pointers in scope
	P          string   // where an access begins

	Size, Shift int
	Kept        bool // the object must not be freed at its end

	Type         string
	Count, Bytes int
	Fields       []string
	Touched      []int
	Over         string
}

// Last is the index of an array's last element.
func (p piece) Last() int { return p.Count - 1 }

// writer makes the random choices of one program, and turns pieces into its text.
type writer struct {
	*rand.Rand
	seed      uint64
	cxx       bool
	names     int
	templates *template.Template
	top       strings.Builder
}

func newWriter(seed uint64) *writer {
	w := &writer{Rand: rand.New(rand.NewPCG(seed, 0)), seed: seed}
	w.cxx = w.oneIn(2)
	w.templates = template.Must(templates.Clone()).Funcs(w.functions())
	return w
}

func (w *writer) functions() template.FuncMap {
	return template.FuncMap{
		"top":     func() string { return topMark },
		"here":    func() string { return hereMark },
		"between": w.between,
		"pick":    func(choices ...any) any { return pick(w, choices...) },
		"touch": func(place string) string {
			return fmt.Sprintf(pick(w, "sum += %s;", "sum ^= %s;", "%s = sum;", "%s += 3;"), place)
		},
	}
}

func (w *writer) between(low, high int) int { return low + w.IntN(high-low+1) }
func (w *writer) oneIn(n int) bool          { return w.IntN(n) == 0 }

func pick[T any](w *writer, choices ...T) T { return choices[w.IntN(len(choices))] }

func (w *writer) name() string {
	w.names++
	return fmt.Sprintf("p%d_%d", w.seed, w.names)
}

// oneOf picks a template called KIND/..., or in C++ also KIND++/...
func (w *writer) oneOf(kinds ...string) string {
	var names []string
	for _, t := range templates.Templates() {
		kind, _, _ := strings.Cut(t.Name(), "/")
		if kind, onlyCXX := strings.CutSuffix(kind, "++"); slices.Contains(kinds, kind) && (w.cxx || !onlyCXX) {
			names = append(names, t.Name())
		}
	}
	slices.Sort(names)
	return pick(w, names...)
}

// write fills in a template. The templates are ours, so an error is a mistake in them.
func (w *writer) write(name string, p piece) string {
	if p.Name == "" {
		p.Name = w.name()
	}
	var out strings.Builder
	if err := w.templates.ExecuteTemplate(&out, name, p); err != nil {
		panic(err)
	}
	before, rest, _ := strings.Cut(out.String(), topMark)
	top, after, _ := strings.Cut(rest, hereMark)
	w.top.WriteString(withoutBlankLines(top))
	return withoutBlankLines(before + after)
}

func withoutBlankLines(text string) string {
	var out strings.Builder
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line != "" {
			out.WriteString(line + "\n")
		}
	}
	return out.String()
}
