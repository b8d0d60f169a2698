package main

import "strings"

func jsonOfSize(name string, bytes int) target {
	const item = `{"id": 12345, "tags": ["a", "b"], "x": -2.5e3},`
	return target{name: name, like: "json", cxx: true, flags: []string{sources + "json.cpp"}, args: []string{"@@"},
		seeds: texts("[" + strings.Repeat(item, bytes/len(item)) + "0]"), replayOnly: true}
}

func growing(name, like, blocks string, flags ...string) target {
	return target{name: name, like: like, flags: append(flags, sources+"growing.c"), args: []string{"@@"}, seeds: texts(blocks + " blocks"), replayOnly: true}
}

// growingTargets come in pairs: a usual size, and ten times that.
var growingTargets = []target{
	jsonOfSize("input-1k", 1000), jsonOfSize("input-10k", 10_000),
	growing("live-1k", "functions-200", "1000"), growing("live-10k", "functions-200", "10000"),
	growing("early-10k", "", "60", "-DEARLY=10000"), growing("early-100k", "", "60", "-DEARLY=100000"),
	growing("functions-200", "", "60"), growing("functions-2000", "", "60", "-DLARGE"),
}

func (b *bench) growth() error {
	r, err := interleave(b.runs, b.choose(growingTargets...), []side{plainSide, asanSide, defaultSide}, func(t target, s side, _ int) (measurement, error) {
		return b.replay(t, s, func([]byte) {})
	})
	if err == nil {
		r.print("Growth", medianOf("µs", "%.0f", func(m measurement) float64 { return 1e6 / m.perSecond }), times(plainSide), times(asanSide))
	}
	return err
}
