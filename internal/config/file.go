package config

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/viper"

	"github.com/sanshift/sanshift/internal/textfile"
)

// FormatOf is the format that a config file's name says it has.
func FormatOf(path string) (string, error) {
	format := strings.ToLower(strings.TrimPrefix(filepath.Ext(path), "."))
	if !slices.Contains([]string{"yaml", "yml", "toml", "json"}, format) {
		return "", fmt.Errorf("%s is in no known format: end its name in .yaml, .toml or .json", path)
	}
	return format, nil
}

// ReadFile reads a config file's values, by key. It may also have the extra keys.
func ReadFile(path string, extra ...string) (map[string]any, error) {
	format, err := FormatOf(path)
	if err != nil {
		return nil, err
	}
	text, err := textfile.Read(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the config: %w: check SANSHIFT_CONFIG or --config", err)
	}
	file := viper.New()
	file.SetConfigType(format)
	if err := file.ReadConfig(bytes.NewReader(text)); err != nil {
		return nil, fmt.Errorf("%s: %s: mend its %s", path, strings.Join(strings.Fields(err.Error()), " "), strings.ToUpper(format))
	}
	if version := file.Get("version"); version != nil && file.GetInt("version") != Version {
		return nil, fmt.Errorf("%s has version %v, and this sanshift reads version %d: update sanshift", path, version, Version)
	}
	for _, name := range file.AllKeys() {
		// One file may serve the compiler's settings too.
		if name != "version" && !slices.Contains(extra, name) && (!isKnown(name) || name == "config" || name == "clang") {
			return nil, fmt.Errorf("%s: %q is no setting: choose from %s", path, name, strings.Join(append([]string{keyNames(", ")}, extra...), ", "))
		}
	}
	settings := file.AllSettings()
	delete(settings, "version")
	return settings, nil
}

// WriteFile writes settings as ReadFile takes them.
func WriteFile(path string, settings map[string]string) error {
	format, err := FormatOf(path)
	if err != nil {
		return err
	}
	file := viper.New()
	file.SetConfigType(format)
	file.Set("version", Version)
	for key, value := range settings {
		file.Set(key, value)
	}
	var text bytes.Buffer
	if err := file.WriteConfigTo(&text); err != nil {
		return err
	}
	return os.WriteFile(path, text.Bytes(), 0o644)
}
