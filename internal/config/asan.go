package config

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sanshift/sanshift/internal/abi"
)

// ASan holds the options of ASAN_OPTIONS, by name.
type ASan map[string]string

// asanDefaults are the options that our own stores honour. The defaults are
// ASan's, but for leaks and use after return, and the largest allocation.
var asanDefaults = func() ASan {
	// Only the writer of reports reads these.
	all := ASan{
		"log_path": "stderr", "symbolize": "1", "dedup_token_length": "0", "strip_path_prefix": "", "external_symbolizer_path": "",
		"print_summary": "1", "suppressions": "", "coverage_dir": ".", "print_scariness": "0", "log_exe_name": "0",
	}
	maps.Insert(all, abi.AddressDefaults())
	return all
}()

var asanOption = regexp.MustCompile(`([^\s:,=]+)=("[^"]*"|'[^']*'|[^\s:,]*)`)

// parseOptions reads lists over the defaults. An option whose default is a number has to be one.
func parseOptions(variable string, defaults ASan, lists []string) (ASan, error) {
	options := maps.Clone(defaults)
	for _, match := range asanOption.FindAllStringSubmatch(strings.Join(lists, ":"), -1) {
		name, value := match[1], strings.Trim(match[2], `"'`)
		if _, err := strconv.Atoi(defaults[name]); err == nil {
			value = strings.NewReplacer("true", "1", "yes", "1", "false", "0", "no", "0").Replace(strings.ToLower(value))
			if _, err := strconv.ParseInt(value, 10, 32); err != nil {
				return nil, fmt.Errorf("%s has %s: give it a number, true or false", variable, match[0])
			}
		}
		options[name] = value
	}
	return options, nil
}

// WithOption gives a list in which the option is on or off. Its other values go, since afl-fuzz looks for them by their text.
func WithOption(list, name string, isOn bool) string {
	list = asanOption.ReplaceAllStringFunc(list, func(option string) string {
		if strings.HasPrefix(option, name+"=") {
			return ""
		}
		return option
	})
	return strings.TrimLeft(list+":"+name+map[bool]string{false: "=0", true: "=1"}[isOn], ":")
}

// ParseASan reads lists of options over the defaults. Later lists win.
func ParseASan(lists ...string) (ASan, error) {
	options, err := parseOptions("ASAN_OPTIONS", asanDefaults, lists)
	if err != nil {
		return nil, err
	}
	// In ASan these stand for "the default".
	for _, name := range []string{"max_allocation_size_mb", "quarantine_size_mb"} {
		if options.Int(name) < 0 || (options.Int(name) == 0 && name == "max_allocation_size_mb") {
			options[name] = asanDefaults[name]
		}
	}
	options["max_allocation_size_mb"] = strconv.Itoa(min(options.Int("max_allocation_size_mb"), asanDefaults.Int("max_allocation_size_mb")))
	if redzone := options.Int("redzone"); redzone < 16 || redzone > 2048 || redzone&(redzone-1) != 0 {
		return nil, fmt.Errorf("ASAN_OPTIONS has redzone=%d: give a power of two from 16 to 2048", redzone)
	}
	return options, nil
}

// Int is an honoured option's value.
func (a ASan) Int(name string) int {
	value, _ := strconv.Atoi(a[name])
	return value
}

// On reports whether an honoured option is set.
func (a ASan) On(name string) bool { return a.Int(name) != 0 }

// The options for the checks that not every store has.
const (
	DetectLeaks       = "detect_leaks"
	DetectAfterReturn = "detect_stack_use_after_return"
)

// Lifetimes names one of those that is on, if any is.
func (a ASan) Lifetimes() string {
	for _, name := range []string{DetectLeaks, DetectAfterReturn} {
		if a.On(name) {
			return name
		}
	}
	return ""
}

// Ignored lists the options that only the asan store heeds.
func (a ASan) Ignored() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(a)), func(name string) bool { _, honoured := asanDefaults[name]; return honoured })
}

// String gives the options as a sanitizer reads them.
func (a ASan) String() string {
	var all []string
	for _, name := range slices.Sorted(maps.Keys(a)) {
		all = append(all, fmt.Sprintf(`%s="%s"`, name, a[name]))
	}
	return strings.Join(all, ":")
}
