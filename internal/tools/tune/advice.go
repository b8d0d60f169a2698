package tune

import (
	"cmp"
	"fmt"
)

// largeShare is the least that gets advice.
const largeShare = 0.15

// advise says what a user can do about a cause.
func (p *Profile) advise(c TimeShare) string {
	where := "the program"
	if len(c.Functions) > 0 {
		where = c.Functions[0].Name
	}
	switch {
	// An input that is not rewound pays in other causes too.
	case c.Name == causeReset && p.NotRewound != "":
		return fmt.Sprintf("Only %.0f%% of the inputs are rewound, because %s: avoid that in a build for fuzzing.", 100*p.Rewound, p.NotRewound)
	case c.Share < largeShare:
		return ""
	}
	return map[string]string{
		causeStartUp:   "Each input repeats what the program does before it reads it: let it be rewound, or call __AFL_INIT() after that work.",
		causeProgram:   fmt.Sprintf("The program's own work, most of all in %s: leave out what is not under test, such as checksums, or use smaller inputs.", where),
		causeChecks:    "Build with -O2, keep trusted hot functions out with -fsanitize-ignorelist, or try SANSHIFT_GATE=pattern, which finds less.",
		causeAllocator: fmt.Sprintf("Allocating and first touching memory, most of all in %s, with a peak of %.0f MiB: ask for less, or allocate once before the input is read.", where, float64(p.RSSBytes)/(1<<20)),
		causeReset:     "Undoing what each input writes: keep large tables constant, or fill them before the input is read.",
		causeCalls:     fmt.Sprintf("System calls, most of all from %s: take sleeps, logs and temporary files out of a build for fuzzing.", where),
		causeSecond:    cmp.Or(crashAdvice(p.Crashes), "Inputs run again, for oracles, proofs or samples: leave an oracle out, or raise SANSHIFT_SAMPLE_EVERY."),
		causeHandOver:  "Passing inputs between processes. The program is so quick that only more instances would help.",
	}[c.Name]
}

func crashAdvice(crashes int) string {
	if crashes == 0 {
		return ""
	}
	return fmt.Sprintf("%d of the inputs crash, and each runs again to confirm that: fix those bugs first.", crashes)
}
