package main

import "slices"

// undefined compares harnesses that have ASan's and UBSan's checks on both sides, under each fuzzer.
func (b *bench) undefined() error {
	const sanitizers = "-fsanitize=address,undefined"
	all, err := b.recipesIn("test/bench/harnesses")
	all = slices.DeleteFunc(all, func(t target) bool { return !listed(persistentHarnesses, t.name) })
	var forAFL []target
	for i := 0; i < len(all) && err == nil; i++ {
		t := all[i]
		all[i].name, all[i].sanitizers = t.name+"-ubsan", sanitizers
		t.name, t.recipeEnv = t.name+"-ubsan-afl", []string{"CFLAGS=-O2 -g " + sanitizers, "CXXFLAGS=-O2 -g " + sanitizers, "LIB_FUZZING_ENGINE=-fsanitize=fuzzer"}
		t, err = b.described(t)
		t.args = nil
		forAFL = append(forAFL, t)
	}
	if err != nil || len(all) == 0 {
		return err
	}
	r, err := interleave(b.runs, all, []side{asanLibFuzzer, ourLibFuzzer}, b.libFuzzerCampaign)
	if err != nil {
		return err
	}
	r.print("With UBSan, under libFuzzer", speed, times(asanLibFuzzer), edges)
	// The flags make AFL++'s plain build a checked one.
	peer := side{name: "AFL++ ASan and UBSan", build: plainBuild}
	if r, err = interleave(b.runs, forAFL, []side{peer, defaultSide}, b.campaign); err == nil {
		r.print("With UBSan, under AFL++", speed, times(peer), stability)
	}
	return err
}
