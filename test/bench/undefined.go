package main

// undefined compares harnesses that have ASan's and UBSan's checks on both sides, under each fuzzer.
func (b *bench) undefined() error {
	const sanitizers = "-fsanitize=address,undefined"
	all, err := b.sharedHarnesses("-ubsan", false)
	if err != nil || len(all) == 0 {
		return err
	}
	for i := range all {
		all[i].sanitizers = sanitizers
	}
	forAFL, err := b.persistentTargets("-ubsan", sanitizers)
	if err != nil {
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
