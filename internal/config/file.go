package config

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/sanshift/sanshift/internal/text/textfile"
)

// FormatOf is the format that a config file's name says it has.
func FormatOf(path string) (string, error) {
	format := strings.ToLower(strings.TrimPrefix(filepath.Ext(path), "."))
	if readers[format] == nil {
		return "", fmt.Errorf("%s is in no known format: end its name in .yaml, .toml or .json", path)
	}
	return format, nil
}

// NoteKey is for a file's readers, since JSON has no comments.
const NoteKey = "note"

// ReadFile reads a config file's values, by key. It may also have the extra keys.
func ReadFile(path string, extra ...string) (map[string]Value, error) {
	format, err := FormatOf(path)
	if err != nil {
		return nil, err
	}
	text, err := textfile.Read(path, textfile.Small)
	if err != nil {
		return nil, fmt.Errorf("cannot read the config: %w: check SANSHIFT_CONFIG or --config", err)
	}
	values, lines := map[string]Value{}, map[string]int{}
	var mistake error
	err = readers[format](text, func(e fileKey) error {
		name := strings.ToLower(e.key)
		if lines[name] != 0 { // parsers disagree on which of the two counts
			return fmt.Errorf("line %d: %.40q is set on line %d already: keep one of them", e.line, e.key, lines[name])
		}
		if e.IsList || e.Items != nil {
			values[name] = e.Value
		}
		lines[name], mistake = e.line, cmp.Or(mistake, e.check(name, extra))
		if len(lines) > maxKeys {
			return mistake
		}
		return nil
	})
	// A wrong version outweighs other mistakes, which a later format would explain.
	err = cmp.Or(checkVersion(values["version"]), err, mistake)
	delete(values, "version")
	delete(values, NoteKey)
	if syntax, ok := errors.AsType[syntaxError](err); ok {
		return nil, fmt.Errorf("%s: %s: mend its %s", path, strings.Join(strings.Fields(syntax.Error()), " "), strings.ToUpper(format))
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return values, nil
}

func checkVersion(given Value) error {
	if len(given.Items) > 0 {
		if number, _ := strconv.ParseFloat(given.Items[0], 64); number != Version {
			return fmt.Errorf("has version %.40s, and this sanshift reads version %d: update sanshift", given.Items[0], Version)
		}
	}
	return nil
}

// maxKeys is more than there are settings, so a file with more has a mistake and need not be read on.
const maxKeys = 100

func (e fileKey) check(name string, extra []string) error {
	// One file may serve the compiler's settings too.
	known := name == "version" || name == NoteKey || slices.Contains(extra, name) || (isKnown(name) && !slices.Contains(onlyVariables, name))
	if !known {
		return fmt.Errorf("line %d: %.40q is no setting: choose from %s", e.line, name, strings.Join(append([]string{keyNames(", ")}, extra...), ", "))
	}
	if e.nested {
		return fmt.Errorf("line %d: %s holds a table or a list of lists: give it a plain value", e.line, name)
	}
	return nil
}

// WriteFile writes settings as ReadFile takes them.
func WriteFile(path string, settings map[string]string) error {
	format, err := FormatOf(path)
	if err != nil {
		return err
	}
	values := map[string]any{"version": Version}
	for key, value := range settings {
		values[key] = value
	}
	text, err := writers[format](values)
	if err != nil {
		return err
	}
	return os.WriteFile(path, text, 0o644)
}
