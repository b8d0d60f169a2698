package files

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/sanshift/sanshift/test/kit"
)

// wantPrinted runs the inputs a few times under a fuzzer, with each reset. Every line that one prints has to hold its phrase.
func (j jail) wantPrinted(bundle string, variables []string, scriptsAndPhrases ...string) (warnings string) {
	j.Helper()
	var scripts, phrases []string
	for i := 0; i < len(scriptsAndPhrases); i += 2 {
		scripts, phrases = append(scripts, "#"+string(rune('0'+i/2))+"\n"+scriptsAndPhrases[i]), append(phrases, scriptsAndPhrases[i+1])
	}
	for _, reset := range []string{"fork", "rewind"} {
		printed, o := j.showMaps(j.inputs("inputs", slices.Repeat(scripts, 4)...), append(variables, "SANSHIFT_RESET="+reset), bundle)
		if len(printed) < 4*len(scripts) {
			j.Fatalf("%s: %v", reset, o)
		}
		for _, line := range printed {
			if phrase := phrases[line[1]-'0']; !strings.Contains(line, phrase) {
				j.Fatalf("%s: want %q in %q\n%s", reset, phrase, line, o.Stderr)
			}
		}
		warnings = o.Stderr
	}
	return warnings
}

func TestACrashAfterAWriteIsListedAndItsCommandRepeatsIt(t *testing.T) {
	onEach(t, []machine{user, container}, func(j jail) {
		j.keepsFiles()
		seeds, out := j.inputs("seeds", "#0\nlook notes", "#1\ntrip"), j.path("out")
		kit.WantWords(j.T, j.run("sanshift", "fuzz", program(j.T), "-i", seeds, "-o", out, "-E", "1", "--", "@@"), 3, "heap-buffer-overflow")
		bug := kit.ListedBugs(j.T, out, "bugs")[0]
		for range 2 {
			kit.WantBug(j, j.run("sh", "-c", bug.Command), "heap-buffer-overflow")
		}
		if j.name == user.name { // the container's filter refuses a debugger
			o := j.run("sanshift", "debug", out, bug.ID, "--batch")
			kit.WantPhrases(j.T, o.Stderr, "heap-buffer-overflow", "gone afterwards")
		}
	})
}

func TestByHandAndUnderLibFuzzerFilesAreReal(t *testing.T) {
	onEach(t, []machine{user}, func(j jail) {
		input := j.inputs("inputs", "#0\nappend notes +") + "/0000"
		oracles := kit.MakeOnce(j.T, "files-oracles", `SANSHIFT_ENGINE=libfuzzer SANSHIFT_ORACLES=undefined sanshift-cc -w -DHARNESS -fsanitize=fuzzer files.c -o "$OUT"`)
		j.run(program(j.T), input)
		j.run(oracles, "-runs=1", "-detect_leaks=0", input)
		j.run("SANSHIFT_FILES=private", program(j.T), input)
		// The oracle has run it too, in private.
		if got := kit.Read(j, j.path("around/work/notes")); got != "mine\n++" {
			j.Errorf("got %q", got)
		}
	})
}

func TestAWriteThatCannotBePrivateIsRefusedAndToldOnce(t *testing.T) {
	onEach(t, []machine{container}, func(j jail) {
		j.keepsFiles()
		file := j.path("around/beside/file")
		warnings := j.wantPrinted(program(j.T), nil,
			"write "+file+" x\nunlink "+file+"\ntruncate ../beside/file", "write=-30 unlink=-30 truncate=-30",
			"chmod "+file+"\ntouch "+file+"\nfchmod "+file+"\nmark "+file+" x", "chmod=-30 touch=-30 fchmod=-30 mark=-30",
			"symlink out "+file+"\nappend out x\nlink "+file+" hard\nfork "+file+" x", "symlink=0 append=-30 link=-30 fork=256",
			"mkdir "+j.path("around")+"\nunlink "+file+"-not\nwrite /dev/null x", "mkdir=-17 unlink=-2 write=0")
		if strings.Count(warnings, "sanshift:") != 1 || !strings.Contains(warnings, file+" was refused") || !strings.Contains(warnings, "SANSHIFT_REAL_PATHS") {
			j.Error(warnings)
		}
		kit.WantPhrases(j.T, j.run("sanshift", "doctor").Stdout, "no overlay", "other writes are refused")
	})
}

func TestNoPathLeadsOutOfAnOverlay(t *testing.T) {
	onEach(t, []machine{user, root}, func(j jail) {
		j.keepsFiles()
		// The program's parent is its template, whose own parent is outside.
		outside := "/proc/$(cut -d' ' -f4 /proc/$(cut -d' ' -f4 /proc/$PPID/stat)/stat)/root" + j.path("around/work/notes")
		kit.Write(j, j.dir, "escape", "echo x >>"+outside+"; umount -l "+j.dir+"; echo x >>"+j.path("around/work/notes"))
		j.wantPrinted(program(j.T), nil, "shell /dev/null ;.${IFS}"+j.path("escape"), "shell=")
	})
}

func TestTemporaryFilesAreAnInputsOwnWhateverTheirPath(t *testing.T) {
	onEach(t, machines, func(j jail) {
		name := "/var/tmp/" + j.dir[strings.LastIndex(j.dir, "/")+1:]
		warnings := j.wantPrinted(program(j.T), nil,
			"make "+name+" x\nmkdir "+name+".d\nmake "+name+".d/file x\ntmpfile", "make=0 mkdir=0 make=0 tmpfile=",
			"shell $TMPDIR/file x\nlook "+name, "shell=0 look=-2")
		if warnings != "" {
			j.Error(warnings)
		}
		// afl-showmap has killed the bundle.
		kit.Eventually(j, "the private folders were gone", func() bool { return kit.FilesNamed(j.T, j.path("tmp/*")) == nil })
	})
}

func TestRealPathsLogsAndProfilesAreWritten(t *testing.T) {
	onEach(t, []machine{user, container}, func(j jail) {
		kit.Write(j, j.path("around/beside"), "unit.gcno", "")
		j.wantPrinted(program(j.T), []string{"SANSHIFT_REAL_PATHS=deep:other", "LLVM_PROFILE_FILE=profiles/%p.profraw", "UBSAN_OPTIONS=log_path=../log"},
			"write private x\nwrite deep/new real\nwrite other real", "write=0 write=0 write=0",
			"write profiles/12.profraw real\nwrite ../log.12 real\nwrite ../beside/unit.gcda real\nwrite any.gcda x", "write=0 write=0 write=0 write=0")
		var real []string
		for path, content := range kit.FilesBelow(j.T, j.path("around")) {
			if content != "mine\n" && content != "" {
				real = append(real, path)
			}
		}
		slices.Sort(real)
		if !slices.Equal(real, []string{"beside/unit.gcda", "log.12", "work/deep/new", "work/other", "work/profiles/12.profraw"}) {
			j.Errorf("got %q", real)
		}
		kit.WantRefusal(j, j.run("sanshift", "corpus", "replay", program(j.T), j.path("inputs"), "--real-paths", "missing"), "missing", "does not exist")
	})
}

func TestAnInputMayWriteOnlySoMuch(t *testing.T) {
	onEach(t, []machine{user, container}, func(j jail) {
		warnings := j.wantPrinted(program(j.T), []string{"SANSHIFT_WRITE_LIMIT_MB=3"}, "fill large\nfill more", " fill=0", "make small x", "make=0")
		if strings.Count(warnings, "SANSHIFT_WRITE_LIMIT_MB") != 1 {
			j.Error(warnings)
		}
	})
}

func TestAnInputMayRemoveWhatTheSnapshotHasOpen(t *testing.T) {
	onEach(t, machines, func(j jail) {
		j.keepsFiles()
		j.wantPrinted(program(j.T), []string{"START_UP=write kept abcd\nhold kept"},
			"unlink kept", "unlink=0", "held M\nmake kept x\nlook notes", "held=1 make=-17 look=0", "clear ../work", "clear=")
	})
}

func TestAHarnessMeetsFreshFilesInEachRound(t *testing.T) {
	onEach(t, []machine{user, container}, func(j jail) {
		j.keepsFiles()
		j.wantPrinted(harness(j.T), nil, "make left x", "make=0", "make tidy x\nunlink tidy", "make=0 unlink=0", "look left\nunlink notes", "look=-2 unlink=0")
	})
}

func TestAProgramThatWritesNothingGetsNoSandbox(t *testing.T) {
	onEach(t, []machine{user, container}, func(j jail) {
		o := j.run("sanshift", "corpus", "replay", program(j.T), j.inputs("inputs", "#0\nwrite /dev/null x\nmkdir deep\noverflow"), "-o", j.path("list"))
		if bugs := kit.ListedBugs(j.T, j.path("list")); len(bugs) != 1 || strings.Contains(bugs[0].Command, "SANSHIFT_FILES") {
			j.Errorf("got %+v from %v", bugs, o)
		}
	})
}

// The real file has each of these crash a set number of times, as chance might.
func TestACrashThatWasReportedOnceIsListed(t *testing.T) {
	onEach(t, []machine{user}, func(j jail) {
		for name, command := range map[string][]string{
			"unconfirmed": {"corpus", "replay", "--reset", "rewind"},
			"forked":      {"corpus", "replay", "--reset", "fork"},
			"seed":        {"fuzz", "-E", "1", "-i"},
		} {
			real := j.path(name)
			kit.Check(j, os.Mkdir(real, 0o777))
			// The longest input and the shortest are tried first, to see that the program reads.
			inputs := j.inputs(name+".in", "#", "#1\n!mkdir "+real+"/once\noverflow")
			list, line := real+".out", slices.Concat([]string{"sanshift"}, command, []string{program(j.T), inputs})
			if name == "seed" {
				list, line = real+".out/bugs", slices.Concat([]string{"sanshift"}, command, []string{inputs, program(j.T)})
			}
			o := j.run(append(line, "--real-paths", real, "-o", real+".out")...)
			if bugs := kit.ListIn(j.T, list); len(bugs.Bugs) != 1 || bugs.Bugs[0].Frames[0].Function != "act" || len(bugs.Unrepeated) > 0 || o.Status.ExitStatus() != 3 {
				j.Errorf("%s: got %+v from %v", name, bugs, o)
			}
		}
	})
}
