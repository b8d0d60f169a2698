package config

import "fmt"

// Engine is a fuzzer.
type Engine string

// The engines.
const (
	AFL       Engine = "afl"
	LibFuzzer Engine = "libfuzzer"
)

// EngineVariable has the link of a harness write a bundle for that engine.
const EngineVariable = prefix + "ENGINE"

// ParseEngine reads the name of one.
func ParseEngine(name string) (engine Engine, err error) {
	if err := oneOf(&engine, name, AFL, LibFuzzer); err != nil {
		return "", fmt.Errorf("there is no engine %q: %w", name, err)
	}
	return engine, nil
}

// LinkedEngine is the one that the compiler is to link for, from the variable or the file. It is empty if none is set.
func LinkedEngine() (Engine, error) {
	v, err := gather(nil)
	if err != nil || v.GetString("engine") == "" {
		return "", err
	}
	engine, err := ParseEngine(v.GetString("engine"))
	if err != nil {
		return "", fmt.Errorf("%s: %w", EngineVariable, err)
	}
	return engine, nil
}
