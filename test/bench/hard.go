package main

import (
	"os"
	"slices"
)

// These parts measure the cases in which the usual gains are smallest.

func fontSeed() ([][]byte, error) {
	font, err := os.ReadFile("/usr/share/fonts/truetype/glyphicons/glyphicons-halflings-regular.ttf")
	return [][]byte{font}, err
}

func (b *bench) crashes() error {
	all := b.choose(
		target{name: "truetype", flags: []string{sources + "truetype.c", "-lm"}, args: []string{"@@"}, seeds: fontSeed},
		target{name: "overflows", flags: []string{sources + "overflows.c"}, args: []string{"@@"}, seeds: texts("(a (b c)) ")})
	r, err := interleave(b.runs, all, b.chooseSides(plainSide, defaultSide, patternSide), b.campaign)
	if err == nil && len(all) > 0 {
		r.print("Many crashes", speed, times(plainSide), checked,
			onlyOurs(medianOf("crashed", "%.0f%%", func(m measurement) float64 { return percent(m.trace.Crashes, m.trace.Executions) })))
	}
	return err
}

func (b *bench) tree() error {
	all := b.choose(target{name: "sparse", flags: []string{sources + "sparse.c"}, args: []string{"@@"}, seeds: texts("text")})
	shadow := ours("minshadow", "RESET=fork", "STORE=minshadow")
	r, err := interleave(b.runs, all, []side{plainSide, shadow, ours("rbtree", "RESET=fork", "STORE=rbtree"), forkSide, defaultSide}, b.campaign)
	if err == nil && len(all) > 0 {
		r.print("A sparse heap", speed, times(plainSide), times(shadow), store)
	}
	return err
}

// sharedHarnesses are those that run under both fuzzers. The suffix tells builds with other flags apart.
func (b *bench) sharedHarnesses(suffix string, withHeldOut bool) ([]target, error) {
	all, err := b.recipesIn("test/bench/harnesses")
	all = slices.DeleteFunc(all, func(t target) bool {
		return !listed("cmark,expat,libpng1.6", t.name) && (!withHeldOut || !t.isHeldOut())
	})
	for i := range all {
		all[i].name += suffix
	}
	return all, err
}

// persistentTargets are the same for AFL++, with these flags besides the usual. Those that are held out get no other flags.
func (b *bench) persistentTargets(suffix, flags string) ([]target, error) {
	all, err := b.sharedHarnesses(suffix+"-afl", flags == "")
	for i := 0; i < len(all) && err == nil; i++ {
		all[i].recipeEnv = []string{"CFLAGS=-O2 -g " + flags, "CXXFLAGS=-O2 -g " + flags, "LIB_FUZZING_ENGINE=-fsanitize=fuzzer"}
		all[i], err = b.described(all[i])
		all[i].args = nil
	}
	return all, err
}

// persistent runs libFuzzer's harnesses under AFL++, whose driver keeps one process for many inputs.
func (b *bench) persistent() error {
	all, err := b.persistentTargets("", "")
	if err != nil || len(all) == 0 {
		return err
	}
	r, err := interleave(b.runs, all, b.chooseSides(plainSide, asanSide, defaultSide), b.campaign)
	if err == nil {
		r.print("Harnesses under AFL++", speed, times(plainSide), times(asanSide), stability)
		r.printHeldOutApart("the harnesses")
	}
	return err
}
