// Package config reads the settings: from flags, then SANSHIFT_* variables, then a file.
package config

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/sanshift/sanshift/gate"
	"github.com/sanshift/sanshift/internal/bundle/variants"
	"github.com/sanshift/sanshift/profiler"
)

// Auto leaves a setting to the profiler.
const Auto = "auto"

// Version is the format of config files. A file may state it under "version".
const Version = 1

// TokenKey is that of the one setting which is a secret.
const TokenKey = "token"

// DefaultRSSLimitMB is that of the setting.
const DefaultRSSLimitMB = 2560

const prefix = "SANSHIFT_"

// Settings are the user's choices.
type Settings struct {
	Store       profiler.Store // or Auto
	Reset       profiler.Reset // or Auto
	Gate        gate.Mode
	Policy      string
	SampleEvery int
	RSSLimitMB  int
	HeapGiB     int // 0 is Auto
	GateAudit   float64
	// GateStays keeps a gate in use where it does not pay.
	GateStays  bool
	Trace      string
	Unrepeated string
	// LeaksOnce has the first input with each leak saved, and none count as a crash. LeaksCrash has every leak count as one. With
	// neither, a campaign counts them once, and all else as crashes.
	LeaksOnce, LeaksCrash bool
	// ShallowOnce and ShallowCrash say the same of the other findings that a program can get past, such as UBSan's.
	ShallowOnce, ShallowCrash bool
	// SkipsBounds turns off the checks for overflows that touch no redzone.
	SkipsBounds bool
	// These two are for the library and the commands. A fuzzer has its own.
	TimeoutMs, MaxInputBytes int
	Listen, Token            string
	// Socket is where the program gets its input, if not in a file.
	Socket string
	// Files says whether the program's changes to files are undone, but for those within the absolute RealPaths.
	Files        string
	RealPaths    []string
	WriteLimitMB int
}

// The values of Settings.Files. With Auto, files are real only in a run by hand, and under libFuzzer.
const (
	PrivateFiles = "private"
	RealFiles    = "real"
)

// Key describes one setting.
type Key struct {
	Name    string
	Default string
	Help    string
	set     func(s *Settings, value string) error
}

// Keys lists every setting.
var Keys = []Key{
	{"store", Auto, fmt.Sprintf("auto, or one of %s", strings.Join(variants.Names(variants.Stores()), ", ")), func(s *Settings, v string) error {
		return oneOf(&s.Store, v, stores...)
	}},
	{"reset", Auto, "auto, fork or rewind", func(s *Settings, v string) error {
		return oneOf(&s.Reset, v, Auto, profiler.Fork, profiler.Rewind)
	}},
	{"gate", "off", "off, pattern, counts or coverage", func(s *Settings, v string) error {
		return oneOf(&s.Gate, v, gate.Off, gate.Pattern, gate.Counts, gate.Coverage)
	}},
	{"gate_audit", "1", "the percentage of seen patterns that a gate checks anyway", func(s *Settings, v string) (err error) {
		if s.GateAudit, err = strconv.ParseFloat(strings.TrimSuffix(v, "%"), 64); err != nil || !(s.GateAudit >= 0 && s.GateAudit <= 100) {
			return errors.New("give a percentage from 0 to 100, such as 0.5")
		}
		return nil
	}},
	{"gate_use", Auto, "auto: a gate steps aside while it does not pay; or always", func(s *Settings, v string) error {
		err := oneOf(&v, v, Auto, "always")
		s.GateStays = v == "always"
		return err
	}},
	{"policy", "measured", "measured or threshold", func(s *Settings, v string) error {
		return oneOf(&s.Policy, v, "measured", "threshold")
	}},
	{"heap_gib", Auto, "the heap class: auto, 1, 4, 8 or 16", func(s *Settings, v string) error {
		err := oneOf(&v, v, Auto, "1", "4", "8", "16")
		s.HeapGiB, _ = strconv.Atoi(v)
		return err
	}},
	{"sample_every", "1000", "executions between samples", func(s *Settings, v string) error {
		return wholeNumber(&s.SampleEvery, v, 1)
	}},
	{"rss_limit_mb", fmt.Sprint(DefaultRSSLimitMB), "resident memory past which an input is out of memory", func(s *Settings, v string) error {
		return wholeNumber(&s.RSSLimitMB, v, 0)
	}},
	{"trace", "", "a file that gains a JSON line for each sample", func(s *Settings, v string) error {
		s.Trace = v
		return nil
	}},
	{"unrepeated", "", "the folder for inputs whose crash did not repeat", func(s *Settings, v string) error {
		s.Unrepeated = v
		return nil
	}},
	{"leaks", Auto, "auto, crash, or once: save the first input with each leak, and go on", func(s *Settings, v string) error {
		err := oneOf(&v, v, Auto, "crash", "once")
		s.LeaksOnce, s.LeaksCrash = v == "once", v == "crash"
		return err
	}},
	{"shallow", Auto, "auto, crash, or once: the same for other findings that the program gets past, such as UBSan's", func(s *Settings, v string) error {
		err := oneOf(&v, v, Auto, "crash", "once")
		s.ShallowOnce, s.ShallowCrash = v == "once", v == "crash"
		return err
	}},
	{"bounds", "on", "on, or off: whether to find the overflows that stock ASan cannot see", func(s *Settings, v string) error {
		err := oneOf(&v, v, "on", "off")
		s.SkipsBounds = v == "off"
		return err
	}},
	{"socket", "", "tcp:PORT, udp:PORT or unix:PATH: the input arrives at the socket that the program binds there", func(s *Settings, v string) (err error) {
		s.Socket, err = parseSocket(v)
		return err
	}},
	{"files", Auto, "auto, private or real: whether what an input does to files is undone", func(s *Settings, v string) error {
		return oneOf(&s.Files, v, Auto, PrivateFiles, RealFiles)
	}},
	{"real_paths", "", "files and folders that the program writes for real, with colons between them", func(s *Settings, v string) error {
		for path := range strings.FieldsFuncSeq(v, func(r rune) bool { return r == ':' }) {
			whole, err := filepath.Abs(path)
			s.RealPaths = append(s.RealPaths, whole)
			if err != nil {
				return err
			}
		}
		return nil
	}},
	{"write_limit_mb", "256", "how much an input may write to private files", func(s *Settings, v string) error {
		return wholeNumber(&s.WriteLimitMB, v, 1)
	}},
	{"timeout_ms", "1000", "how long an input may run", func(s *Settings, v string) error {
		return wholeNumber(&s.TimeoutMs, v, 1)
	}},
	{"max_input_bytes", "1048576", "the size of the largest input", func(s *Settings, v string) error {
		return wholeNumber(&s.MaxInputBytes, v, 1)
	}},
	{"listen", "", "HOST:PORT, or the path of a Unix socket (default ./sanshift.sock)", func(s *Settings, v string) error {
		s.Listen = v
		return nil
	}},
	{TokenKey, "", "the secret that clients at a port must send (default a new one, which is printed)", func(s *Settings, v string) error {
		s.Token = v
		return nil
	}},
}

// Stores lists every store.
var Stores = func() (names []profiler.Store) {
	for _, v := range variants.Stores() {
		names = append(names, profiler.Store(v.Name))
	}
	return names
}()

var stores = append([]profiler.Store{Auto}, Stores...)

// ParseStore reads the name of a store, or Auto.
func ParseStore(name string) (store profiler.Store, err error) {
	if err := oneOf(&store, name, stores...); err != nil {
		return "", fmt.Errorf("there is no store %q: %w", name, err)
	}
	return store, nil
}

// ReplayVariable names a folder of inputs that a bundle is to run in a row, in place of what it would do.
const ReplayVariable = prefix + "REPLAY"

// readElsewhere are the variables that are no settings of a run.
var readElsewhere = []string{"config", "oracles", "clang", "qemu", "engine", "cache_mb"}

// onlyVariables are those of them that a file cannot set.
var onlyVariables = []string{"config", "clang", "qemu", "cache_mb"}

func oneOf[T ~string](out *T, value string, choices ...T) error {
	*out = T(strings.ToLower(value))
	if slices.Contains(choices, *out) {
		return nil
	}
	return errors.New("choose from " + strings.ReplaceAll(strings.Trim(fmt.Sprint(choices), "[]"), " ", ", "))
}

func wholeNumber(out *int, value string, least int) error {
	number, err := strconv.ParseFloat(value, 64)                       // JSON has only these
	if whole, wholeErr := strconv.ParseInt(value, 0, 64); err != nil { // such as 0x10 and 1_000
		number, err = float64(whole), wholeErr
	}
	if *out = int(number); err != nil || float64(*out) != number || *out < least || *out > 1<<30 {
		return fmt.Errorf("give a whole number from %d to %d", least, 1<<30)
	}
	return nil
}

// Load reads the settings. Those given, by key, come before all others.
func Load(given map[string]string) (Settings, error) {
	var s Settings
	for name := range given {
		if !isKnown(name) {
			return s, fmt.Errorf("%q is no setting: choose from %s", name, keyNames(", "))
		}
	}
	if err := checkVariables(os.Environ()); err != nil {
		return s, err
	}
	v, err := gather(given)
	if err != nil {
		return s, err
	}
	for _, key := range Keys {
		value, isSet := v[key.Name]
		value = strings.TrimSpace(value)
		if !isSet {
			value = key.Default
		}
		if err := key.set(&s, value); err != nil {
			where := VariableOf(key.Name)
			if _, ok := given[key.Name]; ok {
				where = key.Name
			} else if os.Getenv(where) == "" {
				where = v["config"] + ": " + key.Name
			}
			return s, fmt.Errorf("%s is %q: %w", where, value, err)
		}
	}
	return s, nil
}

// IsSet tells the user's choice of a setting from its default.
func IsSet(given map[string]string, key string) bool {
	v, err := gather(given)
	_, isSet := v[key]
	return err == nil && isSet
}

// gather gives the values that are set, by key. Those given come first, then the variables, then the config file.
func gather(given map[string]string) (map[string]string, error) {
	values := map[string]string{}
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		if key := strings.ToLower(strings.TrimPrefix(name, prefix)); name == VariableOf(key) && value != "" {
			values[key] = value
		}
	}
	maps.Copy(values, given)
	if values["config"] == "" {
		return values, nil
	}
	inFile, err := ReadFile(values["config"])
	if err != nil {
		return nil, err
	}
	for name, value := range inFile {
		if value.IsList && name != "oracles" {
			return nil, fmt.Errorf("%s: %s is a list: give it one value, since lists are for the plans of `sanshift tune`", values["config"], name)
		}
		if _, isSet := values[name]; !isSet {
			values[name] = strings.Join(value.Items, ",")
		}
	}
	return values, nil
}

func isKnown(name string) bool {
	return slices.Contains(readElsewhere, name) || slices.ContainsFunc(Keys, func(k Key) bool { return k.Name == name })
}

func keyNames(separator string) string {
	var names []string
	for _, key := range Keys {
		names = append(names, key.Name)
	}
	return strings.Join(names, separator)
}

// Oracles is the list that the compiler is to add, from the variable or the file.
func Oracles() (string, error) {
	v, err := gather(nil) // a compiler that says more than clang does fails the tests of a configure script
	return v["oracles"], err
}
