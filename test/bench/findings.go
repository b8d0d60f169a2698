package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sanshift/sanshift/forksrv"
)

// plant puts a bug into a copy of one of a library's files, before a statement that the seeds do not reach.
type plant struct{ folder, file, before string }

func withBug(name string, p plant) target {
	t := targets[slices.IndexFunc(targets, func(t target) bool { return t.name == name })]
	t.name, t.plant = name+"-bug", &p
	return t
}

var plantedTargets = []target{
	withBug("stb_image", plant{"/usr/include", "stb/stb_image.h", "if (sz != 1 && sz != 9) goto errorEnd;"}),     // a TGA with a palette
	withBug("json", plant{"/usr/include", "nlohmann/detail/input/lexer.hpp", `add('\t');`}),                      // an escaped tab
	withBug("duktape", plant{"/usr/share/duktape", "duktape.c", "label_id = comp_ctx->curr_func.label_next++;"}), // a label or a loop
}

// apply makes the copy below a folder, and returns the flags that compile it in the original's place.
func (p *plant) apply(folder string, flags []string) ([]string, error) {
	original, changed := filepath.Join(p.folder, p.file), filepath.Join(folder, p.file)
	text, err := os.ReadFile(original)
	if err == nil && strings.Count(string(text), p.before) != 1 {
		err = fmt.Errorf("%s has changed: choose another place for the bug", original)
	}
	text = []byte(strings.Replace(string(text), p.before, "planted_overflow(); "+p.before, 1))
	err = errors.Join(err, os.MkdirAll(filepath.Dir(changed), 0o755), os.WriteFile(changed, text, 0o644))
	flags = append([]string{"-I" + folder, "-include", sources + "plant.h"}, flags...)
	if at := slices.Index(flags, original); at >= 0 {
		flags[at] = changed
	}
	return flags, err
}

var foundAt = regexp.MustCompile(`time:(\d+)`)

// judge runs what a campaign has saved through our bundle, so that all sides' edges and bugs are counted alike.
func (b *bench) judge(t target, s side, m *measurement) error {
	bundle, err := b.program(t, ourBuild)
	if err != nil {
		return err
	}
	server, err := forksrv.Start(context.Background(), forksrv.Options{Bundle: bundle, Args: t.args})
	if err != nil {
		return err
	}
	defer server.Close()
	reached := map[int]bool{}
	m.firstFinding = math.Inf(1)
	saved, _ := filepath.Glob(filepath.Join(b.output(t, s), "default", "*", "id*"))
	for _, path := range saved {
		input, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		r, err := server.Run(context.Background(), input)
		if err != nil {
			return err
		}
		for edge, count := range r.Coverage {
			if count != 0 {
				reached[edge] = true
			}
		}
		if report := r.Report(); strings.Contains(path, "/crashes/") && report != nil && strings.Contains(report.Text, "planted_overflow") {
			milliseconds, _ := strconv.ParseFloat(foundAt.FindStringSubmatch(filepath.Base(path))[1], 64)
			m.firstFinding = min(m.firstFinding, milliseconds/1000)
		}
	}
	m.edges = float64(len(reached))
	return nil
}

var secondsToFinding = column{"seconds to the finding, in each run", func(r results, t target, s side) string {
	seconds := slices.Sorted(slices.Values(r.values(t, s, func(m measurement) float64 { return m.firstFinding })))
	return strings.ReplaceAll(strings.Trim(fmt.Sprintf("%.2f", seconds), "[]"), "+Inf", "none")
}}

func (b *bench) findings() error {
	r, err := interleave(max(b.runs, 5), b.choose(plantedTargets...), []side{plainSide, asanSide, defaultSide}, func(t target, s side, round int) (measurement, error) {
		m, err := b.campaign(t, s, round)
		if err == nil {
			err = b.judge(t, s, &m)
		}
		return m, err
	})
	if err != nil {
		return err
	}
	r.print(fmt.Sprintf("A planted bug, in %d seconds", b.seconds), speed,
		column{"edges", func(r results, t target, s side) string {
			return spread("%.0f", r.values(t, s, func(m measurement) float64 { return m.edges }))
		}},
		secondsToFinding)
	return nil
}
