package kit

import (
	"testing"

	"github.com/sanshift/sanshift/test/aflclient"
)

func (f Fuzzed) WantOrdinary(input string) {
	f.t.Helper()
	if r := f.Run(input); r.TimedOut || r.Crashed() {
		f.t.Fatalf("%q: got %+v", input, r)
	}
}

// PutFutexInPlay returns when the next input will be asked for by the futex.
func (f Fuzzed) PutFutexInPlay() {
	f.t.Helper()
	for range 100 {
		if f.Run("exit 0").NoStatus {
			return
		}
	}
	f.t.Fatal("no input was answered by the futex")
}

// Fuzzed drives a bundle by AFL's protocol. Leading NAME=VALUE words are variables.
type Fuzzed struct {
	*aflclient.Target
	t   testing.TB
	Dir string
}

func UnderFuzzer(t testing.TB, o aflclient.Options) Fuzzed {
	t.Helper()
	if o.Folder == "" {
		o.Folder = t.TempDir()
	}
	target, err := aflclient.Start(o)
	Check(t, err)
	t.Cleanup(func() { Check(t, target.Close()) })
	return Fuzzed{target, t, o.Folder}
}

func (f Fuzzed) Run(input string) aflclient.Result {
	f.t.Helper()
	result, err := f.Target.Run([]byte(input))
	Check(f.t, err)
	return result
}

func (f Fuzzed) WantExit(input string, code int) {
	f.t.Helper()
	if r := f.Run(input); r.TimedOut || r.Status.ExitStatus() != code {
		f.t.Fatalf("%q: got %+v, want exit status %d", input, r, code)
	}
}

func (f Fuzzed) WantCrash(input string) {
	f.t.Helper()
	if r := f.Run(input); !r.Crashed() {
		f.t.Fatalf("%q: got %+v, want a crash", input, r)
	}
}
