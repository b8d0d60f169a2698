package fuzzers

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sanshift/sanshift/test/aflclient"
	"github.com/sanshift/sanshift/test/kit"
)

// The tests in this file stand in for fuzzers that need not be installed.

func TestAFuzzerNeedNotAnswerTheHello(t *testing.T) {
	t.Parallel()
	for name, o := range map[string]aflclient.Options{
		"AFL 2":                   {Manner: aflclient.AFL2, FileInput: true},
		"a segment is left over":  {Manner: aflclient.AFL2},
		"LibAFL with a file":      {Manner: aflclient.LibAFL, FileInput: true},
		"LibAFL with its segment": {Manner: aflclient.LibAFL},
	} {
		t.Run(name, func(t *testing.T) {
			o.Argv = []string{kit.Workload(t), "@@"}
			f := kit.UnderFuzzer(t, o)
			f.WantExit("exit 5", 5)
			f.WantCrash("index 10")
			f.WantExit("exit 6", 6)
		})
	}
}

// impatientFuzzer kills the pid that it is told for one input, and prints the status. A bundle knows it by its KNOWS.
const impatientFuzzer = `#include <signal.h>
	#include <stdio.h>
	#include <unistd.h>
	const char knows[] = KNOWS;
	int main(int argc, char **argv) {
		int requests[2], replies[2], word = 0, pid, status;
		if (pipe(requests) || pipe(replies)) return 1;
		if (fork() == 0) {
			dup2(requests[0], 198), dup2(replies[1], 199), close(requests[1]);
			return execv(argv[1], argv + 1);
		}
		close(replies[1]);
		if (read(replies[0], &status, 4) != 4 || write(requests[1], &word, 4) != 4) return 1;
		if (read(replies[0], &pid, 4) != 4 || pid <= 1 || kill(pid, SIGKILL) || read(replies[0], &status, 4) != 4) return 1;
		printf("status %d\n", status);
	}`

func TestOnlyAFL2IsToldThatAHangWasKilled(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	kit.Write(t, dir, "fuzzer.c", impatientFuzzer)
	kit.Write(t, dir, ".cur_input", "hang 0")
	for knows, want := range map[string]string{"__AFL_SHM_ID": "status 9\n", `__AFL_SHM_FUZZ_ID\0__AFL_SHM_ID`: "status 0\n", "": "status 0\n"} {
		kit.Succeed(t, dir, "clang", `-DKNOWS="`+knows+`"`, "fuzzer.c", "-o", "fuzzer")
		if o := kit.Succeed(t, dir, "./fuzzer", kit.Workload(t), ".cur_input"); o.Stdout != want {
			t.Errorf("%q: want %q, got %v", knows, want, o)
		}
	}
}

func TestAReportIsLoggedUnderThePidThatTheFuzzerWasTold(t *testing.T) {
	t.Parallel()
	for _, fileInput := range []bool{false, true} {
		f := kit.UnderFuzzer(t, aflclient.Options{
			Argv: []string{kit.Workload(t), "@@"}, Manner: aflclient.LibAFL, FileInput: fileInput, Env: []string{"ASAN_OPTIONS=log_path=./asanlog"},
		})
		var log string
		f.OnPid = func(pid int) { log = filepath.Join(f.Dir, fmt.Sprint("asanlog.", pid)) }
		// The slow one has its pid told before there is a report.
		for input, bug := range map[string]string{"index 10": "heap", "global 10": "global", "slowbug 50": "heap"} {
			f.WantExit("exit 5", 5)
			f.WantCrash(input)
			if !strings.Contains(kit.Read(t, log), bug+"-buffer-overflow") {
				t.Errorf("%s: got %s", input, kit.Read(t, log))
			}
			kit.Check(t, os.Remove(log))
		}
		// Reports that the fuzzer leaves are all kept.
		f.WantCrash("index 10")
		f.WantCrash("global 10")
		if logs, _ := filepath.Glob(filepath.Join(f.Dir, "asanlog.*")); len(logs) != 2 {
			t.Errorf("got %v", logs)
		}
	}
}

func TestAnInputIsAsLargeAsTheFuzzersSegmentAllows(t *testing.T) {
	t.Parallel()
	for _, room := range []int{64, 3 << 20} {
		f := kit.UnderFuzzer(t, aflclient.Options{Argv: []string{kit.Workload(t), "@@"}, InputRoom: room})
		f.WantExit(strings.Repeat(" ", room-len("exit 42"))+"exit 42", 42)
		f.WantCrash(strings.Repeat(" ", room-len("index 10")) + "index 10")
		if !f.SharedInput {
			t.Error("the segment was declined")
		}
	}
}

func TestAMutatorThatSendsInputsItselfIsNotWrittenOver(t *testing.T) {
	t.Parallel()
	const compile = `clang -shared -fPIC mutator.c -o "$OUT"`
	plain := "AFL_CUSTOM_MUTATOR_LIBRARY=" + kit.MakeOnce(t, "mutates.so", compile)
	sends := plain + ";" + kit.MakeOnce(t, "sends.so", compile+" -Dafl_custom_fuzz=afl_custom_fuzz_send")
	for variable, shared := range map[string]bool{plain: true, sends: false, "AFL_PYTHON_MODULE=unknown": false} {
		f := kit.UnderFuzzer(t, aflclient.Options{Argv: []string{kit.Workload(t), "@@"}, Env: []string{variable}})
		f.WantExit("exit 4", 4)
		if f.SharedInput != shared {
			t.Errorf("%s: shared input is %v", variable, f.SharedInput)
		}
	}
	kit.WantRefusal(t, kit.Run(t, "", sends, "AFL_CUSTOM_MUTATOR_LATE_SEND=1", "bash", "-c", kit.Workload(t)+" 198</dev/null 199>/dev/null"), "unset AFL_CUSTOM_MUTATOR_LATE_SEND")
}

func TestComparisonsAreLoggedInAMapThatHasGrown(t *testing.T) {
	t.Parallel()
	const places, slots, slotSize, newest = 1 << 16, 32, 72, 151_519_232
	asCmpLog := func(size int, more ...string) (f kit.Fuzzed, log func() string, memory []byte) {
		id, memory, err := aflclient.NewSegment(size)
		kit.Check(t, err)
		t.Cleanup(func() { kit.Check(t, unix.SysvShmDetach(memory)) })
		f, log = kit.Logged(t, aflclient.Options{Argv: []string{kit.BugsBundle(t), "@@"}, Env: append(more, fmt.Sprint("__AFL_CMPLOG_SHM_ID=", id), "___AFL_EINS_ZWEI_POLIZEI___=1")})
		f.WantExit("junkjunk", 0)
		return f, log, memory
	}
	for size, warned := range map[int]bool{newest: false, newest + 4*places: true} {
		f, log, memory := asCmpLog(size)
		f.WantExit("morejunk", 0)
		found := false
		for place := range places {
			if hits := memory[2*place] & 63; hits == 2 {
				second := memory[2*places+(place*slots+1)*slotSize:][:slotSize]
				found = found || (bytes.Contains(second, []byte("morejunk")) && bytes.Contains(second, []byte("\x88\x77\x66\x55")) && binary.NativeEndian.Uint32(second[64:]) == 1)
			}
		}
		if !found || strings.Contains(log(), "CmpLog map") != warned {
			t.Errorf("%d bytes: found is %v, and the log has %q", size, found, log())
		}
	}
	// A campaign goes on without CmpLog.
	if _, log, _ := asCmpLog(2*newest, "__SANSHIFT_COUNT=count"); !strings.Contains(log(), "warning: this AFL++ has a CmpLog map of unknown layout") {
		t.Error(log())
	}
}

// withFutex runs a test under both resets.
func withFutex(t *testing.T, test func(t *testing.T, f kit.Fuzzed)) {
	t.Parallel()
	for _, reset := range []string{"fork", "rewind"} {
		t.Run(reset, func(t *testing.T) {
			t.Parallel()
			test(t, kit.UnderFuzzer(t, aflclient.Options{
				Argv: []string{kit.Workload(t), "@@"}, Manner: aflclient.AFLPlusPlus5, Env: []string{"SANSHIFT_RESET=" + reset, "SANSHIFT_UNREPEATED=apart"},
			}))
		})
	}
}

func TestOrdinaryInputsGoByTheFutex(t *testing.T) {
	withFutex(t, func(t *testing.T, f kit.Fuzzed) {
		inputs, maps := []string{"exit 1", "work 3", "global 1"}, map[string][]byte{}
		const runs = 1200 // past a sample
		for i := range runs {
			input := inputs[i%len(inputs)]
			f.WantOrdinary(input)
			if maps[input] == nil {
				maps[input] = slices.Clone(f.Coverage)
			}
			if !bytes.Equal(maps[input], f.Coverage) {
				t.Fatalf("run %d of %q has another map", i, input)
			}
		}
		if f.ByFutex < runs*9/10 || bytes.Equal(maps["exit 1"], maps["work 3"]) {
			t.Errorf("%d of %d went by the futex, with the maps %v", f.ByFutex, runs, maps)
		}
	})
}

func TestCrashesAndHangsTakeTheFutexOutOfPlay(t *testing.T) {
	withFutex(t, func(t *testing.T, f kit.Fuzzed) {
		for range 3 {
			f.PutFutexInPlay()
			f.WantCrash("index 10")
			f.WantExit("exit 7", 7) // or afl-showmap would still see the crash's status
			f.PutFutexInPlay()
			f.Timeout = 30 * time.Millisecond
			for _, input := range []string{"hang 0", "hang 1"} {
				if r := f.Run(input); !r.TimedOut {
					t.Errorf("%s: got %+v", input, r)
				}
			}
			f.Timeout = time.Minute
			f.WantOrdinary("sleep 50") // although the decoy is dead
		}
		if apart, _ := os.ReadDir(filepath.Join(f.Dir, "apart")); len(apart) != 0 {
			t.Errorf("saved %v", apart)
		}
	})
}

func TestTheFutexStopsTheClockForSecondRuns(t *testing.T) {
	t.Parallel()
	f := kit.UnderFuzzer(t, aflclient.Options{Argv: []string{kit.Workload(t), "@@"}, Manner: aflclient.AFLPlusPlus5, Env: []string{"SANSHIFT_RESET=rewind"}})
	f.PutFutexInPlay()
	f.Timeout = 2900 * time.Millisecond // enough for one run, and not for two
	f.WantCrash("slowbug 1500")
	f.WantExit("exit 3", 3)
}

func TestNoCrashIsLostWhenTheFutexsClockRunsOut(t *testing.T) {
	withFutex(t, func(t *testing.T, f kit.Fuzzed) {
		for i := range 40 {
			f.Timeout = time.Minute
			f.PutFutexInPlay()
			f.Timeout = time.Duration(i*i) * time.Microsecond
			if r := f.Run("work 1"); r.Crashed() {
				t.Fatalf("run %d: got %+v", i, r)
			}
			// As afl-fuzz does, an input that has timed out gets another run with more time.
			input := fmt.Sprint("index 10 #", i)
			if r := f.Run(input); r.TimedOut {
				f.Timeout = time.Minute
				f.WantCrash(input)
			} else if !r.Crashed() {
				t.Fatalf("run %d: got %+v", i, r)
			}
		}
	})
}

func TestChildrenWithTheFutexMayBeKilledAtAnyMoment(t *testing.T) {
	withFutex(t, func(t *testing.T, f kit.Fuzzed) {
		ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
		defer cancel()
		sent := make(chan int, 1)
		go func() { sent <- harass(ctx, f) }()
		for i := 0; ctx.Err() == nil; i++ {
			f.WantOrdinary("work 1")
			if slices.Max(f.Coverage) == 0 {
				t.Fatalf("input %d was answered without a run", i)
			}
			if i%50 == 0 {
				f.WantCrash("index 10")
			}
		}
		if <-sent == 0 || f.ByFutex == 0 {
			t.Error("nothing was killed with the futex in play")
		}
	})
}

func TestNothingOutlivesAFuzzerThatHangsUpWithTheFutexInPlay(t *testing.T) {
	withFutex(t, func(t *testing.T, f kit.Fuzzed) {
		f.PutFutexInPlay()
		processes := f.Descendants()
		kit.Check(t, f.Close())
		kit.WantAllGone(t, processes)
		if !f.Cmd.ProcessState.Success() {
			t.Error(f.Cmd.ProcessState)
		}
	})
}

func TestTheFutexIsDeclinedWhereExitStatusesCount(t *testing.T) {
	t.Parallel()
	f := kit.UnderFuzzer(t, aflclient.Options{Argv: []string{kit.Workload(t), "@@"}, Manner: aflclient.AFLPlusPlus5, Env: []string{"AFL_CRASH_EXITCODE=9"}})
	for range 20 {
		f.WantExit("exit 9", 9)
	}
}
