package config

import "fmt"

// FuzzerName names AFL++ or libFuzzer. The user's flag and variable call it the engine.
type FuzzerName string

// The fuzzers.
const (
	AFL       FuzzerName = "afl"
	LibFuzzer FuzzerName = "libfuzzer"
)

// ASanDefaults are the options that a program has on by default under the fuzzer, beyond ours. libFuzzer
// keeps ASan's own defaults, where AFL++ switches these two checks off.
func (f FuzzerName) ASanDefaults() string {
	if f == LibFuzzer {
		return DetectLeaks + "=1:" + DetectAfterReturn + "=1"
	}
	return ""
}

// FuzzerVariable has the link of a harness write a bundle for that fuzzer.
const FuzzerVariable = prefix + "ENGINE"

// ParseFuzzer reads the name of one.
func ParseFuzzer(name string) (fuzzer FuzzerName, err error) {
	if err := oneOf(&fuzzer, name, AFL, LibFuzzer); err != nil {
		return "", fmt.Errorf("there is no engine %q: %w", name, err)
	}
	return fuzzer, nil
}

// LinkedFuzzer is the one that the compiler is to link for, from the variable or the file. It is empty if none is set.
func LinkedFuzzer() (FuzzerName, error) {
	v, err := gather(nil)
	if err != nil || v["engine"] == "" {
		return "", err
	}
	fuzzer, err := ParseFuzzer(v["engine"])
	if err != nil {
		return "", fmt.Errorf("%s: %w", FuzzerVariable, err)
	}
	return fuzzer, nil
}
