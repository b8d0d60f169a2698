// Package config reads the settings: from flags, then SANSHIFT_* variables, then a file.
package config

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/viper"

	"github.com/sanshift/sanshift/gate"
	"github.com/sanshift/sanshift/internal/textfile"
	"github.com/sanshift/sanshift/profiler"
)

// Auto leaves a setting to the profiler.
const Auto = "auto"

// Version is the format of config files. A file may state it under "version".
const Version = 1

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
	Trace       string
	Unrepeated  string
}

// Key describes one setting.
type Key struct {
	Name    string
	Default string
	set     func(s *Settings, value string) error
}

// Keys lists every setting.
var Keys = []Key{
	{"store", Auto, func(s *Settings, v string) error {
		return oneOf(&s.Store, v, Auto, profiler.RBTree, profiler.MinShadow, profiler.Token, profiler.TokenLite, profiler.ASan)
	}},
	{"reset", Auto, func(s *Settings, v string) error {
		return oneOf(&s.Reset, v, Auto, profiler.Fork, profiler.Rewind)
	}},
	{"gate", "off", func(s *Settings, v string) error {
		return oneOf(&s.Gate, v, gate.Off, gate.Pattern, gate.Counts, gate.Coverage)
	}},
	{"gate_audit", "1", func(s *Settings, v string) (err error) {
		if s.GateAudit, err = strconv.ParseFloat(strings.TrimSuffix(v, "%"), 64); err != nil || !(s.GateAudit >= 0 && s.GateAudit <= 100) {
			return cure("give a percentage from 0 to 100, such as 0.5")
		}
		return nil
	}},
	{"policy", "measured", func(s *Settings, v string) error {
		return oneOf(&s.Policy, v, "measured", "threshold")
	}},
	{"heap_gib", Auto, func(s *Settings, v string) error {
		err := oneOf(&v, v, Auto, "1", "4", "8", "16")
		s.HeapGiB, _ = strconv.Atoi(v)
		return err
	}},
	{"sample_every", "1000", func(s *Settings, v string) error {
		return wholeNumber(&s.SampleEvery, v, 1)
	}},
	{"rss_limit_mb", "2560", func(s *Settings, v string) error {
		return wholeNumber(&s.RSSLimitMB, v, 0)
	}},
	{"trace", "", func(s *Settings, v string) error {
		s.Trace = v
		return nil
	}},
	{"unrepeated", "", func(s *Settings, v string) error {
		s.Unrepeated = v
		return nil
	}},
}

// readElsewhere are the variables that are no settings of a run.
var readElsewhere = []string{"config", "oracles", "clang"}

type cure string

func (c cure) Error() string { return string(c) }

func oneOf[T ~string](out *T, value string, choices ...T) error {
	*out = T(strings.ToLower(value))
	if slices.Contains(choices, *out) {
		return nil
	}
	return cure("choose from " + strings.ReplaceAll(strings.Trim(fmt.Sprint(choices), "[]"), " ", ", "))
}

func wholeNumber(out *int, value string, least int) error {
	number, err := strconv.ParseFloat(value, 64) // JSON has only these
	if *out = int(number); err != nil || float64(*out) != number || *out < least || *out > 1<<30 {
		return cure(fmt.Sprintf("give a whole number from %d to %d", least, 1<<30))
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
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		if key, ours := strings.CutPrefix(name, prefix); ours && (key != strings.ToUpper(key) || !isKnown(strings.ToLower(key))) {
			return s, fmt.Errorf("%s is no setting: unset it, or choose from %s", name, strings.ToUpper(prefix+keyNames(", "+prefix)))
		}
	}
	v, err := gather(given)
	if err != nil {
		return s, err
	}
	for _, key := range Keys {
		v.SetDefault(key.Name, key.Default)
		value := strings.TrimSpace(fmt.Sprint(v.Get(key.Name)))
		if err := key.set(&s, value); err != nil {
			where := prefix + strings.ToUpper(key.Name)
			if _, ok := given[key.Name]; ok {
				where = key.Name
			} else if os.Getenv(where) == "" {
				where = v.GetString("config") + ": " + key.Name
			}
			return s, fmt.Errorf("%s is %q: %w", where, value, err)
		}
	}
	return s, nil
}

func gather(given map[string]string) (*viper.Viper, error) {
	v := viper.New()
	v.SetEnvPrefix("sanshift")
	v.AutomaticEnv()
	for name, value := range given {
		v.Set(name, value)
	}
	if file := v.GetString("config"); file != "" {
		return v, readFile(v, file)
	}
	return v, nil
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

func readFile(into *viper.Viper, path string) error {
	format := strings.ToLower(strings.TrimPrefix(filepath.Ext(path), "."))
	if !slices.Contains([]string{"yaml", "yml", "toml", "json"}, format) {
		return fmt.Errorf("%s is in no known format: end its name in .yaml, .toml or .json", path)
	}
	text, err := textfile.Read(path)
	if err != nil {
		return fmt.Errorf("cannot read the config: %w: check SANSHIFT_CONFIG or --config", err)
	}
	file := viper.New()
	file.SetConfigType(format)
	if err := file.ReadConfig(bytes.NewReader(text)); err != nil {
		return fmt.Errorf("%s: %s: mend its %s", path, strings.Join(strings.Fields(err.Error()), " "), strings.ToUpper(format))
	}
	if version := file.Get("version"); version != nil && file.GetInt("version") != Version {
		return fmt.Errorf("%s has version %v, and this sanshift reads version %d: update sanshift", path, version, Version)
	}
	for _, name := range file.AllKeys() {
		// One file may serve the compiler's settings too.
		if name != "version" && (!isKnown(name) || name == "config" || name == "clang") {
			return fmt.Errorf("%s: %q is no setting: choose from %s", path, name, keyNames(", "))
		}
	}
	return into.MergeConfigMap(file.AllSettings())
}

// Oracles is the list that the compiler is to add, from the variable or the file.
func Oracles() (string, error) {
	v, err := gather(nil)
	if err != nil {
		return "", err
	}
	return strings.Join(v.GetStringSlice("oracles"), ","), nil
}
